"""The Hadoop settings that change what a job's records are, or how they are grouped, ordered or written."""

from __future__ import annotations

from mrjob_lelb._mrjob.runner import Runner

# isort: split
from mrjob.compat import translate_jobconf_for_all_versions

_OF_THE_RECORDS = {
    spelling
    for name in (
        "textinputformat.record.delimiter",
        "mapreduce.input.linerecordreader.line.maxlength",
        "mapred.linerecordreader.maxlength",
        "mapreduce.input.pathFilter.class",
        "mapred.input.format.class",
        "mapred.output.format.class",
        "mapred.partitioner.class",
        "mapreduce.job.inputformat.class",
        "mapreduce.job.outputformat.class",
        "mapreduce.job.partitioner.class",
        "mapreduce.job.output.key.comparator.class",
        "mapreduce.job.output.group.comparator.class",
        "mapreduce.output.textoutputformat.separator",
    )
    for spelling in translate_jobconf_for_all_versions(name)
}
# Streaming's own, such as stream.map.output.field.separator and stream.recordreader.class.
_PREFIXES = ("stream.map.", "stream.reduce.", "stream.num.", "stream.recordreader.", "stream.io.")
_STREAMING_OPTIONS = ("-inputformat", "-outputformat", "-inputreader", "-partitioner", "-combiner", "-io")


def setting_of_the_records(runner: Runner, step: int) -> str | None:
    """The name of one that the step's jobconf, the job's, or mrjob's `hadoop_extra_args` has."""
    extra = [str(arg) for arg in runner.option("hadoop_extra_args") or ()]
    names = [*(runner.steps[step].get("jobconf") or ()), *(runner.option("jobconf") or ())]
    names += [arg.removeprefix("-D").partition("=")[0] for arg in extra]
    return next(
        (
            name
            for name in names
            if name in _OF_THE_RECORDS or name in _STREAMING_OPTIONS or name.startswith(_PREFIXES)
        ),
        None,
    )
