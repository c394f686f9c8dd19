"""The commands that run jobs."""

from __future__ import annotations

import logging
import sys
from dataclasses import fields
from typing import Any

import click

from mrjob_lelb._api.commands import as_args, job_named
from mrjob_lelb._api.console import watch
from mrjob_lelb._cli.flags import given, offering, quiet, stacked
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import FLAGS, RUNNERS
from mrjob_lelb._core.options import Options

_OF_SAMPLING = {
    "reducers",
    "tolerance",
    "combine",
    "maps",
    "nodes",
    "workers",
    "memory",
    "seed",
    "sample_bytes",
    "sample_on",
}
_AFTER_DASHES = "after dashes"


class _JobCommand(click.Command):
    """Leaves the options that it does not know to mrjob."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_AFTER_DASHES] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def _check_runner(context: click.Context, _: click.Parameter, runner: str) -> str:
    if runner not in RUNNERS:
        hint = "; to sort in falling order, use --reverse" if context.info_name == "sort" else ""
        raise UsageError(f"-r names the runner: {', '.join(RUNNERS)}{hint}")
    return runner


_of_mrjob = stacked(
    click.argument("rest", nargs=-1, type=click.UNPROCESSED, metavar="[INPUT]..."),
    click.option(
        "-r",
        "--runner",
        default="inline",
        is_flag=False,
        flag_value="",
        callback=_check_runner,
        metavar="|".join(RUNNERS),
        help="mrjob's runner. Its own options, such as --python-bin, work too.",
    ),
    click.option("-D", "--jobconf", multiple=True, metavar="KEY=VALUE", help="A Hadoop setting."),
    click.option("-c", "--conf-path", multiple=True, metavar="FILE", help="An mrjob.conf to read."),
    click.option("-v", "--verbose", is_flag=True, help="Show mrjob's and Hadoop's own log."),
    quiet,
)
_of_a_run = stacked(
    _of_mrjob,
    click.option("-o", "--output-dir", "output", metavar="DIR", help="Write parts here, and not to stdout."),
    offering(FLAGS),
)
_of_words = stacked(
    click.option("--lower", is_flag=True, help="Lowercase the text first."),
    click.option(
        "--pattern", metavar="REGEX", help="Words are the matches of this Python regular expression."
    ),
)
_of_sort = stacked(
    click.option("-t", "--separator", metavar="SEP", help="Default: a tab, or a comma under --csv."),
    click.option(
        "-k", "--key", multiple=True, metavar="FIELD[:n][r]", help="A number from 1, or a column's name."
    ),
    click.option("-n", "--numeric", is_flag=True, help="Keys without modifiers are numbers."),
    click.option("--reverse", is_flag=True, help="Reverse keys without modifiers."),
    click.option("--header", is_flag=True, help="Each file starts with a header, which is printed once."),
    click.option("--csv", is_flag=True, help="Commas separate fields, and quotes are honoured."),
    click.option("--skip", type=int, metavar="N", help="Leave out the first N lines of each file."),
    click.option("--decimal-mark", metavar=".|,", help="Read numbers as people write them, with this mark."),
)


@click.command(cls=_JobCommand)
@_of_words
@click.option("--top", type=int, metavar="K", help="The K most frequent words, by falling count.")
@_of_a_run
def wordcount(**values: Any) -> None:
    """Count words, and print each with its count."""
    _start("wordcount", **values)


@click.command(cls=_JobCommand)
@_of_sort
@_of_a_run
def sort(**values: Any) -> None:
    """Sort lines. With no keys, as LC_ALL=C sort does."""
    _start("sort", **values)


@click.command(cls=_JobCommand)
@click.argument("job", metavar="JOB.py")
@_of_a_run
def run(job: str, **values: Any) -> None:
    """Run an mrjob job, unchanged. Its own options follow --."""
    _start(job, **values)


@click.command(cls=_JobCommand)
@click.argument("job", metavar="wordcount|sort|JOB.py")
@click.option("-o", "counts", required=True, metavar="COUNTS", help="The file to write.")
@_of_words
@_of_sort
@_of_mrjob
@offering(flag for flag in FLAGS if flag.name in _OF_SAMPLING)
def sample(job: str, **values: Any) -> None:
    """Count a job's keys by node in a sample, for `plan`."""
    _start(job, **values)


def _start(
    job: str, rest: tuple[str, ...], quiet: bool, verbose: bool, counts: str | None = None, **values: Any
) -> None:
    from mrjob_lelb._api.launch import launch
    from mrjob_lelb._engine.kernel import import_arrow_alone

    ours = {field.name: values.pop(field.name) for field in fields(Options) if field.name in values}
    options = Options(**given(ours))
    after_dashes = click.get_current_context().meta[_AFTER_DASHES]
    built_in = job in ("wordcount", "sort")
    if built_in:
        import_arrow_alone()
    if verbose:
        logging.basicConfig(level=logging.INFO, format="%(message)s")
    args = [*as_args(**values), *rest, *([] if built_in and not counts else after_dashes)]
    inputs = after_dashes if built_in and not counts else []
    stdout = sys.stdout.buffer
    watch(lambda progress: launch(job_named(job), args, inputs, options, stdout, progress, counts), quiet)
