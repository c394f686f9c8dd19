"""Where a task's joined rows go."""

from __future__ import annotations

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._tables.join.joining import LEFT, Joining
from mrjob_lelb._tables.join.stdlib import Rows
from mrjob_lelb._tables.keyed.keys import KEY_END
from mrjob_lelb._tables.keyed.ranked import Ranking


class Output:
    """Straight into the task's part. Under a limit, only the first by key and row, to be merged."""

    def __init__(self, kernel: Kernel, joining: Joining, parts: Parts) -> None:
        self._joining = joining
        self._parts = parts
        self._batch = kernel.spec.budget.batch
        self._ranking = Ranking(kernel) if kernel.spec.limit.cuts else None

    def promising(self, rows: Rows) -> Rows:
        """Under a limit, the rows whose key can be among the first, and those first that come out first."""
        return rows.sorted_up_to(self._ranking.last) if self._ranking else rows

    def is_past(self, side: int, rows: Rows) -> bool:
        """Whether these `promising` rows, and so all after them, come too late for the limit."""
        if not (self._ranking and self._ranking.last):
            return False
        (key,), (text,) = rows[:1].lists()
        return (key + b"\t" + text if side == LEFT else key) > self._ranking.last

    def write_alone(self, side: int, rows: Rows) -> None:
        """Rows that come out without a partner."""
        rows = self.promising(rows)
        missing = self._joining.no_right if side == LEFT else self._joining.no_left(KEY_END)
        at_once = len(rows) * 2 * self._batch // (rows.size + len(rows) * len(missing) + 1) + 1
        for start in range(0, len(rows), at_once):
            some = rows[start : start + at_once]
            if side == LEFT:
                self.write(some, missing)
            else:
                self.write(some.without_left(self._joining), some)

    def write(self, left: Rows, right: Rows | bytes) -> None:
        data = left.lines(right)
        if self._ranking:
            self._ranking.add([b"%b\t%b" % row for row in zip(left.lists()[0], data.split(b"\n"))])
        else:
            self._parts.write(data, len(left))

    def finish(self) -> None:
        if self._ranking:
            self._ranking.write(self._parts)
