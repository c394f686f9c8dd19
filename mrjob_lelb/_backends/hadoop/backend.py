"""The Hadoop runner, for unmodified clusters from 0.20.2 to 3.x."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
import shutil
from dataclasses import replace
from functools import partial
from typing import Any, Sequence

from mrjob.bin import _hadoop_cmd_line
from mrjob.compat import version_gte
from mrjob.fs.composite import CompositeFilesystem
from mrjob.fs.local import LocalFilesystem
from mrjob.hadoop import HadoopJobRunner
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr
from mrjob.setup import UploadDirManager
from mrjob.util import unarchive

from mrjob_lelb._backends.backend import Counters, Extent, Runner, TaskFailed
from mrjob_lelb._backends.bundle import ShippingRunner, write_zip
from mrjob_lelb._backends.fork.inline import InlineRunner
from mrjob_lelb._backends.hadoop.client import Client
from mrjob_lelb._backends.hadoop.jobconf import advised, merged, quick_jvms, required
from mrjob_lelb._backends.hadoop.shim import JAR, Shim, ShimFilesystem, splits_file
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._engine.spec import Binding, Spec
from mrjob_lelb._io.files import copy_file, is_uri, read_file, side_by_side, write_file
from mrjob_lelb._io.hadoop_files import AnyFiles
from mrjob_lelb._io.splits import Source

_BINDING_SECONDS = 20
_BUNDLE, _SPEC = "lelb-bundle.zip", "lelb-spec.json"


class HadoopRunner(ShippingRunner, HadoopJobRunner):  # type: ignore[misc]
    _shim: Shim
    _fs: Any
    _hadoop_streaming_jar: Any

    @property
    def fs(self) -> Any:
        if self._fs is None:
            self._fs = CompositeFilesystem()
            self._fs.add_fs("hadoop", ShimFilesystem(self._opts["hadoop_bin"] or None))
            self._fs.add_fs("local", LocalFilesystem())
        return self._fs

    @property
    def scratch(self) -> str:
        return str(self._hadoop_tmp_dir)

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        self._hadoop_tmp_dir = ""
        self._check_installation()
        super().start(ships_job, has_stock_steps)
        settings = [arg for pair in self._opts["jobconf"].items() for arg in ("-D", "{}={}".format(*pair))]
        generic = [*self._libjar_args([]), *settings, *self._opts["hadoop_extra_args"]]
        self._shim = self.fs.hadoop.shim = Shim(
            self.get_hadoop_bin(), generic, f"{self.local_scratch}/shim.log"
        )
        self._shim.connect()
        self.files = AnyFiles(self._shim.files)
        self.cluster, self._full_names = self._shim.cluster()
        self._framework = self._shim.framework
        scratch = self.locate(posixpath.join(self._opts["hadoop_tmp_dir"], self._job_key), output=True)
        self._hadoop_tmp_dir = scratch if is_uri(scratch) else f"file://{scratch}"
        self._upload_mgr = UploadDirManager(f"{self.scratch}/files/")
        self.files.mkdir(self.scratch)
        with contextlib.suppress(OSError):  # not every file system has permissions
            self._shim.files.ask("hide", self.scratch)
        self._shipped = self._bound = False

    def cleanup(self, mode: Any = None) -> None:
        try:
            super().cleanup(mode)
        finally:
            if self.fs.hadoop.shim:
                self.fs.hadoop.shim = None
                self._shim.close()

    def locate(self, path: str, output: bool = False) -> str:
        if path.startswith("file://") or not (output or is_uri(path)):
            return super().locate(path)
        try:
            qualified = self._shim.files.ask("qualify", path)[0]
        except OSError as error:
            raise LELBError(f"{path}: {cause_of(error)}") from None
        return (
            re.sub(r"^file:/+", "/", qualified)
            if qualified.startswith("file:")
            else self._shim.files.as_uri(qualified)
        )

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        def uploaded(number: int) -> Source:
            source = sources[number]
            if is_uri(source.path):
                return source
            if self._framework == "local":
                return source._replace(path=f"file://{source.path}")
            name = re.sub(r"^[._]|[^\w.-]", "-", os.path.basename(source.path), flags=re.ASCII)
            copy_file(self.files, source.path, f"{self.scratch}/input/{number}/{name}")
            return source._replace(path=f"{self.scratch}/input/{number}/{name}")

        self.progress("uploading the input")
        return side_by_side(uploaded, range(len(sources)))

    def extents(self, sources: Sequence[Source]) -> list[Extent]:
        def extents_of(number: int) -> list[Extent]:
            source = sources[number]
            blocks = list(self._shim.blocks(source.path)) if is_uri(source.path) and source.size else []
            if source.compression:
                return [Extent(number, 0, source.size, blocks[0][2])]
            found = [
                Extent(number, max(a, source.skip), min(b, source.size), on)
                for a, b, on in blocks
                if b > source.skip
            ]
            whole = sum(extent.end - extent.start for extent in found) == source.size - source.skip
            return found if found and whole else [Extent(number, source.skip, source.size, ())]

        return [extent for some in side_by_side(extents_of, range(len(sources))) for extent in some]

    def in_driver(self) -> Runner:
        if not hasattr(self, "_inline"):
            steps = [{"type": "streaming", "jobconf": step.get("jobconf")} for step in self._steps]
            shared = {name: self._opts[name] for name in ("cmdenv", "jobconf")}
            self._inline = InlineRunner(
                self.job_class,
                self._conduct,
                self.progress,
                conf_paths=[],
                steps=steps,
                local_tmp_dir=self.local_scratch,
                **shared,
            )
            self._inline._working_dir_mgr, self._inline.workers = self._working_dir_mgr, self.workers
        return self._inline

    def binding_obstacle(self, spec: Spec) -> str | None:
        assert self.cluster
        tasks = len(spec.splits) + len(spec.plan.reducers)
        if self._framework == "local":
            return "the local job runner has one host"
        if not self.scratch.startswith("hdfs://"):
            return "only HDFS refuses to rename over a file; put --hadoop-tmp-dir there"
        if self.cluster.shared_slots and self._setting(spec.step, "mapreduce.job.ubertask.enable") == "true":
            return "in uber mode tasks run one after the other; set mapreduce.job.ubertask.enable=false"
        if self.cluster.shared_slots and tasks > self.cluster.map_slots:
            return (
                f"YARN has {self.cluster.map_slots} free containers for {tasks} tasks, and starts no reducer "
                "while maps wait; lower --maps or --reducers"
            )
        return None

    def was_bound(self) -> bool:
        return self._bound

    def command(self, spec: Spec, bind: bool) -> list[str]:
        return self._tuned_command(spec, f"{self.scratch}/output", bind)

    def run_tuned(self, spec: Spec, directory: str, bind: bool = False) -> None:
        assert self.cluster
        self._jobs += 1
        job_dir = self._job_dir
        awaited = min(len(spec.plan.reducers), self.cluster.reduce_slots)
        spec = replace(
            spec,
            job_dir=job_dir,
            on_hadoop=True,
            binding=Binding(awaited, _BINDING_SECONDS) if bind else None,
        )
        for name in ("errors", "announced")[: 1 + bind]:
            self.files.mkdir(f"{job_dir}/{name}")
        write_file(self.files, f"{job_dir}/splits", splits_file(spec, self._full_names))
        own = {_SPEC: self._write_spec(spec), _BUNDLE: f"{self.local_scratch}/{_BUNDLE}"}
        write_zip(own[_BUNDLE], self._members(spec.store))
        directory = directory if is_uri(directory) else f"file://{directory}"
        self._submit(self._tuned_command(spec, directory, bind), spec.step, own, job_dir)
        self._bound = bind and json.loads(read_file(self.files, f"{job_dir}/binding"))["announced"] >= awaited

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        self._jobs += 1
        self._aim_stock_step(step, inputs, directory)
        if step == 0 and self._uses_input_manifest():
            copy_file(self.files, self._input_manifest_path, f"{self.scratch}/manifest")
            self._stock_inputs = [f"{self.scratch}/manifest"]
        self._stock_inputs = [re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", path) for path in self._stock_inputs]
        described = self._steps[step]
        if described["type"] == "streaming":
            if reducers or "reducer" not in described:
                count = {"mapreduce.job.reduces": reducers if "reducer" in described else 0}
                described["jobconf"] = merged(
                    self.get_hadoop_version(), described.get("jobconf") or {}, count
                )
            if self._is_0_20:  # it takes no command as a combiner, and Hadoop never promises to run one
                described.pop("combiner", None)
            command = [*self._args_for_step(step), *self._cache_args({})[1]]
        else:
            self._add_job_files_for_upload()
            self._upload_local_files()
            command = self._args_for_step(step)
        counters: Counters = _interpret_hadoop_jar_command_stderr(self._submit(command, step, {}, None)).get(
            "counters", {}
        )
        return counters

    @property
    def _job_dir(self) -> str:
        return f"{self.scratch}/job-{self._jobs}"

    @property
    def _is_0_20(self) -> bool:
        return not version_gte(self.get_hadoop_version(), "0.20.203")

    def _check_installation(self) -> None:
        hadoop = self.get_hadoop_bin()[0]
        if not shutil.which(hadoop):
            raise LELBError(f"no `{hadoop}` command: put it on PATH, set HADOOP_HOME, or give --hadoop-bin")
        if self._has_hadoop_streaming_steps():
            jar = self._hadoop_streaming_jar = self._hadoop_streaming_jar or self._find_hadoop_streaming_jar()
            if not jar or not os.path.isfile(jar):
                where = f" at {jar}" if jar else ""
                raise LELBError(
                    f"no Hadoop Streaming jar{where}: set HADOOP_HOME, or give --hadoop-streaming-jar"
                )
            self._hadoop_streaming_jar = os.path.abspath(jar)

    def _setting(self, step: int, name: str) -> str:
        return self.jobconf(step, name)[0] or self._shim.setting(name)

    def _tuned_command(self, spec: Spec, directory: str, bind: bool) -> list[str]:
        assert self.cluster
        jobconf = merged(
            self.get_hadoop_version(),
            {**advised(spec, self.cluster), "mapreduce.job.name": self._job_key},
            self._jobconf_for_step(spec.step),
            quick_jvms(spec, partial(self._setting, spec.step)),
            required(spec, self._job_dir, bind),
        )
        generic, streaming = self._cache_args({name: f"{self._job_dir}/{name}" for name in (_BUNDLE, _SPEC)})
        commands = {
            phase: _hadoop_cmd_line(self._task_command(_BUNDLE, _SPEC, phase))
            for phase in ("mapper", "reducer")
        }
        return [
            *self.get_hadoop_bin(),
            *("jar", self._hadoop_streaming_jar),
            *generic,
            *self._libjar_args([JAR]),
            *(arg for name, value in sorted(jobconf.items()) for arg in ("-D", f"{name}={value}")),
            *self._opts["hadoop_extra_args"],
            *streaming,
            *(
                arg
                for name, value in sorted(self._cmdenv().items())
                for arg in ("-cmdenv", f"{name}={value}")
            ),
            *("-inputformat", "lelb.Splits", "-partitioner", "lelb.Route"),
            *("-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat"),
            *("-input", f"{self._job_dir}/splits", "-output", directory, "-mapper", commands["mapper"]),
            *("-reducer", "NONE" if spec.map_only else commands["reducer"]),
        ]

    def _libjar_args(self, ours: list[str]) -> list[str]:
        jars = [*ours, *(jar if is_uri(jar) else os.path.abspath(jar) for jar in self._libjar_paths())]
        return ["-libjars", ",".join(jars)] if jars else []

    def _upload_args(self) -> list[str]:
        return self._cache_args({})[0]

    def _cache_args(self, own: dict[str, str]) -> tuple[list[str], list[str]]:
        """What puts files in a task's directory: generic options, or on 0.20.2 Streaming's own."""
        if self._framework == "local":  # its tasks run in the client's directory
            return [], []
        files = [*self._file_arg_hash_paths(), *(f"{path}#{name}" for name, path in own.items())]
        archives = list(self._archive_arg_hash_paths())
        if self._is_0_20:
            named = [*(("-cacheFile", uri) for uri in files), *(("-cacheArchive", uri) for uri in archives)]
            return [], [arg for pair in named for arg in pair]
        return ["-files", ",".join(files), *(["-archives", ",".join(archives)] if archives else [])], []

    def _submit(self, command: list[str], step: int, own: dict[str, str], job_dir: str | None) -> list[bytes]:
        """Run a job to its end, and return the client's log."""
        environment, directory = self._env_for_step(step), None
        if self._framework == "local":
            directory = self._local_working_dir(own)
            environment["HADOOP_CLASSPATH"] = os.pathsep.join(
                filter(None, [JAR, environment.get("HADOOP_CLASSPATH")])
            )
        else:
            if not self._shipped:
                self._copy_files_to_wd_mirror()
                self._shipped = True
            for name, path in own.items():
                copy_file(self.files, path, f"{job_dir}/{name}")
        client = Client(command, environment, directory)

        def watch(over: bool = False) -> None:
            self.progress(client.progress)
            for error in self._task_errors(job_dir) if job_dir else ():
                if over or error["final"]:
                    raise TaskFailed(client.with_url(error["message"]), error["place"], error["final"])

        try:
            if not client.wait(watch):
                watch(over=True)
                raise TaskFailed(client.with_url(client.diagnosis()))
        finally:
            client.stop(None if self._framework == "local" else lambda job: self._shim.files.ask("kill", job))
        return client.lines

    def _local_working_dir(self, own: dict[str, str]) -> str:
        directory = f"{self.local_scratch}/wd-{self._jobs}"
        os.mkdir(directory)
        for name, path in {**self._working_dir_mgr.name_to_path("file"), **own}.items():
            copy_file(self.files, path, f"{directory}/{name}")
        for name, path in self._working_dir_mgr.name_to_path("archive").items():
            unarchive(path, f"{directory}/{name}")
        return directory

    def _cleanup_hadoop_tmp(self) -> None:
        with contextlib.suppress(OSError):  # the cluster may be what failed
            if self.scratch and self.fs.hadoop.shim:
                self.files.delete(self.scratch)
