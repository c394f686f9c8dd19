"""The commands as functions. docs/reference/python.md is their manual."""

from __future__ import annotations

import inspect
import os
from typing import TYPE_CHECKING, Any, BinaryIO, Callable, Mapping, Protocol, Sequence, TypeVar, Union

from mrjob_lelb._api.result import Result
from mrjob_lelb._core.flags import flags_of
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.registry import KINDS, load
from mrjob_lelb._io.stdout import standard_output

if TYPE_CHECKING:
    from mrjob_lelb._core.plan import Plan

Path = Union[str, "os.PathLike[str]"]
Input = Union[Path, Result, "Frame"]
Inputs = Union[Input, Sequence[Input]]
F = TypeVar("F", bound=Callable[..., Any])


class Frame(Protocol):
    """An Arrow table, a data frame, or anything else that gives a stream of Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def _with_options_of_its_kind(function: F) -> F:
    """Spell out `**settings` in the function's signature, for `help()` and editors."""
    kind = load(KINDS[function.__name__])
    signature = inspect.signature(function)
    *named, _ = signature.parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [inspect.Parameter(flag.name, keyword, default=getattr(kind, flag.name)) for flag in flags_of(kind)]
    function.__signature__ = signature.replace(parameters=[*named, *own])  # type: ignore[attr-defined]
    return function


@_with_options_of_its_kind
def wordcount(
    inputs: Inputs, *, options: Options | None = None, stdout: BinaryIO | None = None, **settings: Any
) -> Result:
    """Count words. Without `options.output`, the results go to `stdout`, by default the process's own."""
    return run_kind("wordcount", inputs, settings, options, stdout)


@_with_options_of_its_kind
def sort(
    inputs: Inputs, *, options: Options | None = None, stdout: BinaryIO | None = None, **settings: Any
) -> Result:
    """Sort lines. Each of `keys` is written as for `-k`."""
    return run_kind("sort", inputs, settings, options, stdout)


@_with_options_of_its_kind
def group(
    inputs: Inputs, *, options: Options | None = None, stdout: BinaryIO | None = None, **settings: Any
) -> Result:
    """Aggregate a table by `keys`. Each of `aggregates` is written as for `-a`, such as "mean:delay"."""
    return run_kind("group", inputs, settings, options, stdout)


@_with_options_of_its_kind
def join(
    left: Input,
    right: Input,
    *,
    options: Options | None = None,
    stdout: BinaryIO | None = None,
    **settings: Any,
) -> Result:
    """Join two tables. Each of `keys` is written as for `-k`, such as "customer=id"."""
    return run_kind("join", [left, right], settings, options, stdout)


@_with_options_of_its_kind
def apply(
    function: Callable[[Any], Any] | str,
    inputs: Inputs,
    *,
    schema: Any = None,
    options: Options | None = None,
    stdout: BinaryIO | None = None,
    **settings: Any,
) -> Result:
    """Call `function`, or "FILE.py:FUNCTION", with a frame of each group's rows.

    It returns a frame, a list of dicts or None. `schema` is the result's, as a `pyarrow.Schema`.
    """
    from mrjob_lelb._api.functions import job_for

    with job_for(function, schema, options or Options()) as job:
        return run_kind("apply", inputs, settings, options, stdout, job)


def run(
    job: Path | type,
    inputs: Inputs,
    *,
    args: Sequence[str] = (),
    options: Options | None = None,
    stdout: BinaryIO | None = None,
    csv: bool = False,
    header: bool = False,
    separator: str | None = None,
    skip: int | None = None,
    columns: Sequence[str] | None = None,
) -> Result:
    """Run an mrjob job, given as its file or its class. `args` are the job's own options.

    With any of the last five, the mapper gets each row of a table as a dict.
    """
    table = {"csv": csv, "header": header, "separator": separator, "skip": skip, "columns": columns}
    given = {name: value for name, value in table.items() if value is not None and value is not False}
    return _launch(job, inputs, options, stdout, args=args, table=given)


def sample(
    job: Path | type,
    inputs: Inputs,
    counts: Path,
    *,
    args: Sequence[str] = (),
    options: Options | None = None,
) -> Result:
    """Write the counts of a command, such as "sort", or of a job. `args` are that job's own options."""
    return _launch(job, inputs, options, None, args=args, counts=os.fspath(counts))


def plan(counts: Path, output: Path, *, options: Options | None = None) -> None:
    """Make a partition file from counts."""
    planned(os.fspath(counts), os.fspath(output), options or Options())


def explain(path: Path | Result, *, form: str = "text") -> str:
    """Explain a partition file, a report or a result. `form` is "text", "json", "trace" or "html"."""
    from mrjob_lelb._report import explain as explaining

    if isinstance(path, Result):
        return explaining.explain_report(path.report["job"], dict(path.report), form)
    return explaining.explain(os.fspath(path), form)


def planned(counts: str, output: str, options: Options) -> Plan:
    from mrjob_lelb._driver.planning import plan_counts_file

    return plan_counts_file(counts, output, options)


def run_kind(
    name: str,
    inputs: Inputs,
    settings: Mapping[str, Any],
    options: Options | None,
    stdout: BinaryIO | None,
    job: type | None = None,
) -> Result:
    flags = {flag.name: flag for flag in flags_of(load(KINDS[name]))}
    given = {}
    for keyword, value in settings.items():
        if keyword not in flags:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        if value is None or value is False:
            continue
        if flags[keyword].repeats:
            value = [str(each) for each in ([value] if isinstance(value, (str, int)) else value)]
        given[keyword] = value
    return _launch(job or name, inputs, options, stdout, settings=given)


def _launch(
    job: Path | type, inputs: Inputs, options: Options | None, stdout: BinaryIO | None, **more: Any
) -> Result:
    from mrjob_lelb._api.inputs import as_paths
    from mrjob_lelb._api.launch import Request, launch
    from mrjob_lelb._report.summary import summary

    named = job if isinstance(job, type) else os.fspath(job)
    with as_paths(inputs, as_tables=_reads_tables(named)) as paths:
        record = launch(Request(named, paths, options or Options(), stdout or standard_output(), **more))
    return Result(record.report(), summary(record), _output=record.result)


def _reads_tables(job: str | type) -> bool:
    from mrjob_lelb._tables.options import TableKind

    kind = load(KINDS[job]) if job in KINDS else getattr(job, "_KIND", object)
    return issubclass(kind, TableKind)
