"""mrjob's default protocol, always by the standard library, and with many values to a call.

A line is a key, a tab and a list of values; under SORT_VALUES, one bare value. A key that travels under a
common spelling has its own in a third column.
"""

from __future__ import annotations

import json
import re
from itertools import chain, groupby
from json import encoder
from operator import itemgetter
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._kinds.user.codec import KEY_OVERHEAD, VALUE_OVERHEAD, Codec, Group, Held, Pair, key_of

# These and small integers come back from JSON as they went in, and cannot be changed later. So they are held
# as they are, and all else as encoded bytes, whose size is plain to see.
_SCALARS = frozenset({float, bool, type(None)})
_VALUES_PER_LINE = 512
_BYTES_AT_ONCE = 1 << 15  # in a line of several values, and in what is decoded by one call
_STRINGS = re.compile(rb'"(?:[^"\\]|\\.)*"')
_MAY_BE_RESPELLED = re.compile(rb"\{|^\[.*\d|^0$|\d{17}")

_encode_string = encoder.encode_basestring_ascii


def _make_dumps() -> Callable[[Any], str]:
    """`json.dumps`, which would build its C encoder anew for every value."""
    settings = json.JSONEncoder()
    make: Any = getattr(encoder, "c_make_encoder", None)
    if make is None:
        return settings.encode
    chunks = make(None, settings.default, _encode_string, None, ": ", ", ", False, False, True)
    return lambda value: "".join(chunks(value, 0))


_dumps = _make_dumps()


def write_json(key: Any, value: Any) -> bytes:
    """What mrjob's StandardJSONProtocol writes."""
    return f"{_dumps(key)}\t{_dumps(value)}".encode()


class _Spelled(bytes):
    """A key's common spelling, which remembers the job's own."""

    own: bytes


class JSONCodec(Codec):
    """Holds small values unencoded, and decodes many lines with one call."""

    def __init__(self, sort_values: bool) -> None:
        super().__init__(sort_values)
        self.spelling_key = key_of
        self.sort_key = None if sort_values else key_of  # JSON has no byte below the tab

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        found: dict[Any, list[Any]] = {}  # a str key stays as it is until the end
        records_of = found.get
        room = limit
        for key, value in pairs:
            if type(key) is not str:
                key = self._encode_key(key)
            records = records_of(key)
            if records is None:
                records = found[key] = []
                room -= KEY_OVERHEAD + (2 if key.isascii() else 16) * len(key)
                if type(key) is str and not key.isprintable():  # each control character becomes six
                    room -= 5 * len(key)
            if (type(value) is int and -1_000_000_000 < value < 1_000_000_000) or type(value) in _SCALARS:
                room -= VALUE_OVERHEAD
            else:
                value = (_encode_string(value) if type(value) is str else _dumps(value)).encode()
                room -= VALUE_OVERHEAD + len(value)
            records.append(value)
            if room <= 0:
                break
        held: Held = {}
        for key, records in found.items():
            first = held.setdefault(_encode_string(key).encode() if type(key) is str else key, records)
            if first is not records:
                first += records
        return held, room <= 0

    def encoded(self, record: Any) -> bytes:
        return _encoded(record)

    def values(self, records: list[Any]) -> Iterator[Any]:
        if bytes not in map(type, records):
            return (value for value in records)
        return (value for listed, _ in _lists(records) for value in json.loads(b"[%b]" % listed))

    def key(self, common: bytes, records: list[Any]) -> Any:
        if common.startswith(b'"') and b"\\" not in common:
            return common[1:-1].decode()
        return json.loads(getattr(common, "own", common))

    def lines(self, held: Held) -> Iterator[tuple[bytes, int]]:
        for key, records in held.items():
            own = b"\t" + key.own if type(key) is _Spelled else b""
            if self.sort_values:
                for record in records:
                    yield b"%b\t%b%b" % (key, record if type(record) is bytes else _encoded(record), own), 1
            elif len(records) == 1:
                yield b"%b\t[%b]%b" % (key, _encoded(records[0]), own), 1
            else:
                for listed, count in _lists(records):
                    yield b"%b\t[%b]%b" % (key, listed, own), count

    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        rows = chain.from_iterable(map(self._decoded, gathered(lines, len, _BYTES_AT_ONCE)))
        for encoded, same in groupby(rows, itemgetter(0)):
            _, key, values = next(same)
            yield encoded, key, chain((values,), map(itemgetter(2), same))  # noqa: B031

    def record_in(self, line: bytes) -> bytes:
        return line.split(b"\t")[1]

    def value_in(self, line: bytes) -> Any:
        return json.loads(self.record_in(line).decode())

    def own_spelling(self, line: bytes) -> bytes:
        common, _, *own = line.split(b"\t")
        return own[0] if own else common

    def under(self, spelling: bytes, line: bytes) -> bytes:
        return spelling + b"\t" + line.split(b"\t")[1]

    def has_one_spelling(self, common: bytes) -> bool:
        return common.startswith(b'"') or not _MAY_BE_RESPELLED.search(_STRINGS.sub(b"", common))

    def _decoded(self, lines: list[bytes]) -> Iterable[tuple[bytes, Any, list[Any]]]:
        rows = json.loads(b"[[%b]]" % b"],[".join(lines).replace(b"\t", b","))
        return [
            (
                line[: line.index(b"\t")],
                row[2] if len(row) > 2 else row[0],
                row[1:2] if self.sort_values else row[1],
            )
            for line, row in zip(lines, rows)
        ]

    def _encode_key(self, key: Any) -> bytes:
        if type(key) is int:
            return b"%d" % key
        own = _dumps(key)
        if ".0" in own or "{" in own or "e+" in own:
            common = json.dumps(json.loads(own, parse_float=_whole_if_equal), sort_keys=True)
            if common != own:
                self.respelled = True
                spelled = _Spelled(common.encode())
                spelled.own = own.encode()
                return spelled
        return own.encode()


def _lists(records: list[Any]) -> Iterator[tuple[bytes, int]]:
    """Records with commas between them, a bounded number and size at a time, and how many they are."""
    for start in range(0, len(records), _VALUES_PER_LINE):
        some = records[start : start + _VALUES_PER_LINE]
        kinds = set(map(type, some))
        if bytes not in kinds:
            yield _dumps(some)[1:-1].replace(" ", "").encode(), len(some)
            continue
        if len(kinds) > 1:
            some = list(map(_encoded, some))
        small = sum(map(len, some)) <= _BYTES_AT_ONCE
        for listed in [some] if small else gathered(some, len, _BYTES_AT_ONCE):
            yield b",".join(listed), len(listed)


def _encoded(record: Any) -> bytes:
    if type(record) is bytes:
        return record
    return b"%d" % record if type(record) is int else _dumps(record).encode()


def _whole_if_equal(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
