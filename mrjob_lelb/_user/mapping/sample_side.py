"""The sampling job's tasks, for a user's job."""

from __future__ import annotations

import json
import os
from itertools import chain, groupby
from typing import Any, Iterator

from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._io.files import write_file
from mrjob_lelb._io.splits import Chunk, Span
from mrjob_lelb._user.mapping.map_side import input_variables
from mrjob_lelb._user.mapping.mapper import Mapping
from mrjob_lelb._user.mapping.sampling import Sampling, quantiles
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.running import run_trials

_FOR_A_TRIAL = 0  # in place of a row's weight
_MOST_TRIAL_ROWS = 1000


class SampleSide:
    """A sample is no part of the answer, so the files of one count share a process, with an instance each."""

    def __init__(self, kernel: Kernel, host: Host, settings: Settings) -> None:
        self.rows: list[bytes] = []  # for the sampling job's reducer: each a weight, a space and a line
        self._kernel, self._host, self._settings, self._spec = kernel, host, settings, kernel.spec
        self._trial_rows = 0

    def count(self, chunks: list[Chunk]) -> Seen:
        by_file = [list(own) for _, own in groupby(chunks, lambda chunk: chunk.source)]

        def work(step: JobStep, _: Iterator[Any], emit: Emit) -> Any:
            sampling = Sampling(self._spec, step, self._settings)
            mappings: list[Mapping] = []

            def files() -> Iterator[Iterator[Pair]]:
                for own in by_file:
                    os.environ.update(self._variables(own))
                    mapper = step.another("mapper") if mappings else step.started("mapper")
                    mappings[:] = [Mapping(step, mapper, own, self._spec.sources, lambda rejected: None)]
                    yield mappings[0].pairs(shuffled=True)

            def place() -> tuple[int, int] | None:
                return mappings[0].place() if mappings and sampling.doing == "the mapper" else None

            with self._host.blaming(lambda: sampling.doing, place):
                figures = sampling.count(chain.from_iterable(files()))
            return {bytes(key): found for key, found in figures.items()}, sampling.trial, sampling.weighted

        figures, trial, weighted = self._host.run(
            "mapper", work, iter(()), _no_output, self._variables(by_file[0])
        )
        if self._trial_rows < _MOST_TRIAL_ROWS:
            self._trial_rows += len(trial)
            weighted += [(_FOR_A_TRIAL, line) for line in trial]
        self.rows += [b"%d %b" % pair for pair in weighted]
        return Seen(
            {key: records for key, (records, _, _) in figures.items()},
            {key: size for key, (_, size, _) in figures.items()},
            {key: 1 + unmerged for key, (_, _, unmerged) in figures.items() if unmerged},
        )

    def judge(self, rows: list[bytes]) -> None:
        """Try the combiner and the declaration, and leave the values to split at for `UserWork.learn`."""
        weighted = [(int(weight), line) for weight, _, line in (row.partition(b" ") for row in rows)]
        trial = [line for weight, line in weighted if weight == _FOR_A_TRIAL]
        heavy = [pair for pair in weighted if pair[0] != _FOR_A_TRIAL]
        scale = max(self._spec.sample.scales, default=1) if self._spec.sample else 1

        def work(step: JobStep, _: Iterator[Any], emit: Emit) -> tuple[list[str], dict[bytes, list[bytes]]]:
            scaled, codec = [(weight * scale, line) for weight, line in heavy], step.codec()
            notes = run_trials(
                step, trial, scaled, self._spec.shuffle.combine != "never", self._settings.splits
            )
            return notes, quantiles(codec, step.natural, heavy) if codec.sort_values else {}

        notes, found = self._host.run("reducer", work, iter(()), _no_output) if rows else ([], {})
        if notes or found:
            spelled = {key.hex(): [line.hex() for line in lines] for key, lines in found.items()}
            context = self._kernel.context
            write_file(context.files, f"{context.output}/findings", json.dumps([notes, spelled]).encode())

    def _variables(self, chunks: list[Chunk]) -> dict[str, str]:
        first, last = chunks[0], chunks[-1]
        span = Span(first.source, first.offset, last.offset + len(last.data))
        return input_variables(self._spec.sources[first.source], [span])


def _no_output(output: Any) -> None:
    raise AssertionError("sampling returns all that it finds")
