"""Counts: how many records of each key each node maps, and the file that `sample` keeps them in."""

from __future__ import annotations

import codecs
import hashlib
import json
import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._core.ceilings import MAX_COUNTS_BYTES, MAX_NODES
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._core.plan import PLAIN_WORDS
from mrjob_lelb._core.traits import UNSTATED, Traits, traits_from_json, traits_in_version_1
from mrjob_lelb._planning.tables import MAX_COUNT, read_table

VERSION = 2
_MARK = b"# mrjob-lelb counts "
_HEADERS = {1: "node\tkey\tcount\tbytes\treduced", 2: "node\tkey\tcount\tbytes\treduced\tkeys"}
_PREAMBLE = {1: ("key", "fraction", "nodes"), 2: ("key", "traits", "fraction", "nodes")}  # by version
_DEEPEST_KEY = 6  # a plan must be able to hold the key definition


class Cell(NamedTuple):
    """One key on one node, estimated for the whole input."""

    records: float
    bytes: float  # 0 where a table gives none
    reduced: float  # records left after every map's local reduce
    keys: float = 1  # above 1, a thinned sample has added that many light keys together here


@dataclass(frozen=True)
class Counts:
    """All that the planner knows of an input."""

    key: dict[str, Any]  # the key definition
    nodes: Sequence[str]
    cells: dict[bytes, dict[int, Cell]]  # by key, then by node
    # The share of the input that was read. None for a bare table, whose keys are literal and whole.
    fraction: float | None = None
    traits: Traits = UNSTATED
    heads_only: bool = False  # only the starts of the files were read, and may be unlike the rest

    def __post_init__(self) -> None:
        if self.traits is UNSTATED:
            object.__setattr__(self, "traits", traits_in_version_1(self.key["job"]))


def format_counts(counts: Counts) -> bytes:
    """The file that `sample` writes: a preamble, then a table with tabs and escaped keys."""
    names = [_spell_node(name) for name in counts.nodes]
    lines = [
        f"# key {json.dumps(counts.key)}",
        f"# traits {json.dumps(counts.traits._asdict())}",
        f"# fraction {json.dumps(counts.fraction)}",
        f"# nodes {json.dumps(list(counts.nodes))}",
        _HEADERS[VERSION],
    ]
    for key in sorted(counts.cells):
        spelled = escape(key)
        for node, cell in sorted(counts.cells[key].items()):
            lines.append("\t".join([names[node], spelled, *(f"{round(figure, 3):.15g}" for figure in cell)]))
    body = "\n".join(lines).encode()
    return b"%s%d\n# checksum %s\n%s\n" % (_MARK, VERSION, _checksum(body), body)


def read_counts(path: str) -> Counts:
    """Read what `sample` wrote, or a table in long or matrix form."""
    content = _read(path)
    if content.startswith(_MARK):
        return _read_sample(path, content)
    nodes, table = read_table(path, content)
    cells: dict[bytes, dict[int, Cell]] = {}
    shared: dict[int, Cell] = {}  # most counts are small and repeat, so this saves most of the memory
    while table:
        key, row = table.popitem()
        for count in row.values():
            if count not in shared:
                shared[count] = Cell(count, 0, 1)
        cells[key] = {node: shared[count] for node, count in row.items()}
    return Counts(dict(PLAIN_WORDS), nodes, cells)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > MAX_COUNTS_BYTES
            content = b"" if too_large else stream.read(MAX_COUNTS_BYTES + 1)
    except OSError as error:
        raise LELBError(f"{path}: {error.strerror}") from None
    if too_large or len(content) > MAX_COUNTS_BYTES:
        raise LELBError(f"{path}: larger than the limit of {MAX_COUNTS_BYTES >> 20} MiB for counts")
    return content.removeprefix(codecs.BOM_UTF8)


def _read_sample(path: str, content: bytes) -> Counts:
    mark, _, rest = content.replace(b"\r\n", b"\n").partition(b"\n")
    version = mark[len(_MARK) :][:9].strip()
    if version.isdigit() and int(version) > VERSION:
        raise LELBError(
            f"{path}: counts format {int(version)} is newer than this release reads; upgrade mrjob-lelb"
        )
    checksum, _, body = rest.rstrip(b"\n").partition(b"\n")
    if version not in (b"1", b"2") or checksum != b"# checksum " + _checksum(body):
        raise LELBError(f"{path}: the counts were cut short or edited: their checksum does not match")

    lines = body.decode(errors="replace").split("\n")
    preamble = _PREAMBLE[int(version)]
    try:
        key, traits, fraction, nodes = _read_preamble(lines, int(version))
    except (ValueError, LookupError, RecursionError) as error:
        raise LELBError(f"{path}: malformed preamble: {error}") from None
    numbers = {_spell_node(name): node for node, name in enumerate(nodes)}
    cells: dict[bytes, dict[int, Cell]] = {}
    for number, line in enumerate(lines[len(preamble) + 1 :], len(preamble) + 4):
        try:
            name, spelled, *figures = line.split("\t")
            cell = Cell(*map(float, figures))
            if not all(figure == 0 or 1e-3 <= figure <= MAX_COUNT for figure in cell):
                raise ValueError
            cells.setdefault(unescape(spelled), {})[numbers[name]] = cell
        except (ValueError, KeyError, TypeError):
            raise LELBError(f"{path}:{number}: expected a listed node, a key and its figures") from None
    return Counts(key, nodes, cells, fraction, traits)


def _read_preamble(lines: list[str], version: int) -> tuple[dict[str, Any], Traits, float | None, list[str]]:
    names = _PREAMBLE[version]
    stated = {name: json.loads(line.removeprefix(f"# {name} ")) for name, line in zip(names, lines)}
    key, fraction, nodes = stated["key"], stated["fraction"], stated["nodes"]
    if not isinstance(key, dict) or not isinstance(key.get("job"), str):
        raise ValueError("the key definition names no job")
    traits = traits_from_json(stated["traits"]) if "traits" in stated else traits_in_version_1(key["job"])
    if _depth(key) > _DEEPEST_KEY:
        raise ValueError(f"the key definition is nested deeper than the limit of {_DEEPEST_KEY} levels")
    if fraction is not None and not (isinstance(fraction, (int, float)) and 0 <= fraction <= 1):
        raise ValueError("the fraction is not between 0 and 1")
    if not isinstance(nodes, list) or not all(isinstance(name, str) for name in nodes):
        raise ValueError("the nodes are not a list of names")
    if not 1 <= len(set(nodes)) == len(nodes) <= MAX_NODES:
        raise ValueError(f"{len(nodes):,} nodes, where 1 to {MAX_NODES:,} distinct ones are allowed")
    if lines[len(names)] != _HEADERS[version]:
        raise ValueError("the header is missing")
    return key, traits, fraction, nodes


def _depth(value: Any) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(_depth, children), default=0)


def _spell_node(name: str) -> str:
    return escape(name.encode(errors="backslashreplace"))


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest()[:16].encode()
