"""The options that a user's job declares, which are the job's even where we have one of the same name."""

from __future__ import annotations

import os
from typing import Sequence

_DECLARING = ("add_passthru_arg", "add_file_arg", "add_argument")


def own_flags(args: Sequence[str]) -> set[str]:
    """For the command line of `run` or `sample`. A flag that also follows `--` is ours before it.

    The job's file is only read, since its arguments must be known before it is run.
    """
    end = args.index("--") if "--" in args else len(args)
    given = _flags_in(args[:end])
    files = [path for arg in args[:end] for path in (arg, arg.rpartition(":")[0]) if os.path.isfile(path)]
    scripts = [path for path in files if path.endswith(".py")] or [
        path for path in files[:1] if path in args[0]
    ]
    if not given or not scripts:
        return set()
    return (given & _declared_in(scripts[0])) - _flags_in(args[end + 1 :])


def _flags_in(args: Sequence[str]) -> set[str]:
    """Of our short ones, only -t can be a job's: mrjob has the others."""
    return {
        "-t" if arg.startswith("-t") else arg.partition("=")[0]
        for arg in args
        if arg.startswith(("--", "-t"))
    }


def _declared_in(script: str) -> set[str]:
    import ast

    try:
        with open(script, "rb") as stream:
            tree = ast.parse(stream.read())
    except (OSError, SyntaxError, ValueError):  # loading the job reports it
        return set()
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    return {
        str(argument.value)
        for node in (node for each in classes for node in ast.walk(each))
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in _DECLARING
        for argument in node.args
        if isinstance(argument, ast.Constant)
    }
