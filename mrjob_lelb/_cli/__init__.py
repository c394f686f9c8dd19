"""The command line. Nothing else imports click."""

from __future__ import annotations

import atexit
import gc
import os
import sys

import click

from mrjob_lelb._api.console import exit_code
from mrjob_lelb._cli import running
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.registry import KINDS, load
from mrjob_lelb._core.spelling import suggestion


class _Commands(click.Group):
    """Makes each command when it is asked for, so that a run loads no other kind of job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys(["run", "apply", "explain", *KINDS, "sample", "plan"]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in KINDS:
            takes_code = load(KINDS[cmd_name]).ships_job
            return running.apply_command() if takes_code else running.kind_command(cmd_name)
        if cmd_name == "run":
            return running.run_command()
        if cmd_name == "sample":
            return running.sample_command()
        if cmd_name in ("plan", "explain"):
            from mrjob_lelb._cli import planning

            return planning.plan if cmd_name == "plan" else planning.explain
        if ctx.resilient_parsing:  # the shell is completing a word
            return None
        raise UsageError(f"no such command: {cmd_name}{suggestion(cmd_name, self.list_commands(ctx))}")


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="mrjob-lelb")
def commands() -> None:
    """Run Python over much data without one slow task: on this machine, on Hadoop or on Spark.

    Each command has its own --help, with examples.
    """


def main() -> None:
    # Imports and plans make many objects and hardly any cycles. Tasks turn the collector back on.
    gc.disable()
    succeeded: list[bool] = []
    # A user's code in this process may count on Python to close its files.
    if sys.argv[1:2] and sys.argv[1] in KINDS and "--in-process" not in sys.argv:
        atexit.register(_leave_at_once, succeeded)  # before any other handler, so that it runs last
    code = exit_code(_dispatch)
    succeeded.append(not code)
    gc.freeze()
    sys.exit(code)


def _leave_at_once(succeeded: list[bool]) -> None:
    """Taking the modules apart would be a tenth of a small run. The results have been flushed."""
    if any(succeeded):
        os._exit(0)


def _dispatch() -> None:
    if "_MRJOB_LELB_COMPLETE" in os.environ:  # click answers the shell, and exits
        commands.main(prog_name="mrjob-lelb")
    try:
        with commands.make_context("mrjob-lelb", sys.argv[1:]) as context:
            commands.invoke(context)
    except click.exceptions.Exit:
        pass
    except click.ClickException as error:
        raise UsageError(error.format_message()) from None
