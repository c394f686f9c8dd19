"""What the driver asks of a runner, and what all three share."""

from __future__ import annotations

import json
import os
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from mrjob.compat import jobconf_from_dict
from mrjob.runner import MRJobRunner

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import Files, LocalFiles, is_uri, read_file, read_pieces
from mrjob_lelb._io.splits import Source

Counters = dict[str, dict[str, int]]


class Cluster(NamedTuple):
    hosts: Sequence[str]
    map_slots: int
    reduce_slots: int
    shared_slots: bool  # on YARN, maps and reducers compete for the same containers


class Extent(NamedTuple):
    """Bytes of a source, and the hosts that store them."""

    source: int
    start: int
    end: int
    hosts: Sequence[str]


class TaskFailed(LELBError):
    def __init__(self, message: str, place: Sequence[int] | None = None, final: bool = False) -> None:
        super().__init__(message)
        self.place = place
        self.final = final  # no other attempt could succeed


class Runner(MRJobRunner):  # type: ignore[misc]
    """Hands the order of work to the driver, and runs one step at a time for it."""

    cluster: Cluster | None = None
    _ran_job: bool

    def __init__(
        self,
        job_class: Any,
        conduct: Callable[[Runner], None],
        progress: Callable[[str], None],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.files: Files = LocalFiles()
        self.job_class = job_class
        self.progress = progress
        self.workers: int = self._opts.get("num_cores") or _usable_cores()
        self.step_counters: list[Counters] = []
        self._conduct = conduct
        self._ships_job = self._has_stock_steps = False
        self._stock_inputs: list[str] = []
        self._stock_output = ""
        self._jobs = 0

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return {**super()._default_opts(), "cleanup_on_failure": ["ALL"]}

    def run(self) -> None:
        if self._ran_job:
            raise ValueError("Job already ran!")
        if not self._steps:
            raise UsageError(f"{self.job_class.__name__} has no steps")
        self._conduct(self)
        self._ran_job = True

    def counters(self) -> list[Counters]:
        return self.step_counters

    def cat_output(self) -> Iterator[bytes]:
        if not self._ran_job:
            raise ValueError("Run the job before streaming output")
        for part in self.parts_in(self._output_dir):
            yield from read_pieces(self.files, part)
            yield b""

    def parts_in(self, directory: str) -> list[str]:
        found = self.files.children(directory)
        return [entry.path for entry in found if not entry.is_dir and entry.name[0] not in "_."]

    def set_output_dir(self, directory: str) -> None:
        self._output_dir = directory

    @property
    def steps(self) -> list[dict[str, Any]]:
        return list(self._steps)

    @property
    def stdin(self) -> Any:
        return self._stdin

    @property
    def local_scratch(self) -> str:
        return os.path.abspath(str(self._get_local_tmp_dir()))

    @property
    def scratch(self) -> str:
        """A directory that tasks can reach."""
        return self.local_scratch

    @property
    def needs_task_setup(self) -> bool:
        """Whether the job's code relies on something that only a real task gets."""
        shipped = self._working_dir_mgr.paths()
        return bool(self._opts["setup"] or self._opts["py_files"] or any(map(is_uri, shipped)))

    def kept_output(self, step: int) -> str | None:
        """Where mrjob's --step-output-dir wants an earlier step's output."""
        return self._intermediate_output_dir(step) if self._step_output_dir else None

    def script_and_args(self) -> tuple[str, str, list[str]]:
        """The job's file in a task, the file itself, and the arguments that tasks get."""
        name = self._working_dir_mgr.name("file", self._script_path)
        return name, os.path.abspath(self._script_path), self._mr_job_extra_args()

    def jobconf(self, step: int, name: str) -> tuple[str | None, str | None]:
        """A setting under any of its names: the step's own, and the whole job's."""
        own, shared = (
            jobconf_from_dict(c or {}, name)
            for c in (self._steps[step].get("jobconf"), self._opts["jobconf"])
        )
        return None if own is None else str(own), None if shared is None else str(shared)

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        self._ships_job, self._has_stock_steps = ships_job, has_stock_steps
        os.chmod(self.local_scratch, 0o700)  # it will hold the input, and maybe a store's password
        for path in self._working_dir_mgr.paths("file"):
            if not is_uri(path) and not os.path.isfile(path):
                raise LELBError(f"{path}: no such file, and the job needs it")
        self._create_dir_archives()

    def locate(self, path: str, output: bool = False) -> str:
        """A user's path as `files` takes it."""
        if path.startswith("file://"):
            return path[len("file://") :].removeprefix("localhost")
        if is_uri(path):
            raise UsageError(f"{path}: this file system needs Hadoop; use -r hadoop")
        return path

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        """The sources as tasks can reach them."""
        return list(sources)

    def extents(self, sources: Sequence[Source]) -> list[Extent]:
        return [Extent(number, source.skip, source.size, ()) for number, source in enumerate(sources)]

    def in_driver(self) -> Runner:
        """A runner for the same job on this machine."""
        return self

    def binding_obstacle(self, spec: Spec) -> str | None:
        """Why waiting for the reducers cannot pay, if so."""
        return None

    def was_bound(self) -> bool:
        return False

    def command(self, spec: Spec, bind: bool) -> list[str] | None:
        return None

    def run_tuned(self, spec: Spec, directory: str, bind: bool = False) -> None:
        """Run one job. Its tasks leave `parts` and `stats` in `directory`."""
        raise NotImplementedError

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        """Run a step as mrjob would. Its parts go to `directory`."""
        raise NotImplementedError

    def _aim_stock_step(self, step: int, inputs: Sequence[str], directory: str) -> None:
        self._stock_inputs, self._stock_output = list(inputs), directory
        if step == 0 and self._uses_input_manifest():
            self._input_paths = self._stock_inputs
            self._create_input_manifest_if_needed()
            self._stock_inputs = [self._input_manifest_path]

    def _step_input_uris(self, step_num: int) -> list[str]:
        return self._stock_inputs

    def _step_output_uri(self, step_num: int) -> str:
        return self._stock_output

    def _task_errors(self, job_dir: str) -> list[dict[str, Any]]:
        """What failed tasks left, the errors that no retry can cure first."""
        errors = []
        for entry in self.files.children(f"{job_dir}/errors"):
            try:
                errors.append(json.loads(read_file(self.files, entry.path)))
            except (ValueError, OSError):  # it is being written, or the disk is full
                continue
        return sorted(errors, key=lambda error: (not error["final"], error["place"] or []))


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
