"""The Streaming command of a step on the tuned path."""

from __future__ import annotations

from typing import Any, Mapping

from mrjob_lelb._backends.hadoop import jobconf
from mrjob_lelb._backends.hadoop.containers import Settings
from mrjob_lelb._backends.hadoop.placement import Placement
from mrjob_lelb._backends.hadoop.shim import JAR
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._mrjob.hadoop import HadoopRunner

# The files that every task finds in its directory.
BUNDLE, SPEC, LAYOUT = "lelb-bundle.zip", "lelb-spec.json", "lelb-layout"


def tuned_command(
    runner: HadoopRunner,
    spec: Spec,
    directory: str,
    placement: Placement,
    settings: Settings,
    on_yarn: bool,
    is_plain: bool,
) -> list[str]:
    """With `is_plain`, no byte that the tasks move is encrypted or comes from an object store."""
    jvms = jobconf.yarn_jvms if on_yarn else jobconf.classic_jvms
    properties = jobconf.merged(
        runner.get_hadoop_version(),
        {"mapreduce.job.name": runner.get_job_key()},
        jobconf.advised(spec, placement, settings),
        runner.step_jobconf(spec.step),
        jvms(spec, settings, is_plain),
        jobconf.tokens_for(spec, [directory, spec.job_dir], settings),
        jobconf.required(spec, spec.job_dir, placement),
    )
    generic, streaming = runner.cache_args(
        {name: f"{spec.job_dir}/{name}" for name in (BUNDLE, SPEC, LAYOUT)}
    )
    return [
        *runner.get_hadoop_bin(),
        *("jar", runner.streaming_jar),
        *generic,
        *runner.libjar_args([JAR]),
        *as_arguments("-D", properties),
        *runner.option("hadoop_extra_args"),
        *streaming,
        *as_arguments("-cmdenv", runner.task_environment()),
        *("-inputformat", "lelb.Splits", "-partitioner", "lelb.Route"),
        *("-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat"),
        *("-input", f"{spec.job_dir}/{LAYOUT}", "-output", directory),
        *("-mapper", runner.streaming_command([BUNDLE, SPEC, "mapper"])),
        *("-reducer", "NONE" if spec.map_only else runner.streaming_command([BUNDLE, SPEC, "reducer"])),
    ]


def as_arguments(flag: str, settings: Mapping[str, Any]) -> list[str]:
    return [arg for name, value in sorted(settings.items()) for arg in (flag, f"{name}={value}")]
