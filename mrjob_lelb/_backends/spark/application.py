"""The one Spark application of a run. `spark-submit` starts it, and it does what the driver asks."""

from __future__ import annotations

import json
import re
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Sequence

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext

from mrjob_lelb._backends.spark import allowance
from mrjob_lelb._backends.spark.rdds import step_rdd
from mrjob_lelb._backends.spark.task import Orders

# The user's jobconf and spark-defaults.conf override these.
_DEFAULTS = {
    # A plan is made for the executors that are there, so wait for all that were asked for.
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    # The plan gives each host an even share, so a task's own host will soon have room for it.
    "spark.locality.wait": "10s",
    # Records are blocks of up to 1 MB, and Java's serializer would hold on to 100 for each reducer.
    "spark.serializer.objectStreamReset": "1",
}
_REQUIRED = {
    "spark.shuffle.reduceLocality.enabled": "false",  # the plan names each reducer's host
    "spark.python.profile": "false",
}
_POLL_SECONDS = 0.5
_SETTLE_SECONDS = 15


class Application:
    """Every public method is a request. None takes long but `start`, so the driver stays in charge."""

    def __init__(self, bundle: str) -> None:
        self._bundle = bundle
        self._context: Any = None
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[list[str]]

    def start(self, name: str, jar: str) -> str:
        """Ask for executors. Return the address of this JVM's file server, which outlives `stop`."""
        SparkContext._ensure_initialized()
        conf = SparkConf()
        if conf.get("spark.app.name", "").startswith("mrjob_lelb_on_spark"):  # the default: our file's name
            conf.setAppName(name)
        for setting, value in _DEFAULTS.items():
            conf.setIfMissing(setting, value)
        allowance.ask_for_first_executors(conf)
        context = self._context = SparkContext(conf=conf.setAll(list(_REQUIRED.items())))
        # Added here, since --jars and --py-files would replace the user's own lists.
        context.addPyFile(self._bundle)
        context._jsc.addJar(jar)
        java = context._jvm.java
        java.lang.Thread.currentThread().getContextClassLoader().addURL(java.io.File(jar).toURI().toURL())
        return str(context._jvm.lelb.OnSpark.serve(context._jsc.hadoopConfiguration()))

    def stop(self) -> None:
        """Give the executors back."""
        if self._context:
            self._context.stop()
            self._context = None

    def executors(self) -> list[tuple[str, int]]:
        """Each one's host, and how many tasks it runs at once."""
        spark = self._context._jsc.sc()
        if spark.isStopped():
            raise RuntimeError("Spark has stopped the application; is its master running?")
        listed = spark.statusStore().executorList(True)
        found = [listed.apply(number) for number in range(listed.size())]
        # The port is missing until the executor has registered its storage.
        return [(re.sub(r":\d+$", "", each.hostPort()), each.maxTasks()) for each in found if each.maxTasks()]

    def expected_slots(self) -> int:
        return allowance.expected_slots(self._context)

    def most_slots(self, slots_of_one: int) -> int:
        return allowance.most_slots(self._context, slots_of_one)

    def begin(
        self, title: str, orders: Sequence[Any], map_hosts: Sequence[str], reduce_hosts: Sequence[str]
    ) -> None:
        """Start a step's job. Each task prefers its host, if that still has an executor."""
        alive = {host for host, _ in self.executors()}
        maps, reducers = ([[host] * (host in alive) for host in some] for some in (map_hosts, reduce_hosts))
        rdd = step_rdd(self._context, Orders(*orders), maps, reducers)
        self._job = self._thread.submit(self._collected, title, rdd)

    def poll(self) -> dict[str, Any]:
        """The winning attempts once the job is done, and until then its progress."""
        if wait([self._job], _POLL_SECONDS).done:
            return {"attempts": self._job.result()}
        tracker = self._context.statusTracker()
        stages = filter(None, map(tracker.getStageInfo, sorted(tracker.getActiveStageIds())))
        return {
            "progress": ", ".join(f"{stage.numCompletedTasks}/{stage.numTasks} tasks" for stage in stages)
        }

    def settle(self) -> None:
        """End the job, and wait for the attempts that lost or were cancelled: they may still be writing."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        scheduler = self._context._jsc.sc().taskScheduler()
        while scheduler and time.monotonic() < deadline:
            if not self._job.done():
                self._context.cancelAllJobs()
            elif not any(map(int, scheduler.runningTasksByExecutors().values().mkString(" ").split())):
                return
            time.sleep(0.1)

    def _collected(self, title: str, rdd: Any) -> list[str]:
        self._context.setJobDescription(title)
        return [attempt for result in rdd.collect() for attempt in bytes(result).decode().split()]


def serve(bundle: str, address: str) -> None:
    application = Application(bundle)
    with socket.socket(socket.AF_UNIX) as driver:
        driver.connect(address)
        try:
            for line in driver.makefile("rb"):
                driver.sendall(json.dumps(_answer(application, *json.loads(line))).encode() + b"\n")
        except ConnectionError:
            pass  # the driver was killed
        finally:
            application.stop()


def _answer(application: Application, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": getattr(application, method)(**arguments)}
    except Exception as error:
        # Without the frames of Java and Python, which are indented.
        text = str(error).partition("\n: ")[2] if isinstance(error, Py4JJavaError) else str(error)
        lines = [line for line in text.partition("Driver stacktrace")[0].splitlines() if line[:1].strip()]
        return {"error": "\n".join(["Spark failed:", *(line[:500] for line in lines[:8])])}
