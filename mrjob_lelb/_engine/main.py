"""A task's entry point, and which kernel serves a spec."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any, BinaryIO

from mrjob_lelb._engine.kernel import Kernel, import_arrow_alone
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.task import Task


def make_kernel(spec: Spec, job_class: Any = None) -> Kernel:
    kernel: Kernel
    if spec.user_job:
        from mrjob_lelb._kinds.user.loading import load_script

        job_class = job_class or getattr(load_script(spec.user_job.script), spec.user_job.class_name)
        from mrjob_lelb._kinds.user.kernel import UserKernel

        kernel = UserKernel(spec, spec.user_job, job_class)
    elif spec.plan.key["job"] == "sort":
        from mrjob_lelb._kinds.sort.kernel import SortKernel

        kernel = SortKernel(spec)
    else:
        from mrjob_lelb._kinds.wordcount.kernel import WordKernel

        kernel = WordKernel(spec)
    if spec.sample:
        from mrjob_lelb._engine.sampling import SamplingKernel

        return SamplingKernel(spec, spec.sample, kernel)
    return kernel


def run_task(spec: Spec, phase: str, stdin: BinaryIO, job_class: Any = None) -> None:
    task = Task(spec, partial(make_kernel, job_class=job_class), stdin)
    if phase == "mapper":
        task.map()
    else:
        task.reduce()


def main() -> None:
    """Arguments: the spec's file, and `mapper` or `reducer`."""
    with open(sys.argv[1], "rb") as stream:
        spec = Spec.loads(stream.read())
    if not spec.user_job:
        import_arrow_alone()
    run_task(spec, sys.argv[2], open(0, "rb", buffering=1 << 20))  # noqa: SIM115
