"""`make bench`: every speed target beside its peer. Arguments name groups, also those that have no target."""

from __future__ import annotations

import os

from benchmarks import on_cluster, one_machine, tables, users_jobs
from benchmarks.apply import groups
from benchmarks.measuring import chosen
from benchmarks.user import handing_back, hot_keys


def terasort() -> None:
    if os.geteuid():
        print("\nThe sort beside TeraSort needs the test cluster, and so root.")
    else:
        on_cluster.terasort(300, "off", 0.90)


WITH_TARGETS = {
    "workloads": users_jobs.workloads,
    **handing_back.GROUPS,
    **hot_keys.GROUPS,
    **groups.GROUPS,
    "built-in": one_machine.targets,
    "tables": tables.targets,
    "reducers": users_jobs.reducers,
    "terasort": terasort,
}

if __name__ == "__main__":
    chosen({**one_machine.GROUPS, **WITH_TARGETS}, by_default=WITH_TARGETS)
