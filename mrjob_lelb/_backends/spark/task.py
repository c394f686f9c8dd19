"""A task in one of Spark's Python workers. The worker is used again, so the task leaves it as it was."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import tempfile
from typing import IO, Any, Iterable, Iterator, Mapping, NamedTuple

from mrjob_lelb._backends.failures import leaving_word
from mrjob_lelb._backends.hadoop.binding import short_host
from mrjob_lelb._backends.process import without_unused_modules
from mrjob_lelb._backends.spark.sharing import SharingFiles
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.registry import load
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Store, open_store
from mrjob_lelb._engine.task import run_map, run_reduce
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.hadoop_files import HadoopFiles

# Starts a record that is no line of the engine's, but names a map attempt that has written files.
_WROTE_FILES = b"!"


class Orders(NamedTuple):
    """What all tasks of a step are told."""

    spec: str
    attempts: str  # the directory in which each attempt has its own
    job_files: str  # the directory that has them, on the executor's host
    environment: Mapping[str, str]
    shared: str  # for `SharingFiles`


class ExecutorContext(TaskContext):
    """Files go through the shim's server in the executor."""

    def host(self, planned_host: str) -> str:
        return short_host(socket.gethostname())

    def store(self, spec: Spec) -> Store | None:
        return open_store(spec.shuffle.store, spec.job_id, self.files) if spec.shuffle.store else None


def map_task(orders: Orders, split: int, records: Iterator[bytes]) -> Iterator[bytes]:
    """Yields a reducer's number and a line in turn. Without reducers, it yields its attempt's name."""
    address, _seat = records
    with _running(orders, "map", split, address) as (spec, context):
        run_map(spec, split, context)
        if spec.map_only:
            yield context.attempt.encode()
            return
        # The engine pushes and Spark pulls, so the lines have waited in a file.
        context.outbox.seek(0)
        for line in context.outbox:
            yield struct.pack(">q", int(line[:5]))
            yield line
        if context.files.stat(context.output):
            yield struct.pack(">q", 0)
            yield _WROTE_FILES + context.attempt.encode()


def reduce_task(orders: Orders, number: int, records: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the names of the attempts whose files count, if this one wins."""
    with _running(orders, "reduce", number, next(records)) as (spec, context):
        winners = [context.attempt.encode()]

        def lines() -> Iterator[bytes]:
            for record in records:
                if record.startswith(_WROTE_FILES):
                    winners.append(record[1:])
                else:
                    yield record

        with tempfile.TemporaryFile(dir=context.scratch) as spool:
            context.inbox = in_order(lines(), spool)
            run_reduce(spec, context)
    yield b" ".join(winners)


def in_order(lines: Iterable[bytes], spool: IO[bytes]) -> Iterator[bytes]:
    """Spark fetches in any order. The lines wait in `spool`, and only their addresses are sorted."""
    places = []
    offset = 0
    for line in lines:
        places.append((line[: line.index(b"\t")], offset, len(line)))
        offset += spool.write(line)
    spool.flush()
    places.sort()
    for _, offset, length in places:
        yield os.pread(spool.fileno(), length, offset)


@contextlib.contextmanager
def _running(orders: Orders, phase: str, number: int, address: bytes) -> Iterator[tuple[Spec, TaskContext]]:
    from pyspark import TaskContext as SparkTask

    spark: Any = SparkTask.get()
    spec = Spec.loads(orders.spec.encode())
    files = AnyFiles(HadoopFiles(address.decode()), SharingFiles(orders.shared))
    if not files.stat(spec.job_dir):
        raise LELBError(
            f"{socket.gethostname()} does not see {spec.job_dir}; "
            "give a --spark-tmp-dir that all executors reach"
        )
    task = f"task_{spec.job_id}_{phase[0]}_{number:06d}"
    attempt = f"{task.replace('task', 'attempt')}_{spark.taskAttemptId()}"  # unique in the application
    output = f"{orders.attempts}/{attempt}"
    # Spark removes its own directories, so nothing stays behind a task that was killed.
    disks = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
    with tempfile.TemporaryDirectory(prefix="lelb-", dir=disks[number % len(disks)] or None) as relative:
        scratch = os.path.abspath(relative)
        for name in os.listdir(orders.job_files):
            os.symlink(os.path.abspath(f"{orders.job_files}/{name}"), f"{scratch}/{name}")
        own = {
            ("mapreduce_task_id", "mapred_tip_id"): task,
            ("mapreduce_task_attempt_id", "mapred_task_id"): attempt,
            ("mapreduce_task_ismap", "mapred_task_is_map"): str(phase == "map").lower(),
            ("mapreduce_task_partition", "mapred_task_partition"): str(number),
            ("mapreduce_task_output_dir", "mapred_work_output_dir"): output,
            ("mapreduce_job_local_dir", "job_local_dir"): scratch,
        }
        environment = {**orders.environment, **{name: own[names] for names in own for name in names}}
        with tempfile.TemporaryFile(dir=scratch) as outbox:
            context = ExecutorContext(
                attempt, output, scratch, outbox, (), files, environment, shares_process=True
            )
            try:
                with leaving_word(spec.job_dir, context):
                    _load_twin(spec)
                    yield spec, context
            except SystemExit:
                raise LELBError(
                    f"the task failed ({attempt}), and has left the cause for the driver"
                ) from None


def _load_twin(spec: Spec) -> None:
    kernel = load(spec.code.kernel)
    if kernel.twins:  # only this job runs in this worker, so nobody misses numpy in its pyarrow
        with without_unused_modules():
            kernel.load_twin(spec)
