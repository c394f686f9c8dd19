"""How many tasks a step gets, and their memory."""

from __future__ import annotations

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_MAPS_TIMES_REDUCERS, MAX_REDUCERS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._driver import cluster_sizes
from mrjob_lelb._driver.run import Run

SMALL_INPUT = 256 << 10  # below this, a second task or a sample costs more than it saves
_LOCAL_MEMORY, _TASK_MEMORY = 1 << 30, 256 << 20


def task_budget(run: Run) -> Budget:
    if run.on_cluster:
        return Budget(run.options.memory or _TASK_MEMORY)
    return Budget(max((run.options.memory or _LOCAL_MEMORY) // run.backend.topology.map_slots, 256))


def asked_reducers(run: Run, step: int) -> int | None:
    return _asked(run, step, "mapreduce.job.reduces", run.options.reducers, MAX_REDUCERS)


def default_reducers(run: Run, step: int, size: int) -> int:
    topology = run.backend.topology
    if run.on_cluster:
        return cluster_sizes.reducers_for(size, topology, asked_maps(run, step))
    nodes = len(topology.hosts)
    each = -(-topology.reduce_slots // nodes) if size >= SMALL_INPUT else 1
    return min(nodes * each, MAX_REDUCERS)


def map_count(run: Run, step: int, size: int, reducers: int) -> int:
    maps = asked_maps(run, step) or _default_maps(run, size, reducers)
    if maps * reducers > MAX_MAPS_TIMES_REDUCERS:
        raise UsageError(
            f"{maps:,} maps x {reducers:,} reducers is over the limit, {MAX_MAPS_TIMES_REDUCERS:,}"
        )
    return maps


def _default_maps(run: Run, size: int, reducers: int) -> int:
    topology = run.backend.topology
    if run.on_cluster:
        return cluster_sizes.maps_for(size, topology, reducers)
    nodes, slots = len(topology.hosts), topology.map_slots
    if size < SMALL_INPUT or nodes > 4 * slots:
        return nodes
    # Whole waves, where the nodes are too few to even out by themselves.
    return next(nodes * each for each in range(1, slots + 1) if nodes * each % slots == 0)


def asked_maps(run: Run, step: int) -> int | None:
    return _asked(run, step, "mapreduce.job.maps", run.options.maps, MAX_MAPS)


def _asked(run: Run, step: int, name: str, flag: int | None, most: int) -> int | None:
    """A step's own jobconf beats the flag, and the flag beats the whole job's jobconf."""
    own, shared = run.runner.jobconf(step, name)
    value = own if own is not None else str(flag) if flag else shared
    if value is not None and not (value.isdecimal() and 1 <= int(value) <= most):
        raise UsageError(f"{name}={value}: use 1 to {most:,}")
    return int(value) if value else None
