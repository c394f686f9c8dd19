"""LELBJob: the base class that puts a job's own command line and `make_runner()` on the planned path."""

from __future__ import annotations

import argparse
import os
import re
import sys
import warnings
from typing import TYPE_CHECKING, Any, Sequence

from mrjob_lelb._mrjob.compat import import_mrjob

import_mrjob()

from mrjob.job import MRJob  # noqa: E402

from mrjob_lelb._core.flags import FLAGS, RUNNERS, flag_of  # noqa: E402

if TYPE_CHECKING:
    from mrjob_lelb._driver.workloads import Workload


class LELBJob(MRJob):  # type: ignore[misc]
    """Use it in place of `MRJob`. The job gains mrjob-lelb's options, and keeps its own."""

    #: "per_key" or "per_value": how many rows the last reducer emits. It lets `--limit` be pushed down.
    REDUCER_ROWS: str | None = None

    def load_args(self, args: Sequence[str]) -> None:
        group = self.arg_parser.add_argument_group("mrjob-lelb")
        for flag in FLAGS:
            how: dict[str, Any] = (
                {"type": flag.parse, "metavar": flag.name.upper()} if flag.parse else {"action": "store_true"}
            )
            how.update(dest=f"lelb_{flag.name}", default=None, help=flag.help)
            try:
                group.add_argument(flag_of(flag.name), flag_of(f"lelb_{flag.name}"), **how)
            except argparse.ArgumentError:  # the job has an option of that name
                group.add_argument(flag_of(f"lelb_{flag.name}"), **how)
        super().load_args(args)

    def make_runner(self) -> Any:
        if not self._runs_planned():
            return super().make_runner()
        from mrjob_lelb._api.launch import runner_for

        return runner_for(self)

    def run_job(self) -> None:
        if not self._runs_planned():
            super().run_job()
            return
        from mrjob_lelb._api.console import exit_code, watch
        from mrjob_lelb._api.launch import launch_instance

        if self.options.verbose:
            self.set_up_logging(verbose=True)
        code = exit_code(
            lambda: watch(lambda progress: launch_instance(self, progress), self.options.quiet),
            os.path.basename(sys.argv[0]),
        )
        if code:
            sys.exit(code)

    def _workload(self) -> Workload:
        from mrjob_lelb._driver.workloads import UsersJob

        return UsersJob(self)

    def _redefines(self, job: type) -> bool:
        """Whether a subclass of one of our jobs changes what it does, so that no kernel may stand in."""
        subclasses = type(self).__mro__[: type(self).__mro__.index(job)]
        names = (name.lower() for subclass in subclasses for name in vars(subclass))
        return any(re.search("steps|map|combine|reduce|protocol|sort_values", name) for name in names)

    def _runs_planned(self) -> bool:
        if self.options.runner in (None, *RUNNERS):
            return True
        warnings.warn(f"-r {self.options.runner} runs as stock mrjob does, with no plan", stacklevel=1)
        return False
