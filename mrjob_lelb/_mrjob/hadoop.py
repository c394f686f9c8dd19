"""mrjob's Hadoop runner."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from typing import Any, Mapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.archives import unpack
from mrjob_lelb._io.files import Files, copy_file, is_uri
from mrjob_lelb._mrjob.commands import CommandRunner

# isort: split
from mrjob.bin import _hadoop_cmd_line
from mrjob.compat import version_gte
from mrjob.fs.composite import CompositeFilesystem
from mrjob.fs.hadoop import HadoopFilesystem
from mrjob.fs.local import LocalFilesystem
from mrjob.hadoop import HadoopJobRunner
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr
from mrjob.setup import UploadDirManager


class HadoopRunner(CommandRunner, HadoopJobRunner):  # type: ignore[misc]
    """It finds Hadoop, uploads the job's files, and knows mrjob's part of a Streaming command."""

    streaming_jar = ""
    #: False under Hadoop's local job runner, whose tasks run in the client's directory.
    uses_cache = True
    _fs: Any
    _files_uploaded = False
    _stock_jars: Sequence[str] = ()

    @property
    def fs(self) -> Any:
        if self._fs is None:
            self._fs = CompositeFilesystem()
            self._fs.add_fs("hadoop", _ServedFilesystem(self.option("hadoop_bin") or None))
            self._fs.add_fs("local", LocalFilesystem())
        return self._fs

    @property
    def is_0_20(self) -> bool:
        return not version_gte(self.get_hadoop_version(), "0.20.203")

    def check_installation(self) -> None:
        hadoop = self.get_hadoop_bin()[0]
        if not shutil.which(hadoop):
            raise LELBError(f"no `{hadoop}` command: put it on PATH, set HADOOP_HOME, or give --hadoop-bin")
        if self._has_hadoop_streaming_steps():
            jar = self.option("hadoop_streaming_jar") or self._find_hadoop_streaming_jar()
            if not jar or not os.path.isfile(jar):
                where = f" at {jar}" if jar else ""
                raise LELBError(
                    f"no Hadoop Streaming jar{where}: set HADOOP_HOME, or give --hadoop-streaming-jar"
                )
            self.streaming_jar = self._hadoop_streaming_jar = os.path.abspath(jar)

    def use_files(self, files: Files, version: str, scratch: str) -> None:
        """Until the cleanup is over, reach the cluster through `files`, and upload to `scratch`."""
        self.fs.hadoop.served, self.fs.hadoop.served_version = files, re.split(r"[^\d.]", version)[0]
        self.after_cleanup.callback(setattr, self.fs.hadoop, "served", None)
        self._hadoop_tmp_dir = scratch
        self._upload_mgr = UploadDirManager(f"{scratch}/files/")

    def upload_files(self) -> None:
        if not self._files_uploaded:
            self._copy_files_to_wd_mirror()
            self._files_uploaded = True

    def copy_files_to(self, files: Files, directory: str) -> None:
        for name, path in self._working_dir_mgr.name_to_path("file").items():
            copy_file(files, path, f"{directory}/{name}")
        for name, path in self._working_dir_mgr.name_to_path("archive").items():
            unpack(path, f"{directory}/{name}", path)

    def take_jobconf(self, names: re.Pattern[str]) -> dict[str, str]:
        """Remove these settings from the job and from its steps, and return them."""
        taken = {}
        for jobconf in (self._opts["jobconf"], *(step.get("jobconf") or {} for step in self._steps)):
            taken.update({name: str(jobconf.pop(name)) for name in list(jobconf) if names.fullmatch(name)})
        return taken

    def add_jobconf(self, name: str, value: str) -> None:
        self._opts["jobconf"][name] = value

    def step_jobconf(self, step: int) -> dict[str, Any]:
        return dict(self._jobconf_for_step(step))

    def client_environment(self, step: int) -> dict[str, str]:
        return dict(self._env_for_step(step))

    def task_environment(self) -> dict[str, str]:
        return dict(self._cmdenv())

    def streaming_command(self, args: Sequence[str]) -> str:
        """`python_command`, quoted as Streaming splits it."""
        return str(_hadoop_cmd_line(self.python_command(args)))

    def libjar_args(self, ours: Sequence[str]) -> list[str]:
        jars = [*ours, *(jar if is_uri(jar) else os.path.abspath(jar) for jar in self._libjar_paths())]
        return ["-libjars", ",".join(jars)] if jars else []

    def cache_args(self, own: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """What puts files in a task's directory: generic options, or on 0.20.2 Streaming's own."""
        if not self.uses_cache:
            return [], []
        files = [*self._file_arg_hash_paths(), *(f"{path}#{name}" for name, path in own.items())]
        archives = list(self._archive_arg_hash_paths())
        if self.is_0_20:
            named = [*(("-cacheFile", uri) for uri in files), *(("-cacheArchive", uri) for uri in archives)]
            return [], [arg for pair in named for arg in pair]
        return ["-files", ",".join(files), *(["-archives", ",".join(archives)] if archives else [])], []

    @property
    def step_inputs(self) -> list[str]:
        """What the stock step that was last aimed will read."""
        return self._step_inputs

    def aim_stock_step(self, step: int, inputs: Sequence[str], directory: str) -> None:
        self._aim_stock_step(step, inputs, directory)
        if step == 0 and self._uses_input_manifest():
            self.fs.hadoop.put(self._input_manifest_path, f"{self._hadoop_tmp_dir}/manifest")
            self._step_inputs = [f"{self._hadoop_tmp_dir}/manifest"]

    def stock_jar_command(self, step: int) -> list[str]:
        """mrjob's own command for a step that runs a jar or Spark."""
        self._add_job_files_for_upload()
        self._upload_local_files()
        return list(self._args_for_step(step))

    def stock_streaming_command(
        self, step: int, inputs: Sequence[str], jobconf: Mapping[str, Any], generic: Sequence[str], jar: str
    ) -> list[str]:
        """mrjob's own, with `jobconf` in place of the step's, more generic options, and one more jar."""
        self._step_inputs = list(inputs)
        described = self._steps[step]
        described["jobconf"] = dict(jobconf)
        if self.is_0_20:  # it takes no command as a combiner, and Hadoop never promises to run one
            described.pop("combiner", None)
        self._stock_jars = [jar]
        try:
            arguments = self._hadoop_streaming_jar_args(step)
        finally:
            self._stock_jars = ()
        command = [*self.get_hadoop_bin(), "jar", self.streaming_jar]
        return [*command, *generic, *arguments, *self.cache_args({})[1]]

    @staticmethod
    def counters_in(log: Sequence[bytes]) -> dict[str, dict[str, int]]:
        return dict(_interpret_hadoop_jar_command_stderr(log).get("counters", {}))

    def _libjar_paths(self) -> list[str]:
        return [*self._stock_jars, *super()._libjar_paths()]

    def _upload_args(self) -> list[str]:
        return self.cache_args({})[0]

    def _cleanup_hadoop_tmp(self) -> None:
        with contextlib.suppress(OSError):  # the cluster may be what failed
            if self.fs.hadoop.served:
                self.fs.hadoop.served.delete(self._hadoop_tmp_dir)


class _ServedFilesystem(HadoopFilesystem):  # type: ignore[misc]
    """mrjob's view of HDFS, without a new JVM for each of the calls that every run makes."""

    served: Files | None = None
    served_version = ""

    def get_hadoop_version(self) -> Any:
        return self.served_version or super().get_hadoop_version()

    def mkdir(self, path: str) -> None:
        if self.served:
            self.served.mkdir(path)
        else:
            super().mkdir(path)

    def put(self, src: str, path: str) -> None:
        if self.served:
            copy_file(self.served, src, path)
        else:
            super().put(src, path)
