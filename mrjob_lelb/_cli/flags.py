"""Declared flags as click's options."""

from __future__ import annotations

from functools import partial
from typing import Any, Iterable

import click

from mrjob_lelb._core.flags import Flag

QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="No progress and no summary.")


def offered(flags: Iterable[Flag], alias: str = "") -> list[click.Parameter]:
    """With `alias`, each flag can also be given with that before its name, which `--help` does not list."""
    options: list[click.Parameter] = []
    for flag in flags:
        how: dict[str, Any] = {"is_flag": True}
        if flag.parse:
            how = {"type": flag.parse, "metavar": flag.metavar, "multiple": flag.repeats}
            how["shell_complete"] = partial(_complete_value, flag)
        options.append(click.Option([*flag.spellings, flag.name], help=flag.help, **how))
        if alias:
            options.append(click.Option([f"--{alias}-{flag.long[2:]}"], hidden=True, **how))
    return options


def take(values: dict[str, Any], flags: Iterable[Flag], alias: str = "") -> dict[str, Any]:
    """Remove these flags from click's values, and return those that were given."""
    taken = {flag.name: values.pop(f"{alias}_{flag.name}" if alias else flag.name, None) for flag in flags}
    return {name: value for name, value in taken.items() if value not in (None, ()) and value is not False}


def complete_file(context: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    return click.Path().shell_complete(context, param, typed)


def _complete_value(flag: Flag, context: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    if flag.choices:
        return [value for value in flag.choices if value.startswith(typed)]
    return complete_file(context, param, typed) if flag.names_a_file else []
