"""The command line. Nothing else imports click."""

from __future__ import annotations

import gc
import sys

import click

from mrjob_lelb._api.console import exit_code
from mrjob_lelb._cli import planning, running
from mrjob_lelb._core.errors import UsageError


@click.group(
    commands=[running.wordcount, running.sort, running.run, running.sample, planning.plan, planning.explain],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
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
