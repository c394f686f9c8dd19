"""The sampling job's tasks, for a user's job."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
import time
from functools import partial
from itertools import chain, groupby, takewhile
from typing import Any, Callable, Iterator

from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._io.splits import Chunk, Span
from mrjob_lelb._user.mapping.feed import input_variables
from mrjob_lelb._user.mapping.mapper import MapperLoop, Rows, guard_mapper
from mrjob_lelb._user.mapping.sampling import Sampling, quantiles
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.code_host import Blame
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.slicing.portions import Portion
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.gathering import groups_and_heavy, within_bounds
from mrjob_lelb._user.trials.running import run_trials

_BEGAN, _STUCK = "began", "stuck"  # the child's messages


class _StuckError(Exception):
    """The job's code has not come back from one call in twice the sample's time."""


class SampleSide:
    """Runs the mapper on sampled rows to count its keys, and later runs the trials.

    A sample is no part of the answer, so the files of one count share a process, with an instance each.
    """

    def __init__(self, kernel: Kernel, host: Host, settings: Settings) -> None:
        self.rows: list[bytes] = []  # for the trials, in the sampling job's reducer
        self._kernel, self._host, self._settings, self._spec = kernel, host, settings, kernel.spec
        self._seconds_left = self._spec.sample.seconds if self._spec.sample else None
        self._began = 0.0

    def count(self, chunks: list[Chunk]) -> Seen:
        """Of as many rows as there is time for. The task's tally says how many those were."""
        tally = self._kernel.tally
        tally["offered_rows"] += sum(chunk.rows for chunk in chunks)
        if self._seconds_left is not None and self._seconds_left <= 0:
            return Seen({}, {})
        by_file = [list(own) for _, own in groupby(chunks, lambda chunk: chunk.source)]
        try:
            figures, rows, mapped = self._host.run(
                "mapper", partial(self._in_child, by_file), iter(()), self._hear, self._variables(by_file[0])
            )
        except _StuckError:
            figures, rows, mapped = {}, [], 0
        if self._seconds_left is not None:
            self._seconds_left -= time.monotonic() - self._began
        tally["input_records"] += mapped
        self.rows += within_bounds(rows, self.rows)
        return Seen(
            {key: records for key, (records, _, _) in figures.items()},
            {key: size for key, (_, size, _) in figures.items()},
            {key: 1 + unmerged for key, (_, _, unmerged) in figures.items() if unmerged},
        )

    def judge(self, rows: list[bytes]) -> None:
        """Try the combiner and the declaration, and leave the values to split at for `UserWork.learn`."""
        groups, heavy = groups_and_heavy(rows)
        scale = max(self._spec.sample.scales, default=1) if self._spec.sample else 1

        def work(step: JobStep, _: Iterator[Any], emit: Emit) -> tuple[list[str], dict[bytes, list[bytes]]]:
            scaled, codec = [(weight * scale, line) for weight, line in heavy], step.codec()
            notes = run_trials(
                step,
                groups,
                scaled,
                self._spec.shuffle.combine != "never",
                self._settings.splits and not self._spec.plan.traits.pairwise,
            )
            return notes, quantiles(codec, step.natural, heavy) if codec.sort_values else {}

        if not rows:
            return
        # What a trial writes there is no part of the result.
        with tempfile.TemporaryDirectory(dir=self._host.directory) as directory:
            variables = dict.fromkeys(("mapreduce_task_output_dir", "mapred_work_output_dir"), directory)
            notes, found = self._host.run("reducer", work, iter(()), self._hear, variables)
        self._kernel.findings["trial_notes"] = notes
        if self._spec.sample:
            spelled = [[key.hex(), *(line.hex() for line in lines)] for key, lines in found.items()]
            self._kernel.findings["quantiles"] = spelled

    def _in_child(self, by_file: list[list[Chunk]], step: JobStep, _: Iterator[Any], emit: Emit) -> Any:
        emit(_BEGAN)
        sampling = Sampling(self._spec, step, self._settings)
        loops: list[MapperLoop] = []
        mapped = 0
        time_is_up = threading.Event()

        def files() -> Iterator[Iterator[Pair]]:
            nonlocal mapped
            for own in takewhile(lambda _: not time_is_up.is_set(), by_file):
                os.environ.update(self._variables(own))
                mapper = step.another("mapper") if loops else step.started("mapper")
                portions = (Portion(0, chunk.source, 0, 0, Rows(chunk)) for chunk in own)
                loops[:] = [MapperLoop(step, mapper, portions, self._spec.sources, lambda rejected: None)]
                if step.skips_errors and "mapper" in step.has:  # the job itself will meet the row
                    guard_mapper(loops[0], True, lambda _: None)
                yield from loops[0].runs(shuffled=True)
                mapped += loops[0].begun()[0]

        def stop() -> None:
            time_is_up.set()
            for loop in loops:
                loop.stop()

        def blame() -> Blame:
            if sampling.is_combining:
                return Blame("the combiner")
            return Blame("the mapper", loops[0].place() if loops else None)

        with self._host.blaming(blame), self._in_time(stop, emit):
            figures = sampling.count(chain.from_iterable(files()))
        return {bytes(key): found for key, found in figures.items()}, sampling.gathering.take_rows(), mapped

    @contextlib.contextmanager
    def _in_time(self, stop: Callable[[], None], emit: Emit) -> Iterator[None]:
        if not self._spec.sample or self._spec.sample.seconds is None or self._seconds_left is None:
            yield
            return
        timers = [
            threading.Timer(self._seconds_left, stop),
            threading.Timer(self._seconds_left + self._spec.sample.seconds, emit, [_STUCK]),
        ]
        for timer in timers:
            timer.start()
        try:
            yield
        finally:
            for timer in timers:
                timer.cancel()

    def _hear(self, message: str) -> None:
        """Loading the job's script takes what it takes, so the time counts from then."""
        if message == _STUCK:
            raise _StuckError
        self._began = time.monotonic()

    def _variables(self, chunks: list[Chunk]) -> dict[str, str]:
        first, last = chunks[0], chunks[-1]
        span = Span(first.source, first.offset, last.offset + len(last.data))
        return input_variables(self._spec.sources[first.source], [span])
