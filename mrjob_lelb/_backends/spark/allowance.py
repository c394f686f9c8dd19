"""How many executors the application starts with, and how many task slots it may come to have."""

from __future__ import annotations

import contextlib
from typing import Any

from py4j.protocol import Py4JError

_DYNAMIC = "spark.dynamicAllocation"
_UNBOUNDED = 2**31 - 1
_FIRST_EXECUTORS = 2


def ask_for_first_executors(conf: Any) -> None:
    """A plan needs one node at least, and dynamic allocation would start none before there are tasks."""
    if _is_dynamic(conf):
        asked = int(conf.get(f"{_DYNAMIC}.initialExecutors", str(_FIRST_EXECUTORS)))
        conf.set(f"{_DYNAMIC}.initialExecutors", str(min(max(asked, 1), _most_executors(conf))))


def expected_slots(context: Any) -> int:
    """Those that a standalone master would give at once, if it had no other application. Elsewhere 0."""
    if _is_dynamic(context.getConf()) or not _is_standalone(context):
        return 0
    return _standalone_slots(context) or _UNBOUNDED


def most_slots(context: Any, slots_of_one: int) -> int:
    conf, of_master = context.getConf(), _standalone_slots(context)
    if _is_standalone(context) and not _is_dynamic(conf):
        return of_master
    return min(_most_executors(conf) * slots_of_one, of_master or _UNBOUNDED)


def _is_standalone(context: Any) -> bool:
    return bool(context.master.startswith("spark://"))


def _is_dynamic(conf: Any) -> bool:
    is_local = conf.get("spark.master").partition("[")[0] == "local"
    return conf.get(f"{_DYNAMIC}.enabled", "").lower() == "true" and not is_local


def _most_executors(conf: Any) -> int:
    if _is_dynamic(conf):
        return int(conf.get(f"{_DYNAMIC}.maxExecutors", str(_UNBOUNDED)))
    return int(conf.get("spark.executor.instances", "1"))


def _standalone_slots(context: Any) -> int:
    """By the cores of the master's workers, and the application's limit. 0 if no master tells."""
    if not _is_standalone(context):
        return 0
    conf, jvm = context.getConf(), context._jvm
    spark = jvm.org.apache.spark
    question = _scala_object(spark.deploy, "DeployMessages$RequestMasterState")
    cores = 0
    for address in context.master[len("spark://") :].split(","):  # a master that stands by has no workers
        with contextlib.suppress(Py4JError):
            located = spark.rpc.RpcAddress.fromSparkURL(f"spark://{address}")
            master = context._jsc.sc().schedulerBackend().rpcEnv().setupEndpointRef(located, "Master")
            state = master.askSync(question, _scala_object(jvm.scala.reflect, "ClassTag").AnyRef())
            cores += sum(worker.cores() for worker in state.workers())
    cores = min(cores, int(conf.get("spark.cores.max", str(_UNBOUNDED))))
    return cores // int(conf.get("spark.task.cpus", "1"))


def _scala_object(package: Any, name: str) -> Any:
    return getattr(package, f"{name}$").__getattr__("MODULE$")
