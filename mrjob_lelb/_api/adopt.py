"""LELBJob: the base class that puts a job's own command line and `make_runner()` on the planned path."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from typing import Any, Sequence

from mrjob_lelb._mrjob.compat import import_mrjob

import_mrjob()

from mrjob.job import MRJob  # noqa: E402

from mrjob_lelb._core.options import SHARED_FLAGS  # noqa: E402
from mrjob_lelb._core.registry import BACKENDS, load  # noqa: E402
from mrjob_lelb._user.loading.starting import notice_driving  # noqa: E402
from mrjob_lelb._user.tables.reading import TABLE_FLAGS  # noqa: E402


class LELBJob(MRJob):  # type: ignore[misc]
    """Use it in place of `MRJob`. The job gains mrjob-lelb's options, and keeps its own."""

    #: "per_key" or "per_value": how many rows the last reducer emits. It lets `--limit` be pushed down.
    REDUCER_ROWS: str | None = None
    #: True for a sketch, whose result may depend on how often the combiner runs.
    COMBINER_APPROXIMATE = False
    _TABLE_FLAGS: Sequence[Any] = TABLE_FLAGS

    def load_args(self, args: Sequence[str]) -> None:
        group = self.arg_parser.add_argument_group("mrjob-lelb")
        for flag in [*SHARED_FLAGS, *self._TABLE_FLAGS]:
            how: dict[str, Any] = (
                {"type": flag.parse, "metavar": flag.name.upper()} if flag.parse else {"action": "store_true"}
            )
            how.update({"action": "append"} if flag.repeats else {})
            how.update(dest=f"lelb_{flag.name}", default=None, help=flag.help)
            try:
                group.add_argument(*flag.spellings, f"--lelb-{flag.long[2:]}", **how)
            except argparse.ArgumentError:  # the job has an option of that name
                group.add_argument(f"--lelb-{flag.long[2:]}", **how)
        super().load_args(args)

    def make_runner(self) -> Any:
        notice_driving(type(self))
        if not self._runs_planned():
            return super().make_runner()
        from mrjob_lelb._api.launch import runner_for

        return runner_for(self)

    def run_job(self) -> None:
        notice_driving(type(self))
        if not self._runs_planned():
            super().run_job()
            return
        from mrjob_lelb._api.console import exit_code, watch
        from mrjob_lelb._api.launch import launch_script

        if self.options.verbose:
            self.set_up_logging(verbose=True)
        code = exit_code(
            lambda: watch(lambda caller: launch_script(self, caller), self.options.quiet),
            os.path.basename(sys.argv[0]),
        )
        if code:
            sys.exit(code)

    def _runs_planned(self) -> bool:
        runner = self.options.runner or "inline"
        obstacle = load(BACKENDS[runner]).obstacle(self) if runner in BACKENDS else None
        if runner in BACKENDS and not obstacle:
            return True
        why = f": {obstacle}" if obstacle else ""
        warnings.warn(f"-r {runner} runs as stock mrjob does, with no plan{why}", stacklevel=1)
        return False
