"""The default sizes from 1 kB to 100 TB, in a simulation: python -m benchmarks.driver.cluster_sizes

No data is moved. The task counts, the splits and the claims come from the code that ships. The times come
from the model in `seconds`, and only compare choices with each other.
"""

from __future__ import annotations

import json
import math
import random
import tempfile
import time
from pathlib import Path

from benchmarks.backends.cluster_claims import Trials
from benchmarks.measuring import row, table
from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.placement import spares
from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_MAPS_TIMES_REDUCERS, MAX_REDUCERS
from mrjob_lelb._driver.cluster_sizes import maps_for, reducers_for
from mrjob_lelb._driver.inputs.splits import located_splits
from mrjob_lelb._io.splits import Extent, Source

CASES = [(10**3, 1000), (10**6, 1000), (10**9, 3), (10**9, 1000), (10**11, 20), (10**11, 1000)]
CASES += [(8 * 10**12, 200), (10**14, 1000)]
CONTAINERS, HOSTS_PER_RACK, BLOCK = 8, 40, 128 << 20
# The model's assumptions, in seconds and bytes a second.
JOB_START, TASK_START, HANDOUT, FETCH = 15, 3, 0.005, 0.002
RATE = 20e6


def seconds(size: int, slots: int, maps: int, reducers: int) -> float:
    """Tasks are handed out in turn and run in waves. A reducer fetches from each map. One map runs twice."""
    map_task = TASK_START + size / maps / RATE
    reduce_task = TASK_START + size / reducers / RATE + maps * FETCH
    waves = math.ceil(maps / slots) * map_task + math.ceil(reducers / slots) * reduce_task
    return JOB_START + (maps + reducers) * HANDOUT + waves + map_task


def best_seconds(size: int, slots: int) -> float:
    """Over all counts within the limits, in steps of a tenth."""
    counts = sorted({round(1.1**power) for power in range(122)} | {slots * waves for waves in range(1, 50)})
    return min(
        seconds(size, slots, maps, reducers)
        for maps in counts
        for reducers in counts
        if maps <= MAX_MAPS and reducers <= MAX_REDUCERS and maps * reducers <= MAX_MAPS_TIMES_REDUCERS
    )


def stored(size: int, nodes: int, chance: random.Random) -> list[list[int]]:
    """Each block's hosts, as HDFS picks them: one anywhere, and two in another rack."""
    blocks = []
    for _ in range(math.ceil(size / BLOCK)):
        rack = chance.randrange(nodes) // HOSTS_PER_RACK * HOSTS_PER_RACK
        in_rack = range(rack, min(rack + HOSTS_PER_RACK, nodes))
        blocks.append(list({chance.randrange(nodes), *chance.sample(in_rack, 2)}))
    return blocks


def simulate(size: int, nodes: int, trials: Trials) -> None:
    chance, slots = random.Random(1), nodes * CONTAINERS
    racks = {f"h{node}": f"/{node // HOSTS_PER_RACK}" for node in range(nodes)}
    hosts = list(racks)
    topology = Topology(hosts, slots, slots)
    reducers = reducers_for(size, topology, None)
    maps = maps_for(size, topology, reducers)

    blocks = stored(size, nodes, chance)
    extents = [
        Extent(0, number * BLOCK, min((number + 1) * BLOCK, size), [hosts[node] for node in holders])
        for number, holders in enumerate(blocks)
    ]
    began = time.process_time()
    splits = located_splits([Source("", "", "", size)], extents, hosts, maps, racks)
    splitting = time.process_time() - began
    local = sum(
        min(span.end, (block + 1) * BLOCK) - max(span.start, block * BLOCK)
        for split in splits
        for span in split.spans
        for block in range(span.start // BLOCK, (span.end - 1) // BLOCK + 1)
        if split.node in blocks[block]
    )

    # A scheduler that ignores every hint: each container is on any of the hosts that have work.
    spare = spares(maps, nodes)
    busy = sorted({split.node for split in splits})
    landings = [chance.choice(busy) for _ in range(maps + spare)]
    attempts = [(task, hosts[node]) for task, node in enumerate(landings)]
    claimed = trials.run(racks, [[split.node] for split in splits], spare, attempts)
    at_home = sum(
        piece is not None and piece < maps and splits[piece].node == landings[task]
        for task, piece in claimed.pieces
    )
    row(
        spelled(size),
        f"{nodes:,}",
        f"{maps:,}",
        spelled(max(split.size for split in splits)),
        f"{reducers:,}",
        f"{seconds(size, slots, maps, reducers) / best_seconds(size, slots):.2f}",
        f"{local / size:.0%}",
        f"{at_home / maps:.0%}",
        f"{claimed.calls / len(attempts):.1f}",
        f"{splitting:.1f} s",
        spelled(len(json.dumps(splits))),
    )


def spelled(size: int) -> str:
    power = int(math.log10(size)) // 3
    return f"{size / 1000**power:.3g} {['B', 'kB', 'MB', 'GB', 'TB'][power]}"


if __name__ == "__main__":
    table(
        *("input", "nodes", "maps", "largest split", "reducers", "modelled time over the best counts'"),
        *("planned on a host that stores it", "claimed at home", "board calls for each task", "splitting"),
        "splits in the spec",
    )
    with tempfile.TemporaryDirectory() as classes:
        compiled = Trials(Path(classes))
        for case in CASES:
            simulate(*case, compiled)
