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
from mrjob_lelb._kind import Work
from mrjob_lelb._tables.join import method
from mrjob_lelb._tables.join.columns import described, side_of
from mrjob_lelb._tables.join.joining import LEFT, PAIRING, RIGHT, SIDES, Joining
from mrjob_lelb._tables.join.survey import Survey, hot_keys
from mrjob_lelb._tables.keyed.ranked import merged_by_rank
from mrjob_lelb._tables.tables.preparing import Prepared

if TYPE_CHECKING:
    from mrjob_lelb._tables.join.kind import JoinKind

_PACKAGE = "mrjob_lelb._tables.join"


def work_of(kind: JoinKind, prepared: Sequence[Prepared], files: Files) -> Work:
    left, right = prepared
    key, settings, header, layout = described(
        kind, *(side_of(*each, files) for each in zip(prepared, kind.fields))
    )
    return _Joining(
        key,
        f"{_PACKAGE}.shuffle:ShuffleKernel",
        [*left.sources, *(right.sources if kind.how in PAIRING else right.narrowed())],
        Traits(shrinks=False, splittable=True),
        settings,
        header=header,
        layout=layout,
        combines=False,
        pushdown_obstacle="a join may give none or many rows for a key",
        promises_order=False,
        notes=[*left.notes, *right.notes],
        sides=prepared,
        asked=kind.fields,
        method=kind.method,
    )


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
            kernel=f"{_PACKAGE}.broadcast:BroadcastKernel",
            settings={**self.settings, "copied": copied},
            shuffles=False,
            shares=[self._numbers_of(1 - copied)],
        )

    def next_stage(self, pending: Sequence[Source]) -> Work:
        copied = self.settings["copied"]
        own = [self.sources[number] for number in self._numbers_of(copied)]
        matched = [source._replace(argument=1 - copied) for source in pending]
        return replace(
            self,
            kernel=f"{_PACKAGE}.broadcast:SettlingKernel",
            sources=own + matched,
            shares=[range(len(own))],
        )

    def merged(self, spec: Spec, parts: Iterable[Iterable[bytes]], spill: Spill) -> Iterator[bytes] | None:
        return merged_by_rank(parts, spill) if spec.limit.cuts else None

    def verify(self, tally: Mapping[str, int]) -> list[str]:
        for side in (LEFT, RIGHT):
            for number, name in zip(self.key["keys"][side], self.asked[side]):
                if tally.get(f"rows {side}") and not tally.get(f"field {side} {number}"):
                    raise self.sides[side].missing(name)
        return method.splitting(tally.get("split keys", 0), tally.get("grids", 0))

    def _numbers_of(self, side: int) -> list[int]:
        return [number for number, source in enumerate(self.sources) if source.argument == side]
