"""One join, prepared for its input."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import Spill
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.writing.tables import layout_of
from mrjob_lelb._kinds.join import method
from mrjob_lelb._kinds.join.joining import LEFT, PAIRING, RIGHT, SIDES, Joining
from mrjob_lelb._kinds.join.survey import Survey, hot_keys
from mrjob_lelb._kinds.keyed.ranked import merged_by_rank
from mrjob_lelb._kinds.keyed.result import Column, columns_in, written_as
from mrjob_lelb._kinds.kind import Work
from mrjob_lelb._kinds.tables.preparing import Prepared

if TYPE_CHECKING:
    from mrjob_lelb._kinds.join.kind import JoinKind

_KERNELS = "mrjob_lelb._kinds.join.kernel"


def work_of(kind: JoinKind, prepared: Sequence[Prepared], files: Files) -> Work:
    left, right = sides = [_with_its_keys(*each) for each in zip(prepared, kind.fields)]
    own = columns_in(left, files, range(1, left.table.width + len(left.table.paths) + 1))
    rest = [number for number in range(1, right.table.width + 1) if number not in right.fields]
    added = columns_in(right, files, rest)
    if not right.table.names:
        added = [Column(f"column{number}") for number, _ in enumerate(added, len(own) + 1)]
    added = _renamed(added, {column.name for column in own})
    has_header = bool(left.table.names)
    header, layout = written_as(left.table, own + added * (kind.how in PAIRING), has_header)
    settings = {
        "tables": [side.table.to_json() for side in sides],
        "columns": [[[each.name for each in some], [each.type for each in some]] for some in (own, added)],
        "nulls": kind.nulls,
    }
    return _Joining(
        kind.key_definition([side.fields for side in sides]),
        f"{_KERNELS}:ShuffleKernel",
        [*left.sources, *(right.sources if kind.how in PAIRING else right.narrowed())],
        Traits(shrinks=False, splittable=True),
        settings,
        header=header,
        layout=layout if has_header else layout_of(left.table),
        combines=False,
        pushdown_obstacle="a join may give none or many rows for a key",
        promises_order=False,
        notes=[*left.notes, *right.notes],
        sides=sides,
        asked=kind.fields,
        method=kind.method,
    )


def _with_its_keys(side: Prepared, asked: Sequence[int | str]) -> Prepared:
    """Refuse a key past the last column. An empty file gets its keys for columns."""
    table = side.table
    if table.width or table.paths:
        for number, name in zip(side.fields, asked):
            if number > table.width + len(table.paths):
                raise side.missing(name)
        return side
    numbers = [field for field in asked if isinstance(field, int)]
    if len(numbers) == len(asked):
        return side._replace(table=replace(table, width=max(numbers)))
    named = replace(table, width=len(asked), names=list(map(str, asked)))
    return side._replace(table=named, fields=range(1, len(asked) + 1))


def _renamed(columns: Sequence[Column], taken: set[str]) -> list[Column]:
    """A name that the left table has gets `_right`, and again until no other column has that."""
    used = taken | {column.name for column in columns}
    renamed = []
    for column in columns:
        name = column.name
        while column.name in taken and name in used:
            name += "_right"
        used.add(name)
        renamed.append(column._replace(name=name))
    return renamed


@dataclass
class _Joining(Work):
    """It shuffles, until a survey of both tables finds one that can be broadcast."""

    sides: Sequence[Prepared] = ()
    asked: Sequence[Sequence[int | str]] = ()  # how the user named each side's keys
    method: str = "auto"

    merges = True

    def fitted(self, budget: Budget, limit: Limit | None, options: Options, files: Files) -> Work:
        joining = Joining(self.key, self.settings)
        surveys = [
            Survey(joining, side, self.sides[side].sources, files, options.sample_bytes, options.seed)
            for side in SIDES
        ]
        hot = hot_keys(*surveys)
        names = [method.name_of(side, self.sides[side].sources) for side in SIDES]
        copied, reason = method.choose(self.method, joining, surveys, names, budget, limit, options)
        explosion = method.explosion(joining, surveys, hot)
        surveyed = replace(
            self,
            notes=[*self.notes, reason, *method.near_misses(joining, surveys, names)],
            warnings=explosion,
            outgrows_input=bool(explosion),
        )
        if copied is None:
            settings = {**self.settings, "hot": {key.hex(): rows for key, rows in hot.items()}}
            return replace(surveyed, settings=settings, shares=[self._numbers_of(side) for side in SIDES])
        return replace(
            surveyed,
            kernel=f"{_KERNELS}:BroadcastKernel",
            settings={**self.settings, "copied": copied},
            shuffles=False,
            shares=[self._numbers_of(1 - copied)],
        )

    def next_stage(self, pending: Sequence[Source]) -> Work:
        copied = self.settings["copied"]
        own = [self.sources[number] for number in self._numbers_of(copied)]
        matched = [source._replace(argument=1 - copied) for source in pending]
        return replace(
            self, kernel=f"{_KERNELS}:SettlingKernel", sources=own + matched, shares=[range(len(own))]
        )

    def merged(self, spec: Spec, parts: Iterable[Iterable[bytes]], spill: Spill) -> Iterator[bytes] | None:
        return merged_by_rank(parts, spill) if spec.limit.cuts else None

    def verify(self, tally: Mapping[str, int]) -> list[str]:
        for side in (LEFT, RIGHT):
            for number, name in zip(self.sides[side].fields, self.asked[side]):
                if tally.get(f"rows {side}") and not tally.get(f"field {side} {number}"):
                    raise self.sides[side].missing(name)
        return method.splitting(tally.get("split keys", 0), tally.get("grids", 0))

    def _numbers_of(self, side: int) -> list[int]:
        return [number for number, source in enumerate(self.sources) if source.argument == side]
