"""In the child process: calling the function on each group, until the groups that are left are taken away."""

from __future__ import annotations

import heapq
import threading
import time
from itertools import groupby
from typing import Any, Callable, Iterator

import pyarrow as pa

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import ArrowTable, packed, unpacked
from mrjob_lelb._tables.apply.frames import NoFrameError, columns_of, framer_of
from mrjob_lelb._tables.apply.groups import Groups
from mrjob_lelb._tables.apply.results import Returned, group_name, piece_of
from mrjob_lelb._tables.apply.settings import Settings
from mrjob_lelb._tables.keys import readable
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.reducing.kept_keys import KeptKeys
from mrjob_lelb._user.reducing.key_clock import KeyClock
from mrjob_lelb._user.slicing.output import ROWS, RUN
from mrjob_lelb._user.slicing.portions import Portion

# Results wait for each other, since a piece costs as much as many small groups do. But not for long: they
# take memory, and are checked only then.
_WAITING_VALUES, _WAITING_SECONDS = 1 << 16, 1.0
_VALUES_FOR_AN_ARRAY = 32


class Calls:
    """One instance of the function over its portions. It is `Stoppable`."""

    phase = None
    obstacle: str | None = None

    def __init__(
        self, function: Callable[[Any], Any], settings: Settings, portions: Iterator[Portion], emit: Emit
    ) -> None:
        self.around_rows: tuple[Callable[[], None], Callable[[], None]] = (lambda: None, lambda: None)
        self.kept_keys: KeptKeys | None = None  # under --checkpoint
        self.key: bytes | None = None  # of the group that the function has
        self._function, self._settings, self._portions, self._emit = function, settings, portions, emit
        self._names = schemas.loaded(settings.read).names[: settings.width]
        self._declared = schemas.loaded(settings.schema) if settings.schema else None
        self._declared_types = {field.name: field.type for field in self._declared or ()}
        self._lock = threading.Lock()  # held while the next portion is fetched
        self._portion: Portion | None = None
        self._unbegun: Iterator[int] = iter(())  # of its groups
        self._keys: ArrowTable = None  # its key columns
        self._waiting: list[Returned] = []
        self._waiting_values, self._flush_time = 0, 0.0
        self._has_returned = False
        self._groups = self._records = 0
        self._clock = KeyClock(is_json=False)

    def run(self) -> dict[str, Any]:
        """Return the instance's figures."""
        before_groups, after_groups = self.around_rows
        if self._settings.frames != "arrow":  # importing its library is set-up, and no group's time
            framer_of(self._settings.frames, pa.table({}), 0)(0, 0)
        before_groups()
        for _, unit in self._clock.timing_units(groupby(iter(self._fetch, None), lambda each: each[0].unit)):
            for groups, table in unit:
                self._call_on(groups, table)
        if self.kept_keys:
            self.kept_keys.end_stretch(is_last=True)
        after_groups()
        return {
            "keys": self._groups,
            "records": self._records,
            "top_keys": self._clock.top_keys(),
            "slowest_keys": self._clock.slowest_keys(),
            "units": self._clock.units,
        }

    def begun(self) -> tuple[float, float, bytes | None]:
        key = self.key
        return self._groups, self._records, key and readable(key)

    def stop(self) -> Iterator[Portion]:
        with self._lock:
            portion, self._portions = self._portion, iter(())
            left = list(self._unbegun)  # one call, which the function's thread cannot come between
        if portion and left:
            rest = Groups(*portion.content).cut(left[0])
            yield portion._replace(position=portion.position + left[0], lines=len(left), content=tuple(rest))

    def pause(self) -> None:
        """`KeptKeys` ends a stretch by itself, when it is asked about the next group."""

    def flush(self) -> None:
        if self._waiting:
            self._emit((ROWS, bytes(packed(piece_of(self._waiting, self._keys, self._declared)))))
        self._waiting, self._waiting_values = [], 0
        self._flush_time = time.perf_counter() + _WAITING_SECONDS

    def _fetch(self) -> tuple[Groups, ArrowTable] | None:
        """The next whole groups. The first is begun at once, since its earlier parts cannot be given back."""
        tables = []
        with self._lock:
            for portion in self._portions:
                if portion.begins_run:
                    if self.kept_keys:
                        self.kept_keys.end_stretch()
                    self._emit((RUN, portion.task, portion.position))
                groups = Groups(*portion.content)
                tables.append(unpacked(groups.data))
                if groups.keys:
                    self._portion, self._unbegun = portion, iter(range(1, len(groups.keys)))
                    break
            else:
                return None
        table = pa.concat_tables(tables).rename_columns(self._names)
        earlier = len(table) - len(tables[-1])
        return groups._replace(ends=[earlier + end for end in groups.ends]), table

    def _call_on(self, groups: Groups, table: ArrowTable) -> None:
        self._keys = table.select(self._settings.keys)
        frame_of, starts = framer_of(self._settings.frames, table, len(groups.keys)), [0, *groups.ends]
        number: int | None = 0
        clock = self._clock
        began = clock.begin()
        while number is not None:
            key, start, end = groups.keys[number], starts[number], starts[number + 1]
            self._records += end - start
            rows = None
            if not (self.kept_keys and self.kept_keys.skips(key)):
                self._groups += 1
                rows = self._call(key, start, frame_of(start, end))
            now = time.perf_counter()
            if end - start > clock.heaviest[0][0]:
                heapq.heapreplace(clock.heaviest, (end - start, key, now - began, _text_of(key)))
            began = now if now < clock.due else clock.lap(key, _text_of(key), end - start, rows, began)
            if self._waiting_values > _WAITING_VALUES or now > self._flush_time:
                self.flush()
                began = clock.begin()
            number = next(self._unbegun, None)
        self.flush()

    def _call(self, key: bytes, row: int, frame: Any) -> int:
        """Return the number of rows in the result."""
        self.key = key
        result = self._function(frame)
        try:
            columns = columns_of(result, self._declared_types)
        except NoFrameError as error:
            raise DataError(f"for the group {group_name(key)}, the function returned {error}") from None
        rows = len(next(iter(columns.values()), ()))
        if rows or (columns and not self._has_returned):  # even no rows can name the columns
            self._has_returned = True
            self._waiting.append(Returned(key, row, columns))
            self._waiting_values += (rows + _VALUES_FOR_AN_ARRAY) * len(columns)
        return rows


def _text_of(key: bytes) -> str:
    return readable(key).decode(errors="replace")
