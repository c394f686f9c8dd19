"""A YARN container holds a JVM and Python. Hadoop sizes it for the JVM alone, so we size all three."""

from __future__ import annotations

import math
import re
from typing import Callable, NamedTuple

from mrjob_lelb._core.budget import Budget

_DEFAULT_CONTAINER_MB = 1024
_JVM_OVERHEAD_MB = 150  # classes, compiled code and threads
_PYTHON_OVERHEAD_MB = 150  # the interpreter and pyarrow, beside the budget
_HEAP_BESIDE_SORT_BUFFER_MB = 160
# YARN also limits virtual memory, to 2.1 times the container. Left alone, Java reserves 1.25 GB for these.
SMALL_RESERVATIONS = "-XX:CompressedClassSpaceSize=128m -XX:ReservedCodeCacheSize=64m"


class Settings(NamedTuple):
    """Hadoop's properties by name, with "" for one that is not set."""

    of_job: Callable[[str], str]  # only what the user gave this job
    in_force: Callable[[str], str]  # that, or else the cluster's

    def java_options(self, phase: str) -> str:
        return self.in_force(f"mapreduce.{phase}.java.opts") or self.in_force("mapred.child.java.opts")


class Container(NamedTuple):
    """In megabytes."""

    size: int
    heap: int


def container_for(phase: str, budget: Budget, settings: Settings) -> Container:
    """The cluster's container, or a larger one if the budget needs it. What the user asks for stands."""
    size_name = f"mapreduce.{phase}.memory.mb"
    asked_size = _positive(settings.of_job(size_name))
    asked_heap = _heap_in(
        settings.of_job(f"mapreduce.{phase}.java.opts") or settings.of_job("mapred.child.java.opts")
    )
    sort_buffer = _positive(settings.in_force("mapreduce.task.io.sort.mb")) if phase == "map" else 0
    least_heap = max(sort_buffer, 100) + _HEAP_BESIDE_SORT_BUFFER_MB
    beside_heap = _JVM_OVERHEAD_MB + _PYTHON_OVERHEAD_MB + math.ceil(budget.total / (1 << 20))
    usual_size = _positive(settings.in_force(size_name)) or _DEFAULT_CONTAINER_MB
    size = asked_size or max(usual_size, (asked_heap or least_heap) + beside_heap)
    # The JVM only moves bytes, so half of a large container is plenty.
    return Container(size, asked_heap or max(min(size - beside_heap, size // 2), least_heap))


def granted(megabytes: int, settings: Settings) -> int:
    """YARN rounds a request up."""
    step = _positive(settings.in_force("yarn.scheduler.minimum-allocation-mb")) or _DEFAULT_CONTAINER_MB
    return math.ceil(megabytes / step) * step


def _positive(setting: str) -> int:
    return int(setting) if setting.isdecimal() else 0


def _heap_in(java_options: str) -> int:
    """The last -Xmx, which is the one that Java obeys."""
    found = re.findall(r"(?:^|\s)-Xmx(\d+)([kmgt]?)(?=\s|$)", java_options, flags=re.IGNORECASE)
    if not found:
        return 0
    number, unit = found[-1]
    heap_bytes: int = int(number) * 1024 ** ["", "k", "m", "g", "t"].index(unit.lower())
    return math.ceil(heap_bytes / (1 << 20))
