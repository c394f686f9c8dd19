"""`-r hadoop`."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Sequence

from mrjob_lelb._backends.backend import Backend, Outcome
from mrjob_lelb._backends.bundle import Bundle
from mrjob_lelb._backends.failures import TaskFailed, failures_in
from mrjob_lelb._backends.fork.inline import InlineBackend
from mrjob_lelb._backends.hadoop.client import Client
from mrjob_lelb._backends.hadoop.jobconf import advised, merged, quick_jvms, required
from mrjob_lelb._backends.hadoop.shim import JAR, Shim, splits_file
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import copy_file, is_uri, read_file, side_by_side, write_file
from mrjob_lelb._io.hadoop_files import AnyFiles
from mrjob_lelb._io.splits import Extent, Source
from mrjob_lelb._mrjob.hadoop import HadoopRunner
from mrjob_lelb._mrjob.sim import InlineRunner

_BINDING_SECONDS = 20
_WORTH_BINDING = 0.10  # the share of the records that binding must keep local beyond what chance does
_BUNDLE, _SPEC = "lelb-bundle.zip", "lelb-spec.json"


class HadoopBackend(Backend):
    """A step is one Streaming job, with the shim as its input format, partitioner and committer."""

    runner_class = HadoopRunner
    runner: HadoopRunner
    _inline: Backend | None = None

    @property
    def scratch(self) -> str:
        return self._scratch

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        runner = self.runner
        runner.check_installation()
        self._bundle = Bundle(runner, ships_job, "mrjob_lelb._backends.hadoop.task")
        if has_stock_steps:
            self._bundle.offer_to_stock_steps()
        runner.prepare_files()
        generic = [
            *runner.libjar_args([]),
            *_pairs("-D", runner.option("jobconf")),
            *runner.option("hadoop_extra_args"),
        ]
        self._shim = Shim(runner.get_hadoop_bin(), generic, f"{runner.local_scratch}/shim.log")
        runner.after_cleanup.callback(self._shim.close)
        self._shim.connect()
        self.files = AnyFiles(self._shim.files)
        self.topology, self._full_names = self._shim.topology()
        self._framework = self._shim.framework
        runner.uses_cache = self._framework != "local"
        scratch = posixpath.join(runner.option("hadoop_tmp_dir"), runner.get_job_key())
        self._scratch = _as_uri(self.locate(scratch, output=True))
        runner.use_files(self.files, self._shim.version, self.scratch)
        self.files.mkdir(self.scratch)
        with contextlib.suppress(OSError):  # not every file system has permissions
            self._shim.files.ask("hide", self.scratch)

    def locate(self, path: str, output: bool = False) -> str:
        if path.startswith("file://") or not (output or is_uri(path)):
            return super().locate(path)
        try:
            qualified = self._shim.files.ask("qualify", path)[0]
        except OSError as error:
            raise LELBError(f"{path}: {cause_of(error)}") from None
        if qualified.startswith("file:"):
            return re.sub(r"^file:/+", "/", qualified)
        return self._shim.files.as_uri(qualified)

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        def uploaded(number: int) -> Source:
            source = sources[number]
            if is_uri(source.path) or self._framework == "local":
                return source._replace(path=_as_uri(source.path))
            name = re.sub(r"^[._]|[^\w.-]", "-", os.path.basename(source.path), flags=re.ASCII)
            copy_file(self.files, source.path, f"{self.scratch}/input/{number}/{name}")
            return source._replace(path=f"{self.scratch}/input/{number}/{name}")

        self.caller.progress("uploading the input")
        return side_by_side(uploaded, range(len(sources)))

    def extents(self, sources: Sequence[Source]) -> list[Extent]:
        def extents_of(number: int) -> list[Extent]:
            source = sources[number]
            blocks = list(self._shim.blocks(source.path)) if is_uri(source.path) and source.size else []
            if source.whole and blocks:
                return [Extent(number, 0 if source.compression else source.skip, source.size, blocks[0][2])]
            found = [
                Extent(number, max(start, source.skip), min(end, source.size), hosts)
                for start, end, hosts in blocks
                if end > source.skip
            ]
            complete = sum(extent.end - extent.start for extent in found) == source.size - source.skip
            return found if found and complete else [Extent(number, source.skip, source.size, ())]

        return [extent for some in side_by_side(extents_of, range(len(sources))) for extent in some]

    def in_driver(self) -> Backend:
        if not self._inline:
            self._inline = InlineBackend(InlineRunner.beside(self.runner), self.options, self.caller)
            self._inline.start(ships_job=False, has_stock_steps=False)
        return self._inline

    def command(self, spec: Spec) -> list[str]:
        return self._command(spec, f"{self.scratch}/output", bind=not self._binding_obstacle(spec))

    def run(self, spec: Spec, directory: str) -> Outcome:
        self.runner.jobs_begun += 1
        job_dir = self._job_dir
        obstacle = self._binding_obstacle(spec)
        awaited = min(spec.reducers, self.topology.reduce_slots)
        placement = {} if obstacle else {"expected": awaited, "deadline": _BINDING_SECONDS}
        spec = replace(spec, job_dir=job_dir, placement=placement)
        self.files.mkdir(f"{job_dir}/errors")
        if not obstacle:
            self.files.mkdir(f"{job_dir}/announced")
        write_file(self.files, f"{job_dir}/splits", splits_file(spec, self._full_names))
        own = {name: f"{self.runner.local_scratch}/{name}" for name in (_SPEC, _BUNDLE)}
        Path(own[_SPEC]).write_bytes(spec.dumps())
        self._bundle.write_zip(own[_BUNDLE], spec)
        self._submit(self._command(spec, _as_uri(directory), bind=not obstacle), spec.step, own, job_dir)
        if spec.map_only:
            return Outcome()
        if obstacle:
            return Outcome([f"the plan was not bound to the reducers' hosts: {obstacle}"])
        return Outcome(bound=json.loads(read_file(self.files, f"{job_dir}/binding"))["announced"] >= awaited)

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        described = self.runner.steps[step]
        jobconf = described.get("jobconf") or {}
        if reducers or "reducer" not in described:
            count = {"mapreduce.job.reduces": reducers if "reducer" in described else 0}
            jobconf = merged(self.runner.get_hadoop_version(), jobconf, count)
        command = self.runner.stock_command(step, inputs, directory, jobconf)
        return self.runner.counters_in(self._submit(command, step, {}, None))

    @property
    def _job_dir(self) -> str:
        return f"{self.scratch}/job-{self.runner.jobs_begun}"

    def _binding_obstacle(self, spec: Spec) -> str | None:
        """Why waiting for the reducers cannot pay, if so."""
        topology, facts = self.topology, spec.plan.facts
        gain = facts["local"] / facts["total"] - 1 / len(spec.plan.nodes) if facts.get("total") else 0
        useless = gain < _WORTH_BINDING or spec.plan.algorithm == "hash"
        tasks = len(spec.splits) + spec.reducers
        # Through a store on each worker, a reducer is better off beside its blocks in any case.
        if spec.map_only or (useless and "{host}" not in (spec.shuffle.store or "")):
            return "it has no locality to gain"
        if self._framework == "local":
            return "the local job runner has one host"
        if not self.scratch.startswith("hdfs://"):
            return "only HDFS refuses to rename over a file; put --hadoop-tmp-dir there"
        if topology.shared_slots and self._setting(spec.step, "mapreduce.job.ubertask.enable") == "true":
            return "in uber mode tasks run one after the other; set mapreduce.job.ubertask.enable=false"
        if topology.shared_slots and tasks > topology.map_slots:
            return (
                f"YARN has {topology.map_slots} free containers for {tasks} tasks, and starts no reducer "
                "while maps wait; lower --maps or --reducers"
            )
        return None

    def _setting(self, step: int, name: str) -> str:
        return self.runner.jobconf(step, name)[0] or self._shim.setting(name)

    def _command(self, spec: Spec, directory: str, bind: bool) -> list[str]:
        runner = self.runner
        jobconf = merged(
            runner.get_hadoop_version(),
            {**advised(spec, self.topology), "mapreduce.job.name": runner.get_job_key()},
            runner.step_jobconf(spec.step),
            quick_jvms(spec, partial(self._setting, spec.step)),
            required(spec, self._job_dir, bind),
        )
        generic, streaming = runner.cache_args({name: f"{self._job_dir}/{name}" for name in (_BUNDLE, _SPEC)})
        return [
            *runner.get_hadoop_bin(),
            *("jar", runner.streaming_jar),
            *generic,
            *runner.libjar_args([JAR]),
            *_pairs("-D", jobconf),
            *runner.option("hadoop_extra_args"),
            *streaming,
            *_pairs("-cmdenv", runner.task_environment()),
            *("-inputformat", "lelb.Splits", "-partitioner", "lelb.Route"),
            *("-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat"),
            *("-input", f"{self._job_dir}/splits", "-output", directory),
            *("-mapper", runner.streaming_command([_BUNDLE, _SPEC, "mapper"])),
            *("-reducer", "NONE" if spec.map_only else runner.streaming_command([_BUNDLE, _SPEC, "reducer"])),
        ]

    def _submit(self, command: list[str], step: int, own: dict[str, str], job_dir: str | None) -> list[bytes]:
        """Run a job to its end, and return the client's log."""
        environment, directory = self.runner.client_environment(step), None
        if self._framework == "local":
            directory = f"{self.runner.local_scratch}/wd-{self.runner.jobs_begun}"
            self.runner.copy_files_to(self.files, directory)
            environment["HADOOP_CLASSPATH"] = os.pathsep.join(
                filter(None, [JAR, environment.get("HADOOP_CLASSPATH")])
            )
        else:
            self.runner.upload_files()
        for name, path in own.items():
            copy_file(self.files, path, f"{directory or job_dir}/{name}")
        client = Client(command, environment, directory)

        def watch(over: bool = False) -> None:
            self.caller.progress(client.progress)
            for failure in failures_in(self.files, job_dir) if job_dir else ():
                if over or failure.final:
                    raise TaskFailed(client.with_url(str(failure)), failure.place, failure.final)

        try:
            if not client.wait(watch):
                watch(over=True)
                raise TaskFailed(client.with_url(client.diagnosis()))
        finally:
            client.stop(None if self._framework == "local" else lambda job: self._shim.files.ask("kill", job))
        return client.lines


def _as_uri(path: str) -> str:
    return path if is_uri(path) else f"file://{path}"


def _pairs(flag: str, settings: dict[str, str]) -> list[str]:
    return [arg for name, value in sorted(settings.items()) for arg in (flag, f"{name}={value}")]
