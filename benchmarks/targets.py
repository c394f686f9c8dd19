"""`make bench`: every speed target beside its peer. Arguments name groups, also those that have no target."""

from __future__ import annotations

import os

from benchmarks.apply import groups
from benchmarks.backends import on_cluster
from benchmarks.measuring import chosen
from benchmarks.tables import group_and_join
from benchmarks.text import one_machine
from benchmarks.user import handing_back, hot_keys, resuming, users_jobs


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
    "resuming": resuming.on_one_machine,
    "built-in": one_machine.targets,
    "tables": group_and_join.targets,
    "reducers": users_jobs.reducers,
    "terasort": terasort,
}

if __name__ == "__main__":
    chosen({**one_machine.GROUPS, **WITH_TARGETS}, by_default=WITH_TARGETS)
