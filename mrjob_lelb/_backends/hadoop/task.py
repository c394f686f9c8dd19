"""A task's process under Hadoop Streaming."""

from __future__ import annotations

import io
import os
import socket
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._backends.failures import leaving_word
from mrjob_lelb._backends.hadoop.binding import bind, short_host
from mrjob_lelb._backends.hadoop.frames import read_frame, read_split
from mrjob_lelb._backends.hadoop.heartbeat import start_heartbeat
from mrjob_lelb._backends.process import attempt_and_output, take_over, task_setting
from mrjob_lelb._engine.context import Counters, TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Store, open_store
from mrjob_lelb._engine.task import run_map, run_reduce
from mrjob_lelb._io.hadoop_files import HadoopFiles
from mrjob_lelb._io.splits import Chunk

_DEFAULT_TIMEOUT_MS = "600000"


class HadoopContext(TaskContext):
    """Input comes from the shim's input format, and files through its server in the task's JVM."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO) -> None:
        attempt, output = attempt_and_output()
        super().__init__(attempt, output, ".", stdout, stdin, HadoopFiles(task_setting("lelb.files")))
        self._stdin = stdin

    def host(self, planned_host: str) -> str:
        return short_host(os.environ.get("NM_HOST") or socket.gethostname())

    def chunks(self, spec: Spec, split: int) -> Iterator[Chunk]:
        return read_split(self._stdin, self.files, spec, split)

    def task_numbers(self, spec: Spec) -> Sequence[int]:
        return bind(spec, self.files)

    def reduce_tasks(self, spec: Spec) -> int:
        return int(task_setting("mapreduce.job.reduces", "mapred.reduce.tasks"))

    def store(self, spec: Spec) -> Store | None:
        return open_store(spec.shuffle.store, spec.job_id, self.files) if spec.shuffle.store else None

    def tell_counters(self, counters: Counters) -> None:
        for group, amounts in counters.items():
            for name, amount in amounts.items():
                os.write(2, _counter_line(group, name, amount))


def serve(spec: Spec, phase: str) -> None:
    # pyarrow's allocator would reserve 1 GB at once, which YARN counts against the task's virtual memory.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    stdin = io.BufferedReader(io.FileIO(0), 1 << 20)
    context = HadoopContext(stdin, take_over(spec))
    stdin.peek(1)  # on 0.20, a counter that comes before the first input fails the task
    timeout = os.environ.get("mapreduce_task_timeout") or os.environ.get("mapred_task_timeout")  # noqa: SIM112
    start_heartbeat(int(timeout or _DEFAULT_TIMEOUT_MS) / 1000, _counter_line("mrjob-lelb", "heartbeats", 1))
    with leaving_word(spec.job_dir, context):
        if phase == "reducer":
            run_reduce(spec, context)
            return
        split = int(read_frame(stdin))
        is_spare = split >= len(spec.splits)
        if not is_spare:
            run_map(spec, split, context)


def _counter_line(group: str, name: str, amount: int) -> bytes:
    return f"reporter:counter:{group},{name},{amount}\n".encode()
