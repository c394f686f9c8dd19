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
from mrjob_lelb._kind import Alert, Findings, Setup, Work
from mrjob_lelb._tables.join import method
from mrjob_lelb._tables.join.columns import check_key_types, described, side_of
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, SIDES, Joining
from mrjob_lelb._tables.join.survey import Survey, hot_keys
from mrjob_lelb._tables.preparing import Prepared
from mrjob_lelb._tables.ranking import merged_by_rank
from mrjob_lelb._tables.rows import BLOCK_BYTES

_PACKAGE = "mrjob_lelb._tables.join"


def work_of(kind: Any, sides: Sequence[Prepared], setup: Setup) -> Work:
    """For a `JoinKind`. It shuffles, unless a survey of both tables finds one that can be broadcast."""
    files, options = setup.files, setup.options
    names = [method.name_of(side, sides[side].sources) for side in SIDES]
    left, right = (side_of(*each, files) for each in zip(sides, kind.fields))
    check_key_types(left, right, names)
    key, settings, header, layout = described(left, right, kind.how, kind.null, setup.file_format.keeps_types)
    joining = Joining(key, settings)
    twin = import_module(f"{_PACKAGE}.{'arrow' if settings['in_batches'] else 'stdlib'}")
    surveys = [
        Survey(twin.Reader(joining, side), side, own.sources, files, options.sample_bytes, options.seed)
        for side, own in enumerate(sides)
    ]
    hot = hot_keys(*surveys)
    copied, reason = method.choose(kind.method, joining, surveys, names, setup)
    explosion = list(map(Alert, method.explosion(joining, surveys, hot)))
    sources = [*sides[LEFT].sources, *sides[RIGHT].sources]
    if copied is None:
        kernel, split_sides = "shuffle:ShuffleKernel", list(SIDES)
        settings["hot"] = {key.hex(): rows for key, rows in hot.items()}
    else:
        kernel, split_sides = "broadcast:BroadcastKernel", [1 - copied]
        settings["copied"] = copied
    return _Joining(
        key,
        f"{_PACKAGE}.{kernel}",
        sources,
        Traits(shrinks=False, splittable=True),
        settings,
        header=header,
        layout=layout,
        block_bytes=BLOCK_BYTES,
        shuffles=copied is None,
        shares=[_numbers_of(side, sources) for side in split_sides],
        pushdown_obstacle="a join may give none or many rows for a key",
        promises_order=False,
        outgrows_input=bool(explosion),
        notes=[
            *explosion,
            *sides[LEFT].notes,
            *sides[RIGHT].notes,
            reason,
            *method.near_misses(surveys, names),
        ],
        sides=sides,
        asked=kind.fields,
    )


def _numbers_of(side: int, sources: Sequence[Source]) -> list[int]:
    return [number for number, source in enumerate(sources) if source.argument == side]


@dataclass
class _Joining(Work):
    """After a broadcast, a second stage writes the copied side's rows that depend on what all maps saw."""

    sides: Sequence[Prepared] = ()
    asked: Sequence[Sequence[int | str]] = ()  # how the user named each side's keys

    merges = True

    def next_stage(self, pending: Sequence[Source]) -> Work:
        copied = self.settings["copied"]
        own = list(self.sides[copied].sources)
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
