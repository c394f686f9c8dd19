"""The commands as functions. docs/python.md is their manual."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import Any, BinaryIO, Mapping, Sequence, Union

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import flag_of
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan, save_plans
from mrjob_lelb._driver.side_files import check_side_file

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Sequence[Path]]


@dataclass(frozen=True)
class Result:
    """`report` is what `--report` writes, and `summary` what the command prints at its end."""

    report: Mapping[str, Any]
    summary: str


def wordcount(
    inputs: Paths,
    *,
    lower: bool = False,
    pattern: str | None = None,
    top: int | None = None,
    options: Options | None = None,
    stdout: BinaryIO | None = None,
) -> Result:
    """Count words. Without `options.output`, the results go to `stdout`, by default the process's own."""
    return _launch("wordcount", as_args(lower=lower, pattern=pattern, top=top), inputs, options, stdout)


def sort(
    inputs: Paths,
    *,
    keys: Sequence[str] = (),
    separator: str | None = None,
    numeric: bool = False,
    reverse: bool = False,
    header: bool = False,
    csv: bool = False,
    skip: int | None = None,
    decimal_mark: str | None = None,
    options: Options | None = None,
    stdout: BinaryIO | None = None,
) -> Result:
    """Sort lines. Each of `keys` is written as for `-k`."""
    key = (keys,) if isinstance(keys, str) else tuple(keys)
    args = as_args(key=key, separator=separator, numeric=numeric, reverse=reverse)
    args += as_args(header=header, csv=csv, skip=skip, decimal_mark=decimal_mark)
    return _launch("sort", args, inputs, options, stdout)


def run(
    job: Path | type,
    inputs: Paths,
    *,
    args: Sequence[str] = (),
    options: Options | None = None,
    stdout: BinaryIO | None = None,
) -> Result:
    """Run an mrjob job, given as its file or its class. `args` are the job's own options."""
    return _launch(job, args, inputs, options, stdout)


def sample(
    job: Path | type, inputs: Paths, counts: Path, *, args: Sequence[str] = (), options: Options | None = None
) -> Result:
    """Write the counts of "wordcount", "sort" or a job. `args` are that job's own options."""
    return _launch(job, args, inputs, options, None, os.fspath(counts))


def plan(counts: Path, output: Path, *, options: Options | None = None) -> None:
    """Make a partition file from counts."""
    planned(os.fspath(counts), os.fspath(output), options or Options())


def explain(path: Path, *, form: str = "text") -> str:
    """Explain a partition file or a report. `form` is "text", "json", "trace" or "html"."""
    from mrjob_lelb._report import explain as explaining

    return explaining.explain(os.fspath(path), form)


def planned(counts: str, output: str, options: Options) -> Plan:
    from mrjob_lelb._planning.counts import read_counts
    from mrjob_lelb._planning.planner import make_plan

    check_side_file(output, [counts])
    made = make_plan(read_counts(counts), options._goal(options.reducers))
    save_plans(output, [made])
    return made


def as_args(**values: Any) -> list[str]:
    args = []
    for name, value in values.items():
        for each in value if isinstance(value, tuple) else [value]:
            if each is not None and each is not False:
                args.append(flag_of(name) if each is True else f"{flag_of(name)}={each}")
    return args


def job_named(job: Path | type) -> str | type:
    if job == "wordcount":
        from mrjob_lelb.jobs.wordcount import WordCount

        return WordCount
    if job == "sort":
        from mrjob_lelb.jobs.mergesort import MergeSort

        return MergeSort
    return job if isinstance(job, type) else os.fspath(job)


def _launch(
    job: Path | type,
    args: Sequence[str],
    inputs: Paths,
    options: Options | None,
    stdout: BinaryIO | None,
    counts: str | None = None,
) -> Result:
    from mrjob_lelb._api.launch import launch
    from mrjob_lelb._report.summary import summary

    paths = [os.fspath(path) for path in ([inputs] if isinstance(inputs, (str, os.PathLike)) else inputs)]
    if not paths:
        raise UsageError('no input was given; "-" is standard input')
    record = launch(
        job_named(job),
        args,
        paths,
        options or Options(),
        stdout or getattr(sys.stdout, "buffer", None),
        counts=counts,
    )
    return Result(record.report(), summary(record))
