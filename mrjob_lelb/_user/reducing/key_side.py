"""What every reduce task of a user's code does: it runs a process for its keys, and takes its figures.

A slice runs one for the keys of each planned reducer that it has some of.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Callable, Collection, Generic, Iterator, Mapping, Sequence

from mrjob_lelb._engine.kept import Stretch
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.raised import Raised
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.slices import REDUCE, Slice
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.code_host import Code, CodeHost
from mrjob_lelb._user.skipping import RAISED
from mrjob_lelb._user.slicing.feed import Feed
from mrjob_lelb._user.slicing.identity import identity_variables
from mrjob_lelb._user.slicing.instance import Instance
from mrjob_lelb._user.slicing.portions import Portion

_COPIED_PER_SECOND = 10e6  # bytes: sorted, cut at their keys, written, and read again


class KeyFeed(Feed):
    """A planned reducer's input, of so many `records` and such a `size`, or a slice's."""

    def __init__(
        self, kernel: Kernel, work: Slice | Iterator[Portion], records: int = 0, size: int = 0
    ) -> None:
        self._records, self._size = records, size
        super().__init__(kernel, REDUCE, work, instances=1)

    def _total(self) -> float:
        return self._records

    def _copy_seconds(self) -> float:
        return self._size / _COPIED_PER_SECOND

    def _whole(self, first: Portion, items: int) -> tuple[str, str]:
        return "", ""


class KeySide(ABC, Generic[Code]):
    """The task's half of reducing with a user's code, shared by `run` and `apply`.

    The `takers` get the process's messages. No later run can give those again that are `unkept`.
    """

    def __init__(
        self,
        kernel: Kernel,
        host: CodeHost[Code],
        takers: Mapping[str, Callable[..., None]],
        unkept: Collection[str] = (),
    ) -> None:
        self._kernel, self._host, self._unkept = kernel, host, unkept
        self._takers = {**takers, RAISED: lambda *fields: kernel.errors.add(Raised(*fields))}

    @abstractmethod
    def _in_child(
        self,
        instance: Instance,
        first: Portion,
        kept: Sequence[Stretch],
        code: Code,
        items: Iterator[Any],
        emit: Emit,
        /,
    ) -> dict[str, Any]:
        """Reduce the keys of one instance, and return its figures."""

    def _reduce_planned(self, feed: Feed, delivery: Delivery) -> None:
        kernel = self._kernel
        if not kernel.spec.limit.pushed_down:  # under which it passes over later keys
            kernel.figures["given"] = delivery.total("rows")
        figures = self._each_reducer(feed, delivery.reducer).get(delivery.reducer)
        if not figures:  # it had no keys, or a checkpoint had all its work
            kernel.figures.pop("given", None)
            return
        kernel.figures["top_keys"] = figures["top_keys"]
        kernel.figures["slowest_keys"] = figures["slowest_keys"]
        kernel.figures["units"] = {
            unit: [records, *figures["units"].get(unit, (0, 0))]
            for unit, (records, _) in delivery.unit_figures.items()
        }

    def _reduce_slice(self, feed: Feed, work: Slice) -> None:
        self._kernel.figures["of_reducers"] = {
            reducer: {
                "top_keys": figures["top_keys"],
                "slowest_keys": figures["slowest_keys"],
                "times_of_pieces": figures.get("times_of_pieces", {}),
                "units": figures["units"],
            }
            for reducer, figures in self._each_reducer(feed, work.first_instance).items()
        }

    def _each_reducer(self, feed: Feed, first_number: int) -> dict[int, Any]:
        """Return each planned reducer's figures."""
        kernel, found, hear = self._kernel, {}, feed.hearing(self._takers, self._unkept)
        for number, first in enumerate(feed.instances(), first_number):
            kept = feed.journal.kept(first.task) if feed.journal else []
            if kept and kept[0].is_whole:
                feed.give_again(kept[0])
                continue
            variables = identity_variables(kernel, "reducer", number)
            with feed.running(first, is_alone=self._is_alone(), kept=kept) as instance:
                in_child = partial(self._in_child, instance, first, kept)
                figures = self._host.run("reducer", in_child, feed.items(), hear, variables)
            feed.finished(first, figures["keys"], figures["records"])
            found[first.task] = figures
            if figures.get("warning"):
                kernel.findings["doubts"] = [figures["warning"]]
        return found

    def _is_alone(self) -> bool:
        """Whether the code may count on getting all keys."""
        return len(self._kernel.spec.plan.reducers) == 1
