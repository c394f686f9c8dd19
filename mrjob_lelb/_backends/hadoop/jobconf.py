"""The Hadoop properties of a job on the tuned path."""

from __future__ import annotations

import re
from typing import Any

from mrjob.compat import translate_jobconf, translate_jobconf_for_all_versions

from mrjob_lelb._backends.hadoop.containers import SMALL_RESERVATIONS, Settings, container_for
from mrjob_lelb._backends.hadoop.placement import SHUFFLE_PLUGIN, Placement
from mrjob_lelb._engine.spec import Spec

Jobconf = dict[str, Any]

PHASES = ("map", "reduce")
_SHORT_TASK_BYTES = 256 << 20
_ANY_JVM = "-XX:+IgnoreUnrecognizedVMOptions"
# Our JVMs only move bytes. In a short task, the optimising compiler costs more than it wins.
# But without it AES and the digests of TLS and S3 are many times slower.
_QUICK_START = "-XX:+TieredCompilation -XX:TieredStopAtLevel=1"
_ENCRYPTION = (
    "dfs.data.transfer.protection",
    "dfs.encrypt.data.transfer",
    "dfs.encryption.key.provider.uri",
    "hadoop.rpc.protection",
    "hadoop.security.key.provider.path",
    "mapreduce.job.encrypted-intermediate-data",
    "mapreduce.shuffle.ssl.enabled",
)
_SLOW_START = "mapreduce.job.reduce.slowstart.completedmaps"
_DEFAULTS = {
    "io.file.buffer.size": 131072,
    "mapreduce.reduce.shuffle.input.buffer.percent": 0.3,  # few large records: leave the heap some room
    "mapreduce.client.progressmonitor.pollinterval": 200,
    "mapreduce.client.completion.pollinterval": 200,
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 250,
}


def advised(spec: Spec, placement: Placement, settings: Settings) -> Jobconf:
    """What the user's jobconf may override."""
    jobconf: Jobconf = dict(_DEFAULTS)
    if placement.reducers_claim or spec.round.slices:  # slices are slow, and want every container
        # With no map left in any container, reducers spread evenly. A local shuffle has little to overlap.
        jobconf[_SLOW_START] = 1
    elif _has_short_tasks(spec):
        jobconf[_SLOW_START] = 0
    asked_for_twins = any(settings.of_job(f"mapreduce.{phase}.speculative") for phase in PHASES)
    if (placement.spare_maps or placement.reducers_claim) and not asked_for_twins:
        # Beside a spare every task looks slow, and a twin pulls its whole input across the network.
        jobconf["mapreduce.job.speculative.retry-after-no-speculate"] = 120_000
    return jobconf


def required(spec: Spec, job_dir: str, placement: Placement) -> Jobconf:
    jobconf: Jobconf = {
        **watched(job_dir),
        "mapreduce.job.reduces": spec.reducers + placement.spare_reducers,
        "stream.num.map.output.key.fields": 1,
        "lelb.serve": "true",
    }
    if placement.maps_claim:
        jobconf.update({"lelb.claim.splits": "true", "lelb.spare.maps": placement.spare_maps})
    if placement.reducers_claim:
        jobconf[SHUFFLE_PLUGIN] = "lelb.ClaimingShuffle"
    if placement.reducers_announce:
        jobconf.update({"lelb.announce": "true", _SLOW_START: 0})
    return jobconf


def watched(job_dir: str) -> Jobconf:
    """What makes a failing task leave its stderr in `job_dir`."""
    return {"mapred.output.committer.class": "lelb.Committer", "lelb.dir": job_dir}


def asks_for_encryption(settings: Settings) -> bool:
    return any(settings.in_force(name).lower() not in ("", "false", "authentication") for name in _ENCRYPTION)


def classic_jvms(spec: Spec, settings: Settings, is_plain: bool) -> Jobconf:
    if not (is_plain and _has_short_tasks(spec)):
        return {}
    name = "mapred.child.java.opts"
    return {name: f"{_ANY_JVM} {_QUICK_START} {settings.in_force(name)}"}


def yarn_jvms(spec: Spec, settings: Settings, is_plain: bool) -> Jobconf:
    """Of two flags that disagree Java obeys the later, so ours go before those in force, but for the heap."""
    quick = _QUICK_START if is_plain and _has_short_tasks(spec) else ""
    master = "yarn.app.mapreduce.am.command-opts"
    jobconf: Jobconf = {master: _joined(_ANY_JVM, quick, settings.in_force(master))}
    for phase in PHASES:
        container = container_for(phase, spec.budget, settings)
        # A first heap that is larger than the largest would keep Java from starting.
        others = re.sub(r"(^|\s)-Xm[sx]\S+", "", settings.java_options(phase))
        jobconf[f"mapreduce.{phase}.memory.mb"] = container.size
        jobconf[f"mapreduce.{phase}.java.opts"] = _joined(
            _ANY_JVM, SMALL_RESERVATIONS, quick, others, f"-Xmx{container.heap}m"
        )
    return jobconf


def stock_yarn_jvms(settings: Settings) -> Jobconf:
    """A stock step keeps its heap, which its own Java classes may need."""
    return {
        f"mapreduce.{phase}.java.opts": _joined(_ANY_JVM, SMALL_RESERVATIONS, settings.java_options(phase))
        for phase in PHASES
    }


def tokens_for(spec: Spec, directories: list[str], settings: Settings) -> Jobconf:
    """Under Kerberos, Hadoop fetches a token for each file system named here. It cannot see what we read."""
    name = "mapreduce.job.hdfs-servers"
    ours = [
        root for root in roots_of(spec, directories) if not root.startswith("file:") and "{host}" not in root
    ]
    return {name: ",".join(filter(None, [settings.in_force(name), *ours]))} if ours else {}


def roots_of(spec: Spec, directories: list[str]) -> list[str]:
    """The file systems that a job's JVMs use."""
    paths = [*(source.path for source in spec.sources), *directories, spec.shuffle.store or ""]
    roots = {found[0] + "/" for path in paths if (found := re.match(r"[^:/]+://[^/]*", path))}
    return sorted(root for root in roots if not root.startswith("redis"))


def merged(version: str, *layers: Jobconf) -> Jobconf:
    """Later layers win. Each name gets one spelling, as Hadoop would pick between two at random."""
    jobconf: Jobconf = {}
    for layer in layers:
        for name, value in layer.items():
            for spelling in translate_jobconf_for_all_versions(name):
                jobconf.pop(spelling, None)
            jobconf[translate_jobconf(name, version)] = value
    return jobconf


def _has_short_tasks(spec: Spec) -> bool:
    return max(split.size for split in spec.splits) <= _SHORT_TASK_BYTES


def _joined(*flags: str) -> str:
    return " ".join(filter(None, map(str.strip, flags)))
