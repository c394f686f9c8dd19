"""`group` in the driver."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import option
from mrjob_lelb._tables.options import TableKind, parse_field

if TYPE_CHECKING:
    from mrjob_lelb._io.splits import Source
    from mrjob_lelb._kind import Setup, Work
    from mrjob_lelb._tables.preparing import Prepared

_MOST_AGGREGATES = 200  # one byte names a slot
_FUNCTION = re.compile(r"count|sum|min|max|mean|distinct|median|p(100|[0-9]{1,2}(\.[0-9]{1,4})?)")
_SAMPLE = ["sample"]


@dataclass
class GroupKind(TableKind):
    """Group a table's rows by key, and print exact aggregates in key order."""

    name = "group"
    definition = "mrjob_lelb.jobs.group:Group"
    examples = (
        "group flights.csv --csv --header -k carrier -a count -a mean:dep_delay -a p95:dep_delay",
        "group clicks.jsonl -k user -a distinct:url --top 10",
    )

    keys: Sequence[str] = option(
        (),
        str,
        "FIELD",
        "A number from 1, or a column's name. With none, there is one group.",
        short="-k",
        long="--key",
        repeats=True,
        also_for=_SAMPLE,
    )
    aggregates: Sequence[str] = option(
        (),
        str,
        "FUNCTION[:FIELD]",
        "count, sum, min, max, mean, distinct, median or pNN. Default: count.",
        short="-a",
        long="--aggregate",
        repeats=True,
        also_for=_SAMPLE,
    )
    top: int | None = option(None, int, "K", "The K groups whose first aggregate is highest.", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.aggregates) > _MOST_AGGREGATES:
            raise UsageError(f"{len(self.aggregates):,} aggregates are over the limit, {_MOST_AGGREGATES}")
        self.key_fields = [parse_field(key) for key in self.keys]
        self.functions = [_parse_aggregate(text) for text in self.aggregates or ["count"]]

    @property
    def fields(self) -> list[int | str]:
        """All that the command names: the keys, then the aggregates' fields."""
        return [*self.key_fields, *(field for _, field in self.functions if field is not None)]

    def key_definition(self, numbers: Sequence[Any]) -> dict[str, Any]:
        """`numbers` has the number of each of `fields`."""
        remaining = iter(numbers)
        return {
            "job": self.name,
            "keys": [next(remaining) for _ in self.keys],
            "aggregates": [
                [name, None if field is None else next(remaining)] for name, field in self.functions
            ],
        }

    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work:
        from mrjob_lelb._tables.preparing import prepare

        return self.work_on(prepare(self, sources, setup.files, self.fields, only_fields=True))

    def work_on(self, prepared: Prepared) -> Work:
        from mrjob_lelb._tables.group.work import work_of

        return work_of(self.key_definition(prepared.fields), self.fields, prepared, self.header, self.top)


def _parse_aggregate(text: str) -> tuple[str, int | str | None]:
    function, colon, field = text.partition(":")
    if not _FUNCTION.fullmatch(function):
        raise UsageError(
            f"-a {text}: use count, sum, min, max, mean, distinct, median, or a percentile from p0 to p100"
        )
    if not field and (colon or function != "count"):
        raise UsageError(f"-a {text}: name a field, as in -a {function}:FIELD")
    return function, parse_field(field, "-a") if field else None
