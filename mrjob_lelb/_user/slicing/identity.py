"""Hadoop's variables that tell one instance of a job from another."""

from __future__ import annotations

import os
import re

from mrjob_lelb._engine.kernel import Kernel

_IDS = ("mapreduce_task_id", "mapred_tip_id", "mapreduce_task_attempt_id", "mapred_task_id")
# As Hadoop spells it, and as mrjob does on one machine, where the step's four digits come first.
_NUMBER_IN_ID = re.compile(r"_(?:([mr])_\d+|(?:mapper|reducer)_(\d{4})\d+)(?=(_\d+)?$)")


def identity_variables(kernel: Kernel, phase: str, number: int) -> dict[str, str]:
    """One task runs an instance for each file, and a slice of a reducer runs in a map. Neither shows."""

    number += kernel.spec.keeping.first_instance if kernel.spec.keeping else 0

    def renumbered(found: re.Match[str]) -> str:
        return f"_{phase[0]}_{number:06d}" if found[1] else f"_{phase}_{found[2]}{number}"

    inherited = {name: kernel.context.environment.get(name) or os.environ.get(name) for name in _IDS}
    reducers = 0 if kernel.spec.map_only and phase == "mapper" else len(kernel.spec.plan.reducers)
    return {
        **{name: _NUMBER_IN_ID.sub(renumbered, value) for name, value in inherited.items() if value},
        **dict.fromkeys(("mapreduce_task_partition", "mapred_task_partition"), str(number)),
        **dict.fromkeys(("mapreduce_task_ismap", "mapred_task_is_map"), str(phase == "mapper").lower()),
        **dict.fromkeys(("mapreduce_job_reduces", "mapred_reduce_tasks"), str(reducers)),
    }
