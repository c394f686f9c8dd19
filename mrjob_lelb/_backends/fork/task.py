"""A task's process on one machine. A map's input is its split's number, and a reducer's its lines."""

from __future__ import annotations

from typing import Any

from mrjob_lelb._backends.failures import leaving_word
from mrjob_lelb._backends.process import attempt_and_output, take_over
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.task import run_map, run_reduce


def serve(spec: Spec, phase: str, job_class: Any = None) -> None:
    attempt, output = attempt_and_output()
    with open(0, "rb") as stdin:
        context = TaskContext(attempt, output, ".", take_over(spec), stdin, job_class=job_class)
        with leaving_word(spec.job_dir, context):
            if phase == "mapper":
                run_map(spec, int(stdin.read()), context)
            else:
                run_reduce(spec, context)
