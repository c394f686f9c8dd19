"""`join` in the driver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import choice, option
from mrjob_lelb._tables.options import TableKind, parse_field

if TYPE_CHECKING:
    from mrjob_lelb._io.splits import Source
    from mrjob_lelb._kind import Setup, Work

_SAMPLE = ["sample"]


@dataclass
class JoinKind(TableKind):
    """Join two tables by key. A row has the left fields, then the right ones without the key."""

    name = "join"
    definition = "mrjob_lelb.jobs.join:Join"
    arguments = "LEFT RIGHT"
    examples = (
        "join flights.csv planes.csv --csv --header -k tailnum --how left --null NA",
        "join orders/ customers.parquet -k customer=id -o joined",
    )

    keys: Sequence[str] = option(
        (),
        str,
        "FIELD[=FIELD]",
        "A number from 1, or a column's name. LEFT=RIGHT where they differ.",
        short="-k",
        long="--key",
        repeats=True,
        also_for=_SAMPLE,
    )
    how: str = choice(
        "inner",
        ("inner", "left", "full", "semi", "anti"),
        "Which rows come out. Default: inner.",
        also_for=_SAMPLE,
    )
    null: Sequence[str] = option(
        (), str, "TEXT", "A key that matches nothing, like a missing one.", repeats=True, also_for=_SAMPLE
    )
    method: str = choice(
        "auto", ("auto", "broadcast", "shuffle"), "Default: broadcast a side that fits in memory."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.keys:
            raise UsageError("join needs a key: give -k FIELD, or -k LEFT=RIGHT where the names differ")
        #: The key fields of each side.
        self.fields = [list(side) for side in zip(*map(_parse_key, self.keys))]

    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work:
        from mrjob_lelb._tables.join.joining import PAIRING
        from mrjob_lelb._tables.join.work import work_of
        from mrjob_lelb._tables.preparing import prepare

        if {source.argument for source in sources} != {0, 1}:
            raise UsageError(
                "join takes two inputs, LEFT and RIGHT, each with at least one file; "
                "give several files as a directory, or as a glob in quotes"
            )
        sides = [[source for source in sources if source.argument == side] for side in (0, 1)]
        only_keys = [False, self.how not in PAIRING]
        prepared = [
            prepare(self, own, setup.files, keys, only)
            for own, keys, only in zip(sides, self.fields, only_keys)
        ]
        return work_of(self, prepared, setup)


def _parse_key(text: str) -> tuple[int | str, int | str]:
    left, differs, right = text.partition("=")
    if not left or (differs and not right):
        raise UsageError(f"-k {text}: use FIELD or LEFT=RIGHT")
    return parse_field(left), parse_field(right or left)
