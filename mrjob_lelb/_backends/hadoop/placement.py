"""How a job's tasks come by the work that was planned for their hosts.

Hadoop will not put a task where we want it. So a map claims a split when it starts, and on YARN a reducer
claims a partition (shim/lelb/Claims.java). Before YARN a reducer has no such hook, and binding.py serves.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from mrjob.compat import version_gte

from mrjob_lelb._engine.spec import Spec

SHUFFLE_PLUGIN = "mapreduce.job.reduce.shuffle.consumer.plugin.class"
_STOCK_SHUFFLE = "org.apache.hadoop.mapreduce.task.reduce.Shuffle"
_WORTH_BINDING = 0.10  # the share of the records that binding must keep local beyond what chance does
_WORTH_SPARES = 16 << 20  # less input crosses the network sooner than a task starts
_MOST_SPARES_PER_HOST = 3


class Abilities(NamedTuple):
    """What the cluster and the job's settings allow."""

    framework: str  # "yarn", "classic" or "local"
    version: str
    renames_atomically: bool  # in the scratch directory
    shuffle_plugin: str = ""


class Placement(NamedTuple):
    """What one job does about it."""

    maps_claim: bool = False
    reducers_claim: bool = False
    reducers_announce: bool = False
    spare_maps: int = 0
    spare_reducers: int = 0
    note: str | None = None  # why it does less than it might


def choose_placement(spec: Spec, cluster: Abilities) -> Placement:
    if cluster.framework == "local" or len(spec.hosts) == 1:
        return Placement(note=_unbound(spec, "there is only one host"))
    if not cluster.renames_atomically:
        return Placement(
            note="tasks did not claim the work of their hosts: only HDFS refuses to rename over a file; "
            "put --hadoop-tmp-dir there"
        )
    on_yarn = cluster.framework == "yarn"
    obstacle = _obstacle_for_reducers(spec, cluster)
    reducers_claim = on_yarn and not obstacle
    spares_pay = on_yarn and spec.input_bytes >= _WORTH_SPARES
    return Placement(
        maps_claim=len(spec.splits) > 1,
        reducers_claim=reducers_claim,
        reducers_announce=not on_yarn and not obstacle,
        spare_maps=spares(len(spec.splits), len(spec.hosts)) if spares_pay else 0,
        spare_reducers=spares(spec.reducers, len(spec.hosts)) if spares_pay and reducers_claim else 0,
        note=obstacle and _unbound(spec, obstacle),
    )


def spares(tasks: int, hosts: int) -> int:
    """Tasks beyond the work, which let a host turn down another's.

    YARN hands its last containers to whichever host asks first, and gives more to the hosts that have room.
    A spare costs one start of a task. A host that is later than a few of those is better relieved.
    """
    return min(math.ceil(tasks / 3), _MOST_SPARES_PER_HOST * hosts) if tasks > 1 else 0


def _obstacle_for_reducers(spec: Spec, cluster: Abilities) -> str | None:
    facts = spec.plan.facts
    gain = facts["local"] / facts["total"] - 1 / len(spec.plan.nodes) if facts.get("total") else 0
    useless = gain < _WORTH_BINDING or spec.plan.algorithm == "hash"
    # Through a store on each worker, a reducer is better off beside its blocks in any case.
    if spec.reducers < 2 or (useless and "{host}" not in (spec.shuffle.store or "")):
        return "it has no locality to gain"
    if cluster.framework == "yarn" and not version_gte(cluster.version, "2.3"):
        return "on YARN that needs Hadoop 2.3 or later"
    if cluster.framework == "yarn" and cluster.shuffle_plugin not in ("", _STOCK_SHUFFLE):
        return f"the job has a shuffle plugin of its own, {cluster.shuffle_plugin}"
    return None


def _unbound(spec: Spec, reason: str) -> str | None:
    return None if spec.map_only else f"the plan was not bound to the reducers' hosts: {reason}"
