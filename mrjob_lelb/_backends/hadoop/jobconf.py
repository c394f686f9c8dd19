"""The Hadoop properties of a job on the tuned path."""

from __future__ import annotations

from typing import Any, Callable

from mrjob.compat import translate_jobconf, translate_jobconf_for_all_versions

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._engine.spec import Spec

Jobconf = dict[str, Any]

_SHORT_TASK_BYTES = 256 << 20
_JVM_OPTIONS = (
    "mapred.child.java.opts",
    "mapreduce.map.java.opts",
    "mapreduce.reduce.java.opts",
    "yarn.app.mapreduce.am.command-opts",
)
_DEFAULTS = {
    "io.file.buffer.size": 131072,
    "mapreduce.reduce.shuffle.input.buffer.percent": 0.3,  # few large records: leave the heap some room
    "mapreduce.client.progressmonitor.pollinterval": 200,
    "mapreduce.client.completion.pollinterval": 200,
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 250,
}
_EARLY_REDUCERS = {"mapreduce.job.reduce.slowstart.completedmaps": 0}


def advised(spec: Spec, topology: Topology) -> Jobconf:
    """What the user's jobconf may override."""
    has_room = not topology.shared_slots or len(spec.splits) + spec.reducers <= topology.map_slots
    return {**_DEFAULTS, **(_EARLY_REDUCERS if has_room else {})}


def required(spec: Spec, job_dir: str, bind: bool) -> Jobconf:
    # Without the ramp-up limit, YARN would hold half of the reducers back until maps have finished.
    binding = {**_EARLY_REDUCERS, "yarn.app.mapreduce.am.job.reduce.rampup.limit": 1}
    return {
        "mapreduce.job.reduces": spec.reducers,
        "mapred.output.committer.class": "lelb.Committer",
        "stream.num.map.output.key.fields": 1,
        "lelb.dir": job_dir,
        **(binding if bind else {}),
    }


def quick_jvms(spec: Spec, setting: Callable[[str], str]) -> Jobconf:
    """Our JVMs only move bytes. In a short task, the optimising compiler costs more than it wins."""
    if max(split.size for split in spec.splits) > _SHORT_TASK_BYTES:
        return {}
    current = {name: setting(name) for name in _JVM_OPTIONS}
    flags = "-XX:+IgnoreUnrecognizedVMOptions -XX:+TieredCompilation -XX:TieredStopAtLevel=1"
    return {name: f"{flags} {value}" for name, value in current.items() if value or name == _JVM_OPTIONS[0]}


def merged(version: str, *layers: Jobconf) -> Jobconf:
    """Later layers win. Each name gets one spelling, as Hadoop would pick between two at random."""
    jobconf: Jobconf = {}
    for layer in layers:
        for name, value in layer.items():
            for spelling in translate_jobconf_for_all_versions(name):
                jobconf.pop(spelling, None)
            jobconf[translate_jobconf(name, version)] = value
    return jobconf
