"""The default numbers of tasks on a cluster. A benchmark of this name tries them from 1 kB to 100 TB."""

from __future__ import annotations

import math

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_MAPS_TIMES_REDUCERS, MAX_REDUCERS

# A task takes seconds to start, and a map that reads more of its host's input reduces more locally. So a host
# gets another task only when each has this much to do. A map that must wait for a container needs more.
_FIRST_WAVE_MAP_BYTES, _MAP_BYTES, _REDUCE_BYTES = 128 << 20, 256 << 20, 256 << 20
_QUICK_TASK_BYTES = 1 << 20  # where a task starts in milliseconds
# What a Python task works through in the time that a scheduler needs to hand out one more: 5 MB/s for 50 ms.
_BYTES_PER_HANDOUT = 256 << 10


def reducers_for(size: int, topology: Topology, asked_maps: int | None) -> int:
    """At most one wave of the slots that can be had, since every further reducer makes the blocks smaller."""
    hosts = _busy_hosts(size, topology)
    least = _QUICK_TASK_BYTES if topology.quick_tasks else _REDUCE_BYTES
    each = min(size // hosts // least, topology.reduce_slots // len(topology.hosts))
    grown = min(size // _REDUCE_BYTES, topology.reduce_slots + topology.spare_slots) * bool(
        topology.spare_slots
    )
    wanted = min(max(hosts * max(each, 1), grown), MAX_REDUCERS)
    if asked_maps:
        most = MAX_MAPS_TIMES_REDUCERS // asked_maps
    else:
        # Past the limit on maps times reducers, both give way by the same factor.
        excess = maps_for(size, topology, 1) * wanted / MAX_MAPS_TIMES_REDUCERS
        most = int(wanted / math.sqrt(excess))
    return _evenly(min(wanted, most), hosts)


def maps_for(size: int, topology: Topology, reducers: int) -> int:
    """Splits of under 512 MB, in as many waves as that takes. Only the limits make them larger."""
    hosts = _busy_hosts(size, topology)
    least = _QUICK_TASK_BYTES if topology.quick_tasks else _FIRST_WAVE_MAP_BYTES
    first_wave = min(size // hosts // least, topology.map_slots // len(topology.hosts))
    wanted = hosts * max(size // hosts // _MAP_BYTES, first_wave, 1)
    return _evenly(min(wanted, MAX_MAPS, MAX_MAPS_TIMES_REDUCERS // max(reducers, 1)), hosts)


def _busy_hosts(size: int, topology: Topology) -> int:
    """Working takes size / n and handing out takes n, and their sum is least at the square root."""
    worthwhile = math.ceil(math.sqrt(size / _BYTES_PER_HANDOUT))
    return max(min(worthwhile, len(topology.hosts)), 1)


def _evenly(tasks: int, hosts: int) -> int:
    """As many for each host, where each gets any."""
    return tasks - tasks % hosts if tasks > hosts else tasks
