"""mrjob's Spark runner."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import shutil
import sys
from functools import partial
from typing import Any, Callable, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._io.archives import unpack
from mrjob_lelb._io.files import Files, copy_file
from mrjob_lelb._mrjob.commands import CommandRunner
from mrjob_lelb._mrjob.runner import Unsupported

# isort: split
from mrjob.compat import translate_jobconf_for_all_versions
from mrjob.spark.runner import SparkMRJobRunner

# mrjob builds a command for a step. This number stands for our application, which runs all planned steps.
_APPLICATION = -1


class SparkRunner(CommandRunner, SparkMRJobRunner):  # type: ignore[misc]
    """It finds Spark, and knows mrjob's part of a `spark-submit` command."""

    _remove_scratch: Callable[[], None] | None = None

    def __init__(self, job_class: Any, **kwargs: Any) -> None:
        super().__init__(job_class, **{**kwargs, "mrjob_cls": job_class})
        self._upload_mgr = None  # in client mode, Spark hands out the job's files by itself

    @property
    def obstacle(self) -> str | None:
        """What keeps our application from running this job."""
        reasons = {
            "in cluster deploy mode Spark's driver is out of the planner's reach; use client mode": (
                self._spark_deploy_mode() != "client"
            ),
            "a local Spark master runs no --setup commands; use -r local": (
                self.option("setup") and self.runs_in_one_jvm
            ),
            "planned steps cannot --skip-internal-protocol": self.option("skip_internal_protocol"),
            "planned steps take --reducers in place of --max-output-files": self._max_output_files,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    @property
    def master(self) -> str:
        return self._spark_master()

    @property
    def runs_on_this_machine(self) -> bool:
        return bool(self._spark_master().startswith("local"))

    @property
    def runs_in_one_jvm(self) -> bool:
        """Then the executor has no directory of its own, in which tasks would find the job's files."""
        return not self._spark_executors_have_own_wd()

    def prepare_files(self) -> None:
        submit = self.get_spark_submit_bin()[0]
        if not shutil.which(submit):
            raise LELBError(
                f"no `{submit}` command: install mrjob-lelb's [spark] extra, set SPARK_HOME, "
                "or give --spark-submit-bin"
            )
        super().prepare_files()
        self._copy_files_to_wd_mirror()

    def check_stock_steps(self) -> None:
        """Refuse what mrjob cannot run on Spark. A kernel may stand in for such a step, so this is asked."""
        try:
            for number, step in enumerate(self._steps):
                SparkMRJobRunner._check_step(self, step, number)
        except NotImplementedError as error:
            raise Unsupported(str(error)) from None

    def use_files(self, files: Files, scratch: str, removed: str) -> None:
        """The cleanup removes `removed`, which is or holds `scratch`, through `files`."""
        self._spark_tmp_dir, self._remove_scratch = scratch, partial(files.delete, removed)

    def copy_files_to(self, files: Files, directory: str) -> None:
        files.mkdir(directory)
        for name, path in self._working_dir_mgr.name_to_path("file").items():
            copy_file(files, path, f"{directory}/{name}")
            os.chmod(f"{directory}/{name}", 0o700)  # as on an executor, a job may run any of its files
        for name, path in self._working_dir_mgr.name_to_path("archive").items():
            archive = f"{self.local_scratch}/archives/{name}/{os.path.basename(path)}"
            copy_file(files, path, archive)
            unpack(archive, f"{directory}/{name}", path)

    def application_command(self) -> tuple[list[str], dict[str, str]]:
        """All that comes before the application's file, and the environment."""
        command = [*self.get_spark_submit_bin(), *self._spark_submit_args(_APPLICATION)]
        return command, self._submit_environment(_APPLICATION)

    def task_environment(self, step: int, own: dict[str, Any]) -> dict[str, str]:
        """The step's jobconf and `own` over it, as Streaming would show them to a task."""
        settings = {**self._jobconf_for_step(step), "mapreduce.job.id": self.get_job_key(), **own}
        variables = {
            spelling.replace(".", "_"): str(value)
            for name, value in settings.items()
            for spelling in translate_jobconf_for_all_versions(name)
        }
        return {**variables, **self._cmdenv()}

    def stock_command(
        self, step: int, inputs: Sequence[str], directory: str, reducers: int | None
    ) -> tuple[list[str], dict[str, str]]:
        """mrjob's own command for a step, and its environment."""
        self._aim_stock_step(step, inputs, directory)
        command = list(self._args_for_spark_step(step))
        if self._steps[step]["type"] == "streaming":
            # mrjob describes only this step, and its harness then looks it up by its number in the job.
            command[command.index("--steps-desc") + 1] = json.dumps(self._steps)
            if "--job-args" in command:  # apart, the harness would take a lone flag for one of its own
                place = command.index("--job-args")
                command[place : place + 2] = [f"--job-args={command[place + 1]}"]
            command += ["--num-reducers", str(reducers)] if reducers else []
        return command, self._submit_environment(step)

    def stock_counters_directory(self, step: int) -> str:
        return str(self._counter_output_dir(step))

    def _spark_master(self) -> str:
        return self._option_or_setting("spark_master", "spark.master") or "local[*]"

    def _spark_deploy_mode(self) -> str:
        return self._option_or_setting("spark_deploy_mode", "spark.submit.deployMode") or "client"

    def _option_or_setting(self, option: str, setting: str) -> str:
        """mrjob would drop the setting without a word."""
        of_option, of_setting = self.option(option), self.option("jobconf").get(setting)
        if of_option and of_setting and of_option != of_setting:
            flag = f"--{option.replace('_', '-')}"
            raise UsageError(f"{flag} {of_option} and {setting}={of_setting} contradict each other")
        return str(of_option or of_setting or "")

    def _submit_environment(self, step: int) -> dict[str, str]:
        """With SPARK_REMOTE, spark-submit takes no master."""
        inherited = {name: value for name, value in os.environ.items() if name != "SPARK_REMOTE"}
        return {**inherited, **self._spark_cmdenv(step)}

    def _check_step(self, step: Any, step_num: int) -> None:
        super(SparkMRJobRunner, self)._check_step(step, step_num)

    def _get_step(self, step_num: int) -> Any:
        return {"type": "streaming"} if step_num == _APPLICATION else super()._get_step(step_num)

    def _jobconf_for_step(self, step_num: int) -> Any:
        jobconf = super()._jobconf_for_step(step_num)
        if step_num != _APPLICATION:
            return jobconf
        # spark-submit drops what is not Spark's, and passes on to Hadoop what has this prefix.
        return {
            name if name.startswith("spark.") else f"spark.hadoop.{name}": jobconf[name] for name in jobconf
        }

    def _has_streaming_steps(self) -> bool:
        return bool(self.stock_bundle) and super()._has_streaming_steps()

    def _has_spark_steps(self) -> bool:
        return True

    def _has_pyspark_steps(self) -> bool:
        return True

    def _default_python_bin(self, local: bool = False) -> list[str]:
        return [
            os.environ.get("PYSPARK_PYTHON") or (sys.executable if self.runs_on_this_machine else "python3")
        ]

    def _find_spark_submit_bin(self) -> list[str]:
        found = super()._find_spark_submit_bin()
        # pip's wrapper asks the tasks' Python where Spark is, and that one need not have pyspark.
        of_pip = os.path.exists(os.path.join(os.path.dirname(found[0]), "find_spark_home.py"))
        pyspark = importlib.util.find_spec("pyspark")
        if pyspark and pyspark.origin and (of_pip or not shutil.which(found[0])):
            return [os.path.join(os.path.dirname(pyspark.origin), "bin", "spark-submit")]
        return list(found)

    def _check_spark_tmp_dir_opt(self) -> None:
        """A plain path may well be a file system that all hosts mount. Tasks say so if it is not."""

    def _cleanup_hadoop_tmp(self) -> None:
        with contextlib.suppress(OSError):  # the cluster may be what failed
            if self._remove_scratch:
                self._remove_scratch()
