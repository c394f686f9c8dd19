"""A task's process under Hadoop Streaming."""

from __future__ import annotations

import os
import socket
import threading
import time
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._backends.failures import leaving_word
from mrjob_lelb._backends.hadoop.binding import bind, short_host
from mrjob_lelb._backends.hadoop.frames import read_frame, read_from_frames
from mrjob_lelb._backends.process import attempt_and_output, take_over, task_setting
from mrjob_lelb._engine.context import Counters, TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Store, open_store
from mrjob_lelb._engine.task import run_map, run_reduce
from mrjob_lelb._io.hadoop_files import HadoopFiles
from mrjob_lelb._io.splits import Chunk

_HEARTBEAT_SECONDS = 30


class HadoopContext(TaskContext):
    """Input comes from the shim's input format, and files through its server in the task's JVM."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO) -> None:
        attempt, output = attempt_and_output()
        super().__init__(attempt, output, ".", stdout, stdin, HadoopFiles(task_setting("lelb.files")))
        self._stdin = stdin

    def host(self, planned_host: str) -> str:
        return short_host(socket.gethostname())

    def chunks(self, spec: Spec, split: int) -> Iterator[Chunk]:
        return read_from_frames(self._stdin, spec.sources, spec.splits[split], spec.budget.batch)

    def task_numbers(self, spec: Spec) -> Sequence[int]:
        return bind(spec, self.files)

    def reduce_tasks(self, spec: Spec) -> int:
        return int(task_setting("mapreduce.job.reduces", "mapred.reduce.tasks"))

    def store(self, spec: Spec) -> Store | None:
        return open_store(spec.shuffle.store, spec.job_id, self.files) if spec.shuffle.store else None

    def tell_counters(self, counters: Counters) -> None:
        for group, amounts in counters.items():
            for name, amount in amounts.items():
                os.write(2, f"reporter:counter:{group},{name},{amount}\n".encode())


def serve(spec: Spec, phase: str) -> None:
    stdin = open(0, "rb", buffering=1 << 20)  # noqa: SIM115
    context = HadoopContext(stdin, take_over(spec))
    threading.Thread(target=_heartbeat, daemon=True).start()
    with leaving_word(spec.job_dir, context):
        if phase == "mapper":
            run_map(spec, int(read_frame(stdin)), context)
        else:
            run_reduce(spec, context)


def _heartbeat() -> None:
    """Our output bypasses Streaming, which would take a working task for a hung one."""
    while True:
        used = time.process_time()
        time.sleep(_HEARTBEAT_SECONDS)
        if time.process_time() - used > 0.01:
            os.write(2, b"still working\n")
