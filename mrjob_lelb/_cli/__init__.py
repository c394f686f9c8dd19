"""The command line. Nothing else imports click."""

from __future__ import annotations

import gc
import sys

import click

from mrjob_lelb._api.console import exit_code
from mrjob_lelb._cli import running
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.registry import KINDS


class _Commands(click.Group):
    """Makes each command when it is asked for, so that a run loads no other kind of job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*KINDS, "run", "sample", "plan", "explain"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in KINDS:
            return running.kind_command(cmd_name)
        if cmd_name == "run":
            return running.run_command()
        if cmd_name == "sample":
            return running.sample_command()
        from mrjob_lelb._cli import planning

        return {"plan": planning.plan, "explain": planning.explain}.get(cmd_name)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="mrjob-lelb")
def commands() -> None:
    """Balanced, locality-aware Hadoop Streaming jobs on mrjob."""


def main() -> None:
    # Imports and plans make many objects and hardly any cycles. Tasks turn the collector back on.
    gc.disable()
    code = exit_code(_dispatch)
    gc.freeze()
    sys.exit(code)


def _dispatch() -> None:
    try:
        with commands.make_context("mrjob-lelb", sys.argv[1:]) as context:
            commands.invoke(context)
    except click.exceptions.Exit:
        pass
    except click.ClickException as error:
        raise UsageError(error.format_message()) from None
