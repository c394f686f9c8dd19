"""The commands that work on counts, plans and reports."""

from __future__ import annotations

import sys
from typing import Any

import click

from mrjob_lelb._api import commands
from mrjob_lelb._cli.flags import QUIET, complete_file, offered, take
from mrjob_lelb._cli.help import SectionedCommand
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import SHARED_FLAGS, Options
from mrjob_lelb._core.whole_files import write_whole
from mrjob_lelb._driver.output.side_files import check_side_file
from mrjob_lelb._io.stdout import standard_output, write_all

_OF_PLANNING = [flag for flag in SHARED_FLAGS if "plan" in flag.also_for]


@click.command(
    cls=SectionedCommand,
    params=[*offered(_OF_PLANNING), QUIET],
    examples=["plan counts.tsv -o plan.json --reducers 12"],
)
@click.argument("counts", shell_complete=complete_file)
@click.option("-o", "output", required=True, metavar="PLAN", help="The partition file to write.")
def plan(counts: str, output: str, quiet: bool, **values: Any) -> None:
    """Make a partition file from counts."""
    made = commands.planned(counts, output, Options(**take(values, _OF_PLANNING)))
    if not quiet:
        from mrjob_lelb._report.explain import describe_plan

        print(describe_plan(made).rstrip("\n"), file=sys.stderr)


@click.command(cls=SectionedCommand, examples=["explain report.json", "explain plan.json --html plan.html"])
@click.argument("path", metavar="PLAN|REPORT", shell_complete=complete_file)
@click.option("--json", is_flag=True, help="Print the figures as JSON.")
@click.option("--html", metavar="FILE", help="Write one self-contained page.")
@click.option("--trace", is_flag=True, help="List LELB's picks, with their scores and tests.")
def explain(path: str, json: bool, html: str | None, trace: bool) -> None:
    """Show what a plan does, or what a run measured."""
    forms = [form for form, asked in (("json", json), ("html", html), ("trace", trace)) if asked]
    if len(forms) > 1:
        raise UsageError("give one of --json, --html and --trace")
    text = commands.explain(path, form=forms[0] if forms else "text").rstrip("\n") + "\n"
    if html:
        check_side_file(html, [path])
        write_whole(html, text.encode(errors="backslashreplace"))
    else:
        write_all(standard_output(), [text.encode(errors="backslashreplace")])
