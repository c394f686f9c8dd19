"""A task's time, and its profile."""

from __future__ import annotations

import contextlib
import os
import resource
import time
from typing import Any, Iterator

from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import write_file


def cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Meter:
    """Measures from its making until `read`."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        self._spec = spec
        self._context = context
        self._start = time.time()
        self._cpu_start = cpu_seconds()
        self._profiler: Any = None

    @contextlib.contextmanager
    def profiling(self) -> Iterator[None]:
        """Under `--profile`. Python has one profiler for a process, so it is on only in here."""
        if not self._spec.profile:
            yield
            return
        import cProfile

        self._profiler = cProfile.Profile()
        with self._profiler:
            yield

    def so_far(self) -> dict[str, Any]:
        return {
            "start": self._start,
            "seconds": time.time() - self._start,
            "cpu_seconds": cpu_seconds() - self._cpu_start,
        }

    def read(self, other_dumps: list[bytes]) -> dict[str, Any]:
        """At the task's end. `other_dumps` are the profiles of its child processes."""
        figures = self.so_far()
        if self._profiler:
            import marshal

            self._profiler.create_stats()
            figures["profile"] = [
                self._kept(dump) for dump in (marshal.dumps(self._profiler.stats), *other_dumps)
            ]
        return figures

    def _kept(self, dump: bytes) -> str:
        path = f"{self._spec.job_dir}/profiles/{os.urandom(8).hex()}"
        write_file(self._context.files, path, dump)
        return path
