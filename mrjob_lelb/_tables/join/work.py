"""One join, prepared for its input."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Iterable, Iterator, Sequence

from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._kind import Circumstances, Findings, Work
from mrjob_lelb._tables.join import method
from mrjob_lelb._tables.join.columns import check_key_types, described, side_of
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, SIDES, Joining
from mrjob_lelb._tables.join.survey import Survey, hot_keys
from mrjob_lelb._tables.preparing import Prepared
from mrjob_lelb._tables.ranking import merged_by_rank

_PACKAGE = "mrjob_lelb._tables.join"


def work_of(
    sides: Sequence[Prepared],
    asked: Sequence[Sequence[int | str]],
    how: str,
    nulls: Sequence[str],
    method: str,
) -> Work:
    left, right = sides
    return _Joining(
        {},
        f"{_PACKAGE}.shuffle:ShuffleKernel",
        [*left.sources, *right.sources],
        Traits(shrinks=False, splittable=True),
        combines=False,
        pushdown_obstacle="a join may give none or many rows for a key",
        promises_order=False,
        notes=[*left.notes, *right.notes],
        warnings=[*left.warnings, *right.warnings],
        sides=sides,
        asked=asked,
        how=how,
        nulls=nulls,
        method=method,
    )


@dataclass
class _Joining(Work):
    """It shuffles, unless a survey of both tables finds one that can be broadcast."""

    sides: Sequence[Prepared] = ()
    asked: Sequence[Sequence[int | str]] = ()  # how the user named each side's keys
    how: str = "inner"
    nulls: Sequence[str] = ()
    method: str = "auto"

    merges = True

    def fitted(self, circumstances: Circumstances) -> Work:
        files, options = circumstances.files, circumstances.options
        names = [method.name_of(side, self.sides[side].sources) for side in SIDES]
        left, right = (side_of(*each, files) for each in zip(self.sides, self.asked))
        check_key_types(left, right, names)
        key, settings, header, layout = described(
            left, right, self.how, self.nulls, circumstances.file_format.keeps_types
        )
        joining = Joining(key, settings)
        twin = import_module(f"{_PACKAGE}.{'arrow' if settings['in_batches'] else 'stdlib'}")
        surveys = [
            Survey(
                twin.Reader(joining, side),
                side,
                self.sides[side].sources,
                files,
                options.sample_bytes,
                options.seed,
            )
            for side in SIDES
        ]
        hot = hot_keys(*surveys)
        copied, reason = method.choose(self.method, joining, surveys, names, circumstances)
        explosion = method.explosion(joining, surveys, hot)
        surveyed = replace(
            self,
            key=key,
            header=header,
            layout=layout,
            notes=[*self.notes, reason, *method.near_misses(surveys, names)],
            warnings=[*self.warnings, *explosion],
            outgrows_input=bool(explosion),
        )
        if copied is None:
            settings["hot"] = {key.hex(): rows for key, rows in hot.items()}
            return replace(surveyed, settings=settings, shares=[self._numbers_of(side) for side in SIDES])
        return replace(
            surveyed,
            kernel=f"{_PACKAGE}.broadcast:BroadcastKernel",
            settings={**settings, "copied": copied},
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

    def merged(
        self, spec: Spec, parts: Iterable[Iterable[Piece]], runs: SortedRuns[Any]
    ) -> Iterator[Piece] | None:
        return merged_by_rank(self.layout, parts, runs) if spec.limit.cuts else None

    def verify(self, findings: Findings) -> list[str]:
        for side in (LEFT, RIGHT):
            found = findings.listed(f"fields {side}")
            for number, name in zip(self.key["keys"][side], self.asked[side]):
                if found and number not in found:
                    raise self.sides[side].missing(name)
        return method.splitting(findings.listed("grids"))

    def _numbers_of(self, side: int) -> list[int]:
        return [number for number, source in enumerate(self.sources) if source.argument == side]
