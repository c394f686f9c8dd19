"""One map or reduce task, from its standard input to its figures."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import socket
import sys
import threading
import time
import traceback
from collections import Counter
from functools import partial
from typing import Any, BinaryIO, Callable, Iterator

from mrjob_lelb._backends.hadoop.binding import bind, short_host
from mrjob_lelb._core.errors import DataError, LELBError, cause_of
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery, deliveries
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import open_store
from mrjob_lelb._io.files import Files, LocalFiles, write_file
from mrjob_lelb._io.hadoop_files import HadoopFiles
from mrjob_lelb._io.splits import Chunk, read_frame, read_from_files, read_from_frames

_HEARTBEAT_SECONDS = 30


def claim_stdout() -> BinaryIO:
    """Take the real standard output. Whatever else writes to it, a stray print, goes to stderr."""
    stdout = os.fdopen(os.dup(1), "wb", buffering=1 << 16)
    os.dup2(2, 1)
    return stdout


def _keep_freed_memory() -> None:
    """glibc would hand every batch's buffer back to the kernel, and fault it in again for the next."""
    trim_threshold, mmap_threshold = -1, -3
    with contextlib.suppress(ImportError, AttributeError):  # not every Python has ctypes, or glibc
        import ctypes

        ctypes.CDLL(None).mallopt(trim_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 8 << 20)


def _setting(*names: str) -> str:
    """A job property, under the first of its names that Streaming has put in the environment."""
    return next(filter(None, (os.environ.get(name.replace(".", "_")) for name in names)))


class Task:
    def __init__(self, spec: Spec, make_kernel: Callable[[Spec], Kernel], stdin: BinaryIO) -> None:
        self._spec = spec
        self._make_kernel = make_kernel
        self._stdin = stdin
        self._stdout = claim_stdout()
        _keep_freed_memory()
        gc.set_threshold(50_000)  # a buffer is many small lists, and none of them is garbage
        self._files: Files = HadoopFiles(_setting("lelb.files")) if spec.on_hadoop else LocalFiles()
        self._attempt = _setting("mapreduce.task.attempt.id", "mapred.task.id")
        self._output = _setting("mapreduce.task.output.dir", "mapred.work.output.dir")
        self._start_clocks()

    def map(self) -> None:
        with self._reporting():
            spec = self._spec
            number = int(read_frame(self._stdin) if spec.on_hadoop else self._stdin.read())
            kernel = self._make_kernel(spec)
            chunks = self._read_split(number, kernel)
            planned_host = spec.hosts[spec.splits[number].node]
            stats = partial(self._map_stats, kernel, number, planned_host)
            if spec.map_only:
                parts = Parts(spec, self._files, f"{self._output}/parts", [number], [])
                kernel.map_to_output(chunks, number, parts)
                parts.close()
                self._write_stats(number, {"maps": [stats()], "output_records": parts.rows})
                return
            binding = partial(bind, spec, self._files)
            sender = Sender(spec, number, self._host(planned_host), self._stdout, self._store(), binding)
            kernel.map(chunks, sender)
            sender.finish(kernel.last_key, stats)

    def reduce(self) -> None:
        with self._reporting():
            spec = self._spec
            tasks = int(_setting("mapreduce.job.reduces", "mapred.reduce.tasks"))
            for delivery in deliveries(self._stdin, spec, self._store(), tasks):
                kernel = self._make_kernel(spec)
                parts = Parts.of_reducer(spec, self._files, f"{self._output}/parts", delivery.reducer)
                kernel.reduce(delivery, parts)
                delivery.verify()
                parts.close()
                maps = [manifest["stats"] for manifest in delivery.manifests.values() if "stats" in manifest]
                reducer = self._reducer_stats(kernel, delivery)
                self._write_stats(
                    delivery.reducer, {"maps": maps, "reducer": reducer, "output_records": parts.rows}
                )
                self._start_clocks()

    def _read_split(self, number: int, kernel: Kernel) -> Iterator[Chunk]:
        spec = self._spec
        what = (spec.sources, spec.splits[number], spec.batch_bytes)
        chunks = (
            read_from_frames(self._stdin, *what) if spec.on_hadoop else read_from_files(self._files, *what)
        )
        for chunk in chunks:
            kernel.tally["input_bytes"] += len(chunk.data)
            yield chunk

    def _store(self) -> Any:
        spec = self._spec
        return spec.store and open_store(spec.store, spec.job_id, self._files if spec.on_hadoop else None)

    def _host(self, planned_host: str) -> str:
        return short_host(socket.gethostname()) if self._spec.on_hadoop else planned_host

    def _start_clocks(self) -> None:
        self._started, self._cpu_started = time.time(), time.process_time()

    def _stats(self, kernel: Kernel, planned_host: str) -> dict[str, Any]:
        return {
            "host": self._host(planned_host),
            "planned_host": planned_host,
            "task_id": self._attempt,
            "kernel": kernel.name,
            "start": self._started,
            "seconds": time.time() - self._started,
            "cpu_seconds": time.process_time() - self._cpu_started,
            "counters": kernel.counters,
        }

    def _map_stats(self, kernel: Kernel, number: int, planned_host: str) -> dict[str, Any]:
        return {**self._stats(kernel, planned_host), "number": number, "tally": kernel.tally}

    def _reducer_stats(self, kernel: Kernel, delivery: Delivery) -> dict[str, Any]:
        bytes_from: Counter[str] = Counter()
        for manifest in delivery.manifests.values():
            bytes_from[manifest["host"]] += manifest["sent"].get("bytes", 0)
        return {
            **self._stats(kernel, self._spec.host_of(delivery.reducer)),
            "number": delivery.reducer,
            "records": sum(manifest["sent"].get("rows", 0) for manifest in delivery.manifests.values()),
            "bytes_from": bytes_from,
            "top_keys": [{"key": shorten(key), "records": records} for records, key in kernel.top_keys],
        }

    def _write_stats(self, number: int, stats: dict[str, Any]) -> None:
        """Beside the parts, so that Hadoop commits the figures of the winning attempt alone."""
        write_file(self._files, f"{self._output}/stats/{number:06d}", json.dumps(stats).encode())

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        """Leave any error where the driver finds it: task logs are out of its reach."""
        if self._spec.on_hadoop:
            threading.Thread(target=_heartbeat, daemon=True).start()
        try:
            yield
        except Exception as error:
            message = str(error) if isinstance(error, LELBError) else traceback.format_exc()
            if isinstance(error, OSError):
                message = f"a task cannot write to {error.filename or self._output}: {cause_of(error)}"
            report = json.dumps(
                {
                    "message": message,
                    "place": getattr(error, "place", None),
                    "final": isinstance(error, DataError),
                }
            )
            with contextlib.suppress(OSError):
                print(message, file=sys.stderr, flush=True)
            with contextlib.suppress(OSError):
                write_file(self._files, f"{self._spec.job_dir}/errors/{self._attempt}", report.encode())
            raise SystemExit(1) from None


def _heartbeat() -> None:
    """Our output bypasses Streaming, which would take a working task for a hung one."""
    while True:
        used = time.process_time()
        time.sleep(_HEARTBEAT_SECONDS)
        if time.process_time() - used > 0.01:
            os.write(2, b"still working\n")
