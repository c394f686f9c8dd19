"""Handing back, in the task: feeding its input to the job's instances, until the driver asks for the rest."""

from __future__ import annotations

import contextlib
import copy
import math
import os
import tempfile
import time
from abc import ABC, abstractmethod
from itertools import chain
from typing import Any, Callable, Collection, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import DataError, JobError
from mrjob_lelb._engine.context import Counters, counted_since
from mrjob_lelb._engine.kept import Stretch
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.raised import TooManyErrors
from mrjob_lelb._engine.slices import Slice
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.slicing.instance import Instance, Request
from mrjob_lelb._user.slicing.journal import Journal
from mrjob_lelb._user.slicing.output import RUN
from mrjob_lelb._user.slicing.pace import Pace
from mrjob_lelb._user.slicing.portions import (
    Portion,
    RunWriter,
    portions_in,
    read_portions,
    write_portion,
)


class Feed(ABC):
    """Whatever becomes of the work, the driver learns it from the task's figures.

    `pace` says what handing back would gain and cost. `left` has the runs that were handed back, `whole` the
    reason why they were not, and `redo` the reason why that should not have been done. `processed` has the
    records that the job's code got of each planned task, which must add up to what that task was `given`.
    """

    #: The shortest run, in seconds of the job's time.
    least_run_seconds = 0.05

    def __init__(self, kernel: Kernel, phase: str, work: Slice | Iterator[Portion], instances: int) -> None:
        """A planned task gives its portions and the number of `instances` that they need."""
        self._kernel, self._watch = kernel, kernel.spec.watch
        self._slice = work if isinstance(work, Slice) else None
        if isinstance(work, Slice):
            instances = sum(run.instances for run in work.runs)
            work = portions_in(kernel.context.files, work.runs)
        self._portions = work
        self._instances_left = instances
        self.may_be_asked = bool(self._watch and phase in self._watch.divides)
        self._own: Iterator[Portion] = iter(())  # what the running instance has yet to get
        self._next: Portion | None = None  # the first of a later instance
        self._current: tuple[int, int] | None = None  # the task and file of the running instance
        self._is_cut = False  # whether other instances have some of that file
        self._request, self._workers = Request(), 0
        self._writer: RunWriter | None = None
        self._pace = Pace(self._watch.window if self._watch else 0)
        self._begun_before = self._begun = 0.0
        self._per_item = 1.0  # of what `_begun` counts
        self._started, self._setup_seconds = time.monotonic(), 0.0
        self._done: dict[int, int] = {}
        self.journal = Journal(kernel, kernel.spec.keeping, phase) if kernel.spec.keeping else None
        self._kept: list[Stretch] = []  # of the running instance's task, for it to have replayed
        self._has_stretches = False  # whether the running instance has ended any
        self._takers: Mapping[str, Callable[..., None]] = {}

    @abstractmethod
    def _total(self) -> float:
        """The rows of a planned map, or the records of a planned reducer. It may be an estimate."""

    @abstractmethod
    def _copy_seconds(self) -> float:
        """What it would take to hand back all of a planned task."""

    @abstractmethod
    def _write(self, portion: Portion, writer: RunWriter, may_cut: bool) -> None:
        """Add a portion to what is handed back, in pieces that fit the writer's room if it `may_cut`."""

    @abstractmethod
    def _whole(self, first: Portion, items: int) -> tuple[Any, Any]:
        """The first and the last of a stretch that is all of an instance's input."""

    def instances(self) -> Iterator[Portion]:
        """The first portion of each instance. The caller then runs that instance."""
        self._pace.note(0)
        self._next = next(self._portions, None)
        while self._next:
            first, self._next = self._next, None
            self._own = chain([first], self._following(first))
            self._current, self._is_cut = (first.task, first.file), first.is_cut
            self._instances_left -= 1
            self._started = time.monotonic()
            yield first
            for _ in self._own:  # a reducer under a limit leaves some unread
                pass
            self._begun_before, self._current = self._begun, None
            self.moved(0, 0, None)
            if self._request and not self._has_answered:
                self._hand_back_later_instances(may_cut=False)
        if self.journal:
            self.journal.commit()

    @contextlib.contextmanager
    def running(self, first: Portion, is_alone: bool, kept: Sequence[Stretch] = ()) -> Iterator[Instance]:
        """Around one instance, which `is_alone` if undivided it would get all of its file or all keys.

        It passes over what is `kept`, and asks for that to be replayed.
        """
        self._kept, self._has_stretches = list(kept), False
        self._is_cut = self._is_cut or bool(kept)
        self._counted_before = copy.deepcopy(self._kernel.counters) if self.journal else {}
        guards_state = is_alone and bool(self.may_be_asked or self._is_cut or self.journal)
        was_cut = self._is_cut
        try:
            yield Instance(self._kernel.spec, self._request, was_cut, guards_state)
        except TooManyErrors as error:
            if was_cut and guards_state and self._slice:  # doing it all again in order would not stop soon
                error.args = (f"{error}; if the job keeps state from row to row, try --fixed-tasks",)
            raise
        except JobError:
            # An earlier row, in another slice, may have set what this one lacks.
            if was_cut and guards_state and self._slice:
                self._kernel.figures["may_lack_state"] = True
                self._kernel.status.write_now()
            raise

    def items(self) -> Iterator[Any]:
        """The running instance's portions, as plain data."""
        while portion := next(self._own, None):
            yield tuple(portion)

    def hearing(self, takers: Mapping[str, Callable[..., None]], unkept: Collection[str] = ()) -> Emit:
        """What takes an instance's messages: each starts with the name of a taker or of a method below.

        The journal keeps those for the takers. One that is `unkept` cannot be given again in another run.
        """
        self._takers = takers

        def hear(message: tuple[Any, ...]) -> None:
            name = message[0]
            if self.journal and name in unkept:
                self.journal.spoil()
            elif self.journal and name in takers and name != RUN:
                self.journal.note(message)
            (takers.get(name) or getattr(self, name))(*message[1:])

        return hear

    def give_again(self, stretch: Stretch) -> None:
        assert self.journal
        for name, *arguments in self.journal.replayed(stretch):
            self._takers[name](*arguments)

    def finished(self, first: Portion, items: int, records: int) -> None:
        """The running instance has ended, with so many rows or keys and their records."""
        if self.journal and not (self._has_stretches or self._is_cut):
            counters = counted_since(self._counted_before, self._kernel.counters)
            self.journal.end(
                first.task, first.file, self._whole(first, items), items, counters, is_whole=True
            )
            self.journal.seal()
        if self.journal:
            self.journal.drop_unsealed()
        self.moved(items, records, None)
        self._done[first.task] = self._done.get(first.task, 0) + records
        self._kernel.figures["processed"] = self._done
        self._kernel.figures["items"] = self._kernel.figures.get("items", 0) + items

    def moved(self, items: float, records: float, key: bytes | None) -> None:
        if self._current and not items and self._started:
            self._setup_seconds, self._started = time.monotonic() - self._started, 0.0
        self._begun = self._begun_before + (items if self._slice else max(items, records))
        if items and not self._slice:
            self._per_item = max(records / items, 1)
        self._pace.note(self._begun)
        status = self._kernel.status
        if not status.is_due:
            return
        total = max(sum(run.items for run in self._slice.runs) if self._slice else self._total(), 1)
        share = min(self._begun / total, 1)
        if self.may_be_asked and not self._has_answered:
            self._kernel.figures["pace"] = {
                "seconds_left": self._seconds_for(total - self._begun),
                "setup_seconds": self._setup_seconds,
                "copy_seconds": 0 if self._slice else self._copy_seconds() * (1 - share),
            }
            # A retry finds its first attempt's request at once. But the next round is sized by its own pace.
            if self._pace.is_known:
                self._workers = self._workers or status.workers_waiting()
            if self._workers:
                self._request.set()
        status.advance(int(share * status.total), key)

    def ended(self, ends: tuple[Any, Any], items: int, counters: Counters, seals: bool) -> None:
        assert self.journal
        assert self._current
        self._has_stretches = True
        if items:
            self.journal.end(*self._current, ends, items, counters, is_whole=False)
        if seals:
            self.journal.seal()

    def replay(self, number: int) -> None:
        self.give_again(self._kept[number])

    def returned(self, portion: tuple[Any, ...]) -> None:
        self._is_cut = True
        self._write(Portion(*portion), self._opened(), may_cut=True)

    def stopped(self) -> None:
        for portion in self._own:
            self.returned(portion)
        # An instance costs the job's set-up. Where there are files enough for all workers, they stay whole.
        self._hand_back_later_instances(may_cut=self._is_cut and self._instances_left < self._workers)

    def refused(self, reason: str) -> None:
        self._kernel.figures["whole"] = reason
        if self._instances_left:
            self._own = _set_aside(self._own, self._kernel.context.scratch)
        self._hand_back_later_instances(may_cut=False)

    def unsound(self, reason: str) -> None:
        if not self._is_cut:  # it was stopped in its last row
            return
        self._kernel.figures["redo"] = reason
        self._kernel.status.write_now()
        raise DataError(f"the work cannot be divided: {reason}")

    @property
    def _has_answered(self) -> bool:
        return "left" in self._kernel.figures

    def _seconds_for(self, items: float) -> float:
        """A slice has a fair share already, and on a cluster a false alarm costs another job."""
        if self._slice and self._watch and not self._watch.shares_at_once:
            return self._pace.steady_seconds_for(items)
        return self._pace.seconds_for(items)

    def _following(self, first: Portion) -> Iterator[Portion]:
        for portion in self._portions:
            if (portion.task, portion.file) != (first.task, first.file):
                self._next = portion
                return
            yield portion

    def _hand_back_later_instances(self, may_cut: bool) -> None:
        if self._next:
            for portion in chain([self._next], self._portions):
                self._write(portion, self._opened(), may_cut)
            self._next = None
        runs = self._writer.runs if self._writer else []
        if self._writer:
            self._writer.close()
            self._kernel.notice["handed_back"] = runs[0].path
        self._kernel.figures["left"] = runs
        self._kernel.status.write_now()

    def _opened(self) -> RunWriter:
        if not self._writer:
            # Each attempt has a file of its own, and only the winner's figures name it to the driver.
            path = f"{self._kernel.spec.job_dir}/handed-back/{os.urandom(8).hex()}"
            item_seconds = max(self._pace.seconds_per_item() * self._per_item, 1e-9)
            least_items = math.ceil(self.least_run_seconds / item_seconds)
            self._writer = RunWriter(self._kernel.context.files, path, self._workers, least_items)
        return self._writer


def _set_aside(portions: Iterator[Portion], directory: str) -> Iterator[Portion]:
    """The same portions, from a file, so that the input after them can be read now."""
    file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
    size = sum(write_portion(file, portion) for portion in portions)

    def read_back() -> Iterator[Portion]:
        with file:
            file.seek(0)
            yield from read_portions(file, size)

    return read_back()
