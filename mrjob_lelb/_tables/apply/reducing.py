"""A reduce task or a slice of `apply`: it feeds groups to the function's process, and writes the results."""

from __future__ import annotations

import mmap
from itertools import starmap
from typing import Any, Iterator, Sequence

from mrjob_lelb._core.errors import JobError
from mrjob_lelb._engine.kept import Stretch
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.slices import Slice
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import unpacked
from mrjob_lelb._io.arrow.schemas import Schema
from mrjob_lelb._report.numbers import size
from mrjob_lelb._tables.apply.calling import Calls
from mrjob_lelb._tables.apply.groups import GroupFeed, portions_of
from mrjob_lelb._tables.apply.host import PROCESS, Function, FunctionHost
from mrjob_lelb._tables.apply.results import agreed, group_name
from mrjob_lelb._tables.apply.settings import ADVICE_FOR_LARGE_GROUPS, Settings
from mrjob_lelb._tables.keys import readable
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.code_host import Blame
from mrjob_lelb._user.reducing.kept_keys import KeptKeys
from mrjob_lelb._user.reducing.key_side import KeySide
from mrjob_lelb._user.skipping import RAISED, raised
from mrjob_lelb._user.slicing.feed import Feed
from mrjob_lelb._user.slicing.instance import Instance
from mrjob_lelb._user.slicing.output import ROWS, RUN, RowWriter
from mrjob_lelb._user.slicing.portions import Portion

_KEY_BYTES = 256  # more than a message shows


class GroupSide(KeySide[Function]):
    """Its findings have the schema that holds all its results."""

    def __init__(self, kernel: Kernel, settings: Settings, writer: RowWriter) -> None:
        super().__init__(kernel, FunctionHost(kernel, settings), {ROWS: self._write, RUN: writer.begin_run})
        self._settings, self._writer = settings, writer
        self._schemas: list[Schema] = []
        self._key_at_hand = mmap.mmap(-1, _KEY_BYTES)  # shared with the child

    def reduce(self, delivery: Delivery) -> None:
        portions = portions_of(delivery, self._kernel.spec.budget, self._host.directory)
        feed = GroupFeed(self._kernel, portions, delivery.total("rows"), delivery.total("bytes"))
        self._reduce_planned(feed, delivery)

    def reduce_slice(self, work: Slice) -> None:
        self._reduce_slice(GroupFeed(self._kernel, work), work)

    def _each_reducer(self, feed: Feed, first_number: int) -> dict[int, Any]:
        assert isinstance(feed, GroupFeed)
        try:
            return super()._each_reducer(feed, first_number)
        except JobError as error:
            lines, key = [str(error)], self._key_at_hand[:].partition(b"\n")[0]
            if key and lines[0].startswith(PROCESS):  # it died, and could not tell
                lines.append(f"its last group was {group_name(key)}")
            if feed.large_group:
                group_bytes, name = feed.large_group
                lines.append(f"the group {name} takes {size(group_bytes)}; {ADVICE_FOR_LARGE_GROUPS}")
            raise JobError("\n".join(lines), error.place) from None

    def _is_alone(self) -> bool:
        return False

    def _in_child(
        self,
        instance: Instance,
        first: Portion,
        kept: Sequence[Stretch],
        function: Function,
        items: Iterator[Any],
        emit: Emit,
    ) -> dict[str, Any]:
        def called(frame: Any) -> Any:
            key = calls.key or b""
            self._key_at_hand[:] = key[:_KEY_BYTES].ljust(_KEY_BYTES, b"\n")
            try:
                return function(frame)
            except Exception as error:
                if not self._kernel.spec.errors:
                    raise
                return emit((RAISED, *raised(error, "function", readable(key))))

        calls = Calls(called, self._settings, starmap(Portion, items), emit)
        if self._kernel.spec.keeping:
            calls.kept_keys = KeptKeys(instance, kept, calls.flush)

        def blame() -> Blame:
            return Blame("the function", key=group_name(calls.key) if calls.key else None)

        with self._host.blaming(blame), instance.serving(calls, emit, {}):
            return calls.run()

    def _write(self, data: bytes) -> None:
        piece = unpacked(data)
        if not self._settings.schema:
            self._schemas = [agreed([*self._schemas, piece.schema])]
            self._kernel.findings["columns"] = list(map(schemas.serialised, self._schemas))
        if len(piece):
            self._writer.write_piece(piece, len(piece))
