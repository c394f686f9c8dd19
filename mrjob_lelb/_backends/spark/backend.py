"""`-r spark`."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
from dataclasses import replace
from typing import Any, Sequence

from mrjob_lelb._backends.backend import Outcome
from mrjob_lelb._backends.bundle import Bundle
from mrjob_lelb._backends.cluster import ClusterBackend
from mrjob_lelb._backends.failures import TaskFailed, failures_in
from mrjob_lelb._backends.hadoop.shim import JAR
from mrjob_lelb._backends.hadoop.stock_inputs import as_few_globs
from mrjob_lelb._backends.spark.connection import Connection
from mrjob_lelb._backends.spark.executors import Executors, await_executors, topology_of
from mrjob_lelb._backends.spark.sharing import SharingFiles
from mrjob_lelb._backends.spark.submit import Submit
from mrjob_lelb._backends.spark.task import Orders
from mrjob_lelb._backends.waiting import waiting_for
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Files, is_uri, read_file, side_by_side, visible_files
from mrjob_lelb._io.hadoop_files import HadoopFiles
from mrjob_lelb._io.splits import Source
from mrjob_lelb._mrjob.spark import SparkRunner

_LONG_WAIT_SECONDS = 45


class SparkBackend(ClusterBackend):
    """A run is one application, and a step is one job in it, from files to committed files."""

    runner_class = SparkRunner
    runner: SparkRunner
    _shared = ""  # a directory of this machine that is open to the executors' user
    round_seconds = 3.0

    @classmethod
    def obstacle(cls, job: Any) -> str | None:
        try:
            return SparkRunner.of(job).obstacle
        except LELBError:  # the run will report it
            return None

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        runner = self.runner
        if runner.obstacle:
            raise UsageError(f"-r spark: {runner.obstacle}")
        if self.options.in_process:
            raise UsageError("--in-process needs -r inline: Spark's tasks run in its workers")
        if "SPARK_REMOTE" in os.environ:
            self.caller.warn(
                f"SPARK_REMOTE is left out, since Spark Connect has no RDDs; the master is {runner.master}"
            )
        bundle, zipped = Bundle(runner, ships_job, "mrjob_lelb"), f"{runner.local_scratch}/lelb-bundle.zip"
        if has_stock_steps:
            runner.check_stock_steps()
        runner.prepare_files()
        bundle.write_zip(zipped, self.options.shuffle)
        log = f"{runner.local_scratch}/spark.log"
        self._connection = Connection(*runner.application_command(), zipped, log, self._tell_starting)
        runner.after_cleanup.callback(self._connection.close)
        if has_stock_steps:
            bundle.offer_to_stock_steps()
        self._connection.connect()
        self.use_files(HadoopFiles(self._start_context()))
        self._make_scratch()
        self._job_files = "."
        if runner.runs_in_one_jvm:
            self._job_files = f"{runner.local_scratch}/job-files"
            runner.copy_files_to(self.files, self._job_files)
        executors = self._await_executors()
        most_slots = self._connection.call("most_slots", slots_of_one=executors[0][1])
        self.topology, self._spark_names = topology_of(executors, most_slots, runner.runs_on_this_machine)

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        return list(sources) if self.runner.runs_on_this_machine else super().upload(sources)

    def command(self, spec: Spec) -> list[str]:
        return self._connection.command

    def run(self, spec: Spec, directory: str) -> Outcome:
        if not self._has_executors:
            self._start_context()
            self._await_executors()
        self.runner.jobs_begun += 1
        spec = replace(spec, job_dir=f"{self.scratch}/job-{self.runner.jobs_begun}")
        self.files.mkdir(f"{spec.job_dir}/errors")
        attempts = f"{directory}/_attempts"
        try:
            self._begin(spec, attempts)
            winners = self._winners(spec)
        finally:
            with uninterrupted(), contextlib.suppress(LELBError):  # the application may be what failed
                self._connection.call("settle")
        # Spark may run a finished task again, but only until its job ends. So the driver commits, and now.
        side_by_side(lambda winner: _move_into(self.files, f"{attempts}/{winner}", directory), winners)
        self.files.delete(attempts)
        return Outcome()

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        """mrjob submits an application of its own, which might wait for ever for the cores of ours."""
        is_cut = self.options.limit is not None or self.options.offset
        if is_cut and step == len(self.runner.steps) - 1 and "reducer" in self.runner.steps[step]:
            raise UsageError(
                f"step {step + 1} runs as stock mrjob, which on Spark leaves its keys in no order, "
                "so --limit and --offset cannot tell the first results; leave them out"
            )
        self._connection.call("stop")
        self._has_executors = False
        command = self.runner.stock_command(step, as_few_globs(self.files, inputs), directory, reducers)
        submit = Submit(*command, f"{self.runner.local_scratch}/spark-step-{step + 1}.log")
        try:
            while (status := submit.wait(0.25)) is None:
                self.caller.progress(f"step {step + 1} runs as stock mrjob")
            if status:
                raise TaskFailed(f"spark-submit failed:\n{submit.diagnosis()}")
        finally:
            submit.end()
        counted = self.runner.stock_counters_directory(step)
        parts = visible_files(self.files, counted) if self.files.stat(counted) else []
        return dict(json.loads(read_file(self.files, parts[0].path))[0]) if parts else {}

    def _tell_starting(self) -> None:
        if not hasattr(self, "topology"):
            self.caller.progress("starting Spark")

    def _start_context(self) -> str:
        what = (
            f"Spark's master, {self.runner.master}, which may be down or have no room; -v shows Spark's log"
        )
        with waiting_for(what, _LONG_WAIT_SECONDS, self.caller.warn):
            address: str = self._connection.call("start", name=self.runner.get_job_key(), jar=JAR)
        self._has_executors = True
        return address

    def _await_executors(self) -> Executors:
        what = f"executors from {self.runner.master}, which may have no free cores or memory"
        with waiting_for(what, _LONG_WAIT_SECONDS, self.caller.warn):
            return await_executors(self._connection, self.caller.progress)

    def _make_scratch(self) -> None:
        """Where mrjob would have it: on this machine for a local master, and else in the user's HDFS home."""
        runner = self.runner
        given = runner.option("spark_tmp_dir")
        if given:
            parent = self.locate(given) if is_uri(given) else posixpath.abspath(given)
        elif runner.runs_on_this_machine:
            parent = runner.local_scratch
        elif not is_uri(parent := self.locate("tmp/mrjob", output=True)):
            raise UsageError(
                "Spark has no default file system that its executors share: "
                "set HADOOP_CONF_DIR, or give a --spark-tmp-dir that they all reach"
            )
        self._scratch = posixpath.join(parent, runner.get_job_key())
        self.create_scratch("--spark-tmp-dir")
        own = self.scratch
        if given and not is_uri(parent) and not runner.runs_in_one_jvm:
            self._share_scratch()
        runner.use_files(self.files, self.scratch, own)

    def _share_scratch(self) -> None:
        """Executors may run as another user. So whoever knows a secret name may use what is below it."""
        self.files.chmod(self.scratch, 0o711)
        self._scratch = self._shared = f"{self.scratch}/{os.urandom(16).hex()}"
        self.files = AnyFiles(self._served, SharingFiles(self._shared))
        self.files.mkdir(self._shared)

    def _begin(self, spec: Spec, attempts: str) -> None:
        counts = {"mapreduce.job.maps": len(spec.splits), "mapreduce.job.reduces": spec.reducers}
        environment = self.runner.task_environment(spec.step, counts)
        self._connection.call(
            "begin",
            title=f"{'sampling for ' * bool(spec.sample)}step {spec.step + 1}",
            orders=Orders(spec.dumps().decode(), attempts, self._job_files, environment, self._shared),
            map_hosts=self._preferred([spec.hosts[split.node] for split in spec.splits]),
            reduce_hosts=self._preferred([spec.host_of(reducer) for reducer in range(spec.reducers)]),
        )

    def _preferred(self, hosts: Sequence[str]) -> list[str]:
        """The plan knows only the first executors. Where more may come for these tasks, any will do."""
        grows = self.topology.spare_slots and len(hosts) > self.topology.map_slots
        return ["" if grows else self._spark_names[host] for host in hosts]

    def _winners(self, spec: Spec) -> list[str]:
        """Follow the job to its end. An error that no retry can cure ends it at once."""
        while True:
            try:
                state = self._connection.call("poll")
            except LELBError as error:
                # Spark passes on the error of the attempt that ended the job. Retries have cured the others.
                with contextlib.suppress(OSError):
                    for failure in failures_in(self.files, spec.job_dir):
                        if failure.final or f"({failure.attempt})" in str(error):
                            raise failure from None
                raise TaskFailed(str(error)) from None
            if "attempts" in state:
                return list(state["attempts"])
            self.caller.progress(f"step {spec.step + 1}: {state['progress']}")
            for failure in failures_in(self.files, spec.job_dir):
                if failure.final:
                    raise failure


def _move_into(files: Files, source: str, directory: str) -> None:
    for entry in files.children(source):
        if entry.is_dir:
            files.mkdir(f"{directory}/{entry.name}")
            _move_into(files, entry.path, f"{directory}/{entry.name}")
        else:
            files.rename(entry.path, f"{directory}/{entry.name}")
