"""The options that several commands share."""

from __future__ import annotations

from typing import Any, Callable, Iterable, TypeVar

import click

from mrjob_lelb._core.flags import Flag, flag_of

F = TypeVar("F", bound=Callable[..., Any])


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def offering(flags: Iterable[Flag]) -> Callable[[F], F]:
    return stacked(
        *(
            click.option(flag_of(flag.name), type=flag.parse, metavar=flag.metavar, help=flag.help)
            if flag.parse
            else click.option(flag_of(flag.name), is_flag=True, help=flag.help)
            for flag in flags
        )
    )


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


quiet = click.option("-q", "--quiet", is_flag=True, help="No progress and no summary.")
