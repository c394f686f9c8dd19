"""One grouping, prepared for its input."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Iterable, Iterator, Mapping

from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import Spill
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.writing.fields import distinct_names
from mrjob_lelb._kind import Work
from mrjob_lelb._tables.group import pieces
from mrjob_lelb._tables.group.aggregates import Max, Min, Percentile, Sum, aggregate_of
from mrjob_lelb._tables.group.grouping import Grouping
from mrjob_lelb._tables.group.routing import Routing
from mrjob_lelb._tables.keyed.ranked import merged_by_rank
from mrjob_lelb._tables.keyed.result import Column, columns_in, written_as
from mrjob_lelb._tables.tables.preparing import Prepared

if TYPE_CHECKING:
    from mrjob_lelb._tables.group.kind import GroupKind

_TOP_OBSTACLE = "--top orders by an aggregate, so each reducer picks after grouping"


def work_of(kind: GroupKind, prepared: Prepared, files: Files) -> Work:
    table, key = prepared.table, kind.key_definition(prepared.fields)
    columns = _result_columns(kind, prepared, files)
    header, layout = written_as(table, columns, kind.header or bool(table.names))
    names, types = [column.name for column in columns], [column.type for column in columns]
    return _Grouping(
        key,
        "mrjob_lelb._tables.group.kernel:GroupKernel",
        prepared.narrowed(),
        Traits(ordered=True),  # ranges keep the rows in key order, and cut a hot group by its values
        {"table": table.to_json(), "names": names, "types": types},
        header=header,
        layout=layout,
        pushdown_obstacle=None if kind.top is None else _TOP_OBSTACLE,
        outgrows_input=True,  # several reducers need ranges, however little there is to do
        notes=prepared.notes,
        prepared=prepared,
        asked=dict(zip(prepared.fields, kind.fields)),
    )


def _result_columns(kind: GroupKind, prepared: Prepared, files: Files) -> list[Column]:
    read = columns_in(prepared, files, prepared.fields)
    if not prepared.table.names:  # an empty file has no header to take the names from
        read = [
            each._replace(name=name) if isinstance(name, str) else each
            for each, name in zip(read, kind.fields)
        ]
    columns, remaining = read[: len(kind.keys)], iter(read[len(kind.keys) :])
    for function, named in kind.functions:
        aggregate = aggregate_of(function, named)
        source = None if named is None else next(remaining)
        column = Column(f"{function}_{source.name}" if source else function, aggregate.column_type)
        if source and source.arrow_type and isinstance(aggregate, (Sum, Min, Max, Percentile)):
            column = column._replace(arrow_type=_exact_type(source, grows=isinstance(aggregate, Sum)))
        columns.append(column)
    names = distinct_names([column.name for column in columns])
    return [column._replace(name=name) for column, name in zip(columns, names)]


def _exact_type(source: Column, grows: bool) -> object:
    """Parquet's integers and decimals stay such. None leaves a double."""
    import pyarrow as pa

    if pa.types.is_integer(source.arrow_type):
        return pa.int64() if grows else source.arrow_type
    if pa.types.is_decimal128(source.arrow_type):
        return pa.decimal128(38, source.arrow_type.scale) if grows else source.arrow_type
    return None


@dataclass
class _Grouping(Work):
    """The driver finishes the groups that reducers shared, and picks the top from theirs."""

    prepared: Prepared | None = None
    asked: Mapping[int, int | str] = field(default_factory=dict)  # how the user named each field

    def settled(self, spec: Spec, files: Files, pending: str) -> Mapping[int, bytes]:
        grouping, follows = Grouping(self.key, self.settings), Routing(spec.plan).shared
        return {
            follows[group]: grouping.line(group, results, spec.limit.ranked) + b"\n"
            for group, results in pieces.finished(grouping, files, pending)
        }

    def merged(self, spec: Spec, parts: Iterable[Iterable[bytes]], spill: Spill) -> Iterator[bytes] | None:
        return merged_by_rank(parts, spill) if spec.limit.ranked else None

    def verify(self, tally: Mapping[str, int]) -> list[str]:
        if not (self.prepared and tally.get("input_records")):
            return []
        for number, name in self.asked.items():
            if not tally.get(f"field {number}"):
                raise self.prepared.missing(name)
        doubts = []
        for number, reads in Grouping(self.key, self.settings).inputs:
            shown = printable(str(self.asked[number]))
            if reads == "numbers" and not tally.get(f"number {number}"):
                doubts.append(f"field {shown} has no number in any row")
            elif reads == "numbers" and tally.get(f"unread {number}"):
                doubts.append(
                    f"some values of field {shown} have digits but are no number; they were left out"
                )
        return doubts
