"""Instances of a user's job: making them quickly, and taking over where they would read standard input."""

from __future__ import annotations

import argparse
from typing import Any, Callable, Sequence

from mrjob_lelb._mrjob.compat import import_mrjob

import_mrjob()

import mrjob.job  # noqa: E402
from mrjob.options import _add_runner_args  # noqa: E402

_PHASES = ("run_mapper", "run_combiner", "run_reducer")
_TASK_METHODS = (
    *_PHASES,
    *("map_pairs", "combine_pairs", "reduce_pairs"),
    *("_combine_or_reduce_pairs", "_read_input", "_wrap_protocols", "stdin", "stdout"),
)


def overridden_task_methods(job: Any) -> list[str]:
    """Those of mrjob's methods that our tasks stand in for, and so would not call."""
    return [name for name in _TASK_METHODS if getattr(type(job), name) is not getattr(mrjob.job.MRJob, name)]


def execute_with(job: Any, work: Callable[[], Any]) -> list[Any]:
    """Call `job.execute()` with `work` in place of its phase. The list has the result, if there is one."""
    results: list[Any] = []

    def phase(step_num: int = 0) -> None:
        for name in _PHASES:
            del vars(job)[name]
        results.append(work())

    vars(job).update(dict.fromkeys(_PHASES, phase))
    job.execute()
    return results


def defines_flag(job: Any, flag: str) -> bool:
    action = job.arg_parser._option_string_actions.get(flag)
    return action is not None and not action.dest.startswith("lelb_")


def arguments_of(job: Any) -> list[str]:
    """The command line that it was made from."""
    return list(job._cl_args)


def without_our_flags(job: Any, args: Sequence[str]) -> list[str]:
    """An LELBJob's command line as a plain MRJob would take it. A flag may be abbreviated."""
    actions, rest = job.arg_parser._option_string_actions, iter(args)
    kept: list[str] = []
    for arg in rest:
        if arg == "--":
            return [*kept, arg, *rest]
        flag = arg.partition("=")[0]
        longer = (actions[name] for name in actions if flag.startswith("--") and name.startswith(flag))
        action = actions.get(flag) or next(longer, None)
        if not action or not action.dest.startswith("lelb_"):
            kept.append(arg)
        elif action.nargs != 0 and flag == arg:
            next(rest, None)
    return kept


class _QuickParsers:
    """Most of the time that it takes to make an instance goes into declaring the runners' 200 options.

    A task declares them once, and the instances in its children share those declarations.
    """

    def __init__(self) -> None:
        self._actions: list[argparse.Action] = []
        self._is_warm = False

    def prepare(self, for_many: bool) -> None:
        if not self._actions:
            parser = argparse.ArgumentParser(add_help=False)
            _add_runner_args(parser)
            self._actions = parser._actions
        if for_many and not self._is_warm:  # argparse compiles patterns and looks for translations at first
            self._is_warm = True
            mrjob.job.MRJob(["--step-num=0", "--mapper"])

    def use(self) -> None:
        """Only in a child, since it changes mrjob for good."""
        mrjob.job._add_runner_args = self._add_to

    def _add_to(self, parser: argparse.ArgumentParser) -> None:
        for action in self._actions:
            parser._add_action(action)


quick_parsers = _QuickParsers()
