"""How many tasks a step gets, and their memory."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_REDUCERS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import Options

SMALL_INPUT = 256 << 10  # below this, a second task or a sample costs more than it saves
_LOCAL_MEMORY, _TASK_MEMORY = 1 << 30, 256 << 20
# On a cluster a task takes seconds to start, so it should have this much to do.
_CLUSTER_MAP_BYTES, _CLUSTER_REDUCE_BYTES = 256 << 20, 1 << 30


def node_names(runner: Runner, options: Options) -> Sequence[str]:
    return runner.cluster.hosts if runner.cluster else [f"node{n + 1}" for n in range(options.nodes)]


def task_memory(runner: Runner, options: Options) -> int:
    if runner.cluster:
        return options.memory or _TASK_MEMORY
    return max((options.memory or _LOCAL_MEMORY) // runner.workers, 256)


def asked_reducers(runner: Runner, options: Options, step: int) -> int | None:
    """A step's own jobconf beats the flag, and the flag beats the whole job's jobconf."""
    return _asked(runner, step, "mapreduce.job.reduces", options.reducers, MAX_REDUCERS)


def default_reducers(runner: Runner, options: Options, size: int) -> int:
    nodes = len(node_names(runner, options))
    if runner.cluster:
        slots = runner.cluster.reduce_slots // (2 if runner.cluster.shared_slots else 1)
        each = min(size // nodes // _CLUSTER_REDUCE_BYTES, slots // nodes)
    else:
        each = -(-runner.workers // nodes) if size >= SMALL_INPUT else 1
    return min(nodes * max(each, 1), MAX_REDUCERS)


def map_count(runner: Runner, options: Options, step: int, size: int, reducers: int) -> int:
    asked = _asked(runner, step, "mapreduce.job.maps", options.maps, MAX_MAPS)
    nodes = len(node_names(runner, options))
    if asked:
        return asked
    if not runner.cluster:
        if size < SMALL_INPUT:
            return nodes
        # Whole waves, where the nodes are too few to even out by themselves.
        waves = (each for each in range(1, runner.workers + 1) if nodes * each % runner.workers == 0)
        return nodes if nodes > 4 * runner.workers else nodes * next(waves)
    if size < SMALL_INPUT:
        return 1
    # One wave, which on YARN leaves room for the reducers.
    slots = runner.cluster.map_slots - (reducers if runner.cluster.shared_slots else 0)
    return nodes * max(min(size // nodes // _CLUSTER_MAP_BYTES, slots // nodes), 1)


def _asked(runner: Runner, step: int, name: str, flag: int | None, most: int) -> int | None:
    own, shared = runner.jobconf(step, name)
    value = own if own is not None else str(flag) if flag else shared
    if value is not None and not (value.isdecimal() and 1 <= int(value) <= most):
        raise UsageError(f"{name}={value}: use 1 to {most:,}")
    return int(value) if value else None
