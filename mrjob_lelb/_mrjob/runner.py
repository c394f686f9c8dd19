"""mrjob's runner, with public names for what we need of it."""

from __future__ import annotations

import contextlib
import io
import logging
import os
from typing import Any, Callable, Iterator, NamedTuple, Sequence, TypeVar

from mrjob_lelb._core.errors import LELBError, UsageError, cause_of
from mrjob_lelb._core.iterable_stream import IterableStream
from mrjob_lelb._core.secrets import is_secret, redacted
from mrjob_lelb._io.files import Files, LocalFiles, is_uri, read_slices, visible_files, with_scheme
from mrjob_lelb._mrjob.compat import import_mrjob

import_mrjob()

from mrjob.compat import jobconf_from_dict  # noqa: E402
from mrjob.runner import MRJobRunner  # noqa: E402
from mrjob.step import StepFailedException  # noqa: E402

# mrjob insists on a file. For a class that has none, it gets this one, which holds no code.
_NO_SCRIPT = os.path.join(os.path.dirname(__file__), "__init__.py")

R = TypeVar("R", bound="Runner")

# Having no mrjob.conf is normal, and no reason for a warning on every run.
logging.getLogger("mrjob.conf").addFilter(
    lambda record: not record.getMessage().startswith("No configs specified")
)


class StepFailed(LELBError, StepFailedException):  # type: ignore[misc]
    """A task failed. A driver written for mrjob catches it under mrjob's name."""

    def __init__(self, reason: str, step_num: int | None = None, num_steps: int | None = None) -> None:
        StepFailedException.__init__(self, reason, step_num, num_steps)

    def __str__(self) -> str:
        return str(self.reason)


class Unsupported(UsageError, NotImplementedError):
    """The runner cannot run such a step. mrjob's drivers catch it under its second name."""


class Starter(NamedTuple):
    """How the tasks of a user's job get to its class."""

    script: str  # the file that they run, which need not be the one that defines the class
    kernel: str  # the import path of what runs the job's tasks
    is_repeatable: bool  # running it in a new process gives the class as the driver has it
    #: For a step that runs as stock: from the script's name in a task's directory to Python's arguments.
    stock_command: Callable[[str], list[str]] = lambda script: [script]
    #: The same under `-r inline`: takes a task's arguments, whether it reads a manifest, and its streams.
    stock_function: Callable[..., None] | None = None


def script_of(job: Any) -> str | None:
    """The file that defines a job's class. mrjob raises for one from a notebook's cell."""
    try:
        script: str | None = job.mr_job_script()
    except OSError:
        return None
    return script


class Runner(MRJobRunner):  # type: ignore[misc]
    """It knows the job's steps, settings and files, owns the scratch space, and runs a step as stock mrjob.

    It is also what `LELBJob.make_runner()` returns, so it stays a runner to the user's own driver.
    """

    #: What `run()` does for such a driver.
    planned_run: Callable[[], None]
    starter: Starter | None = None
    _ran_job: bool

    def __init__(self, job_class: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.job_class = job_class
        self.step_counters: list[dict[str, dict[str, int]]] = []
        self.after_cleanup = contextlib.ExitStack()
        self.jobs_begun = 0
        self._output_files: Files = LocalFiles()
        self._read_output: Callable[[], Iterator[bytes]] | None = None
        self._step_inputs: list[str] = []
        self._step_output = ""

    @classmethod
    def of(cls: type[R], job: Any, starter: Starter | None = None) -> R:
        if not script_of(job):
            job.mr_job_script = lambda: _NO_SCRIPT
        try:
            kwargs = job._runner_kwargs()
            defining = kwargs["mr_job_script"]
            if starter and starter.script and os.path.abspath(defining or "") != starter.script:
                kwargs["mr_job_script"] = starter.script
                kwargs["upload_files"] = [*(kwargs["upload_files"] or ()), *filter(None, [defining])]
            runner = cls(type(job), **kwargs)
            runner.starter = starter
            return runner
        except NotImplementedError as error:
            raise Unsupported(str(error)) from None
        except ValueError as error:
            raise UsageError(str(error)) from None
        except OSError as error:
            raise LELBError(
                f"{error.filename}: {cause_of(error)}" if error.filename else str(error)
            ) from None

    def run(self) -> None:
        if self._ran_job:
            raise ValueError("Job already ran!")
        self.planned_run()

    def counters(self) -> list[dict[str, dict[str, int]]]:
        return self.step_counters

    def cat_output(self) -> Iterator[bytes]:
        if not self._ran_job:
            raise ValueError("Run the job before streaming output")
        if self._read_output:
            yield from self._read_output()
            return
        for part in visible_files(self._output_files, self._output_dir):
            yield from read_slices(self._output_files, part.path)
            yield b""

    def cleanup(self, mode: Any = None) -> None:
        with self.after_cleanup:
            super().cleanup(mode)

    @property
    def steps(self) -> list[dict[str, Any]]:
        """As mrjob describes them."""
        return list(self._steps)

    @property
    def stdin(self) -> Any:
        """A job's `sandbox` may have given any lines, which mrjob ends where they have no end."""
        if hasattr(self._stdin, "read"):
            return self._stdin
        lines = (line if line.endswith(b"\n") else line + b"\n" for line in self._stdin)
        return io.BufferedReader(IterableStream(lines))

    @property
    def local_scratch(self) -> str:
        return os.path.abspath(str(self._get_local_tmp_dir()))

    @property
    def script(self) -> str:
        """The job's file."""
        return os.path.abspath(self._script_path) if self._script_path not in (None, _NO_SCRIPT) else ""

    @property
    def shipped_paths(self) -> set[str]:
        """The files and archives that tasks find in their directory."""
        return set(self._working_dir_mgr.paths())

    def shipped_by_name(self) -> dict[str, str]:
        """The user's among them, by their name there. A directory stands for the archive made of it."""
        directories = {archive: path for path, archive in self._dir_to_archive_path.items()}
        return {
            name: directories.get(path, path)
            for name, path in self._working_dir_mgr.name_to_path().items()
            if path in directories or not os.path.abspath(path).startswith(self.local_scratch)
        }

    def add_to_environment(self, name: str, value: str) -> None:
        """For every task from now on."""
        self._opts["cmdenv"] = {**self._opts["cmdenv"], name: value}

    @property
    def needs_task_setup(self) -> bool:
        """Whether the job's code relies on something that only a real task gets."""
        return bool(self.option("setup") or self.option("py_files") or any(map(is_uri, self.shipped_paths)))

    def opens_its_input(self, step: int) -> bool:
        """Whether a step runs a jar or Spark. As in mrjob, it is told directories, and not each file."""
        return step < len(self._steps) and self._steps[step]["type"] != "streaming"

    def option(self, name: str) -> Any:
        """One of mrjob's options, from the command line or mrjob.conf."""
        return self._opts.get(name)

    def jobconf(self, step: int, name: str) -> tuple[str | None, str | None]:
        """A setting under any of its names: the step's own, and the whole job's."""
        own = jobconf_from_dict(self._steps[step].get("jobconf") or {}, name)
        shared = jobconf_from_dict(self.option("jobconf") or {}, name)
        return None if own is None else str(own), None if shared is None else str(shared)

    def script_in_tasks(self) -> tuple[str, list[str]]:
        """The name that the job's file has in a task's directory, and its arguments there."""
        name = self._working_dir_mgr.name("file", self._script_path) if self._script_path else ""
        return name, self._mr_job_extra_args()

    def kept_output(self, step: int) -> str | None:
        """Where mrjob's --step-output-dir wants an earlier step's output."""
        return self._intermediate_output_dir(step) if self._step_output_dir else None

    def prepare_files(self) -> None:
        os.chmod(self.local_scratch, 0o700)  # it will hold the input, and maybe a store's password
        for path in self._working_dir_mgr.paths("file"):
            if not is_uri(path) and not os.path.isfile(path):
                raise LELBError(f"{path}: no such file, and the job needs it")
        self._create_dir_archives()

    def set_output(
        self, files: Files, directory: str, read: Callable[[], Iterator[bytes]] | None = None
    ) -> None:
        """`read` gives the parts' rows, where those are more than the files' bytes."""
        self._read_output = read
        self._output_files, self._output_dir = files, directory

    def set_succeeded(self) -> None:
        self._ran_job = True

    def _aim_stock_step(self, step: int, inputs: Sequence[str], directory: str) -> None:
        self.jobs_begun += 1
        self._step_inputs, self._step_output = list(inputs), directory
        if step == 0 and self._uses_input_manifest():
            self._input_paths = self._step_inputs
            self._create_input_manifest_if_needed()
            self._step_inputs = [self._input_manifest_path]

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return {**super()._default_opts(), "cleanup_on_failure": ["ALL"]}

    def _obfuscate_opt(self, opt_key: str, opt_value: Any) -> Any:
        """For mrjob's debug log."""
        if isinstance(opt_value, dict):
            return {name: "***" if is_secret(name) else value for name, value in opt_value.items()}
        return [redacted(str(item)) for item in opt_value] if isinstance(opt_value, list) else opt_value

    def _step_input_uris(self, step_num: int) -> list[str]:
        return list(map(with_scheme, self._step_inputs))

    def _step_output_uri(self, step_num: int) -> str:
        return with_scheme(self._step_output)
