"""What a job finds as `self.stdin`, `self.stdout` and `self.stderr`."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import re
import sys
import tempfile
from typing import IO, Any, Callable, Iterable, Iterator, TextIO

from mrjob_lelb._core.errors import DataError, LELBError, cause_of
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._user.records.codec import Pair, Write

_COUNTER = re.compile(rb"reporter:counter:([^,]*),([^,]*),(-?\d+)\s*")
_BATCH_BYTES = 1 << 17
_KEY_OVERHEAD = 32
_LINE_FEED = 10
_PROMPTS = ("cmd", "code", "pdb", "ipdb", "IPython")  # the modules that ask for a debugger's commands


class Reporter(io.RawIOBase):
    """Standard error. Counters are summed, since a line for each increment would cost more than the job."""

    def __init__(self, counters: Counters, pass_on: Callable[[bytes], object]) -> None:
        self.counters = counters
        self._pass_on = pass_on

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def close(self) -> None:
        """Several wrappers share it, and the first to be dropped would close it."""

    def write(self, data: Any) -> int:
        for line in bytes(data).splitlines(keepends=True):
            found = _COUNTER.fullmatch(line)
            if found:
                group = self.counters.setdefault(found[1].decode(errors="replace"), {})
                name = found[2].decode(errors="replace")
                group[name] = group.get(name, 0) + int(found[3])
            else:
                self._pass_on(line)
        return len(data)


class Input(io.BufferedIOBase):
    """Standard input. A line that the job takes from here is not given to its mapper, as under mrjob."""

    def __init__(self) -> None:
        self.next_line: Callable[[], bytes] = _no_lines
        self._rest = b""

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """A wrapper that the job drops would close it."""

    def readline(self, size: int | None = -1) -> bytes:
        line = self._rest or self.next_line()
        end = len(line) if size is None or size < 0 else size
        self._rest = line[end:]
        return line[:end]

    def read1(self, size: int = -1) -> bytes:
        return self.readline(size)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(self)
        data = b""
        while len(data) < size and (line := self.readline(size - len(data))):
            data += line
        return data


class InputText(io.TextIOWrapper):
    """`sys.stdin`. A debugger would take the rows for its commands, and the mapper would never see them."""

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        if str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0] in _PROMPTS:
            os.write(2, b"\na debugger has no terminal in a task: run with -r inline --in-process\n")
            os._exit(1)  # the job's code could catch an exception, and go on without that row
        return super().readline(size)


def _no_lines() -> bytes:
    raise DataError(
        "only a mapper can read its standard input; override run_reducer, and the step runs as stock mrjob"
    )


class Output(io.BufferedIOBase):
    """Standard output: the rows that a job yields and those that it writes itself, in their order.

    `emit` gets batches of whole lines, each with its shuffle keys and the place at which each key's rows end.
    Without `emit`, lines wait for `take_lines`.
    """

    def __init__(self) -> None:
        self.emit: Callable[[bytes, list[bytes], list[int]], None] | None = None
        self.pending = bytearray()
        self._key: bytes | None = None
        self._keys: list[bytes] = []
        self._ends: list[int] = []
        self._rows = self._counted = 0  # the rows before that place in `pending`
        self._room = _BATCH_BYTES  # for more keys
        self._wrapped = False
        self._held_from: int | None = None  # in `pending`
        self._spool: IO[bytes] | None = None  # the start of what is held, where that is much

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        self._wrapped = True  # a TextIOWrapper asks this of the stream that it is put around
        return False

    def close(self) -> None:
        """A wrapper that the job drops would close it."""

    def write(self, data: Any) -> int:
        self.pending += data
        if self.emit and len(self.pending) >= _BATCH_BYTES and b"\n" in data:
            self._drain()
        return len(data)

    def begin(self, shuffle_key: bytes) -> None:
        """What is written from now on belongs to this key."""
        if self._key is not None and self.pending and self.pending[-1] == _LINE_FEED:
            self._keys.append(self._key)
            self._ends.append(len(self.pending))
            self._room -= len(self._key) + _KEY_OVERHEAD
            if self._room < 0:
                self._key = None
                self._drain()
        self._key = shuffle_key

    def add(self, pairs: Iterable[Pair] | None, write: Write) -> int:
        """Write what a call of the job's code yields, and return the number of pairs."""
        pending, count = self.pending, 0
        for key, value in pairs or ():
            pending += write(key, value)
            pending += b"\n"
            count += 1
            if len(pending) >= _BATCH_BYTES:
                self._drain()
        return count

    def hold(self) -> None:
        """What is written from now on waits for `release` or `drop_held`."""
        self._held_from = len(self.pending)

    def release(self) -> None:
        start, spool, self._held_from, self._spool = self._held_from, self._spool, None, None
        if spool:
            last = self.pending[start:]
            del self.pending[start:]
            with spool:
                spool.seek(0)
                while data := spool.read(_BATCH_BYTES):
                    self.write(data)
            self.pending += last
        if len(self.pending) >= _BATCH_BYTES:
            self._drain()

    def drop_held(self) -> None:
        del self.pending[self._held_from :]
        if self._spool:
            self._spool.close()
        self._held_from = self._spool = None

    def rows(self) -> int:
        """How many have been written so far."""
        self._rows += self.pending.count(b"\n", self._counted)
        self._counted = len(self.pending)
        return self._rows

    def take_lines(self) -> list[bytes]:
        *lines, unfinished = bytes(self.pending).split(b"\n")
        self.pending[:] = unfinished
        return [line.rstrip(b"\r") for line in lines]

    def finish(self) -> None:
        """Do what the end of the job's process would: flush its wrappers, and end the last line."""
        for found in gc.get_objects() if self._wrapped else ():
            if type(found) is io.TextIOWrapper and found.buffer is self:
                found.flush()
        if self.pending and self.pending[-1] != _LINE_FEED:
            self.pending += b"\n"
        self._drain()

    def _set_held_aside(self, start: int) -> None:
        if len(self.pending) - start >= _BATCH_BYTES:
            with naming_spool_faults():
                self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115
                self._spool.write(self.pending[start:])
            del self.pending[start:]

    def _drain(self) -> None:
        if self._held_from is not None:
            return self._set_held_aside(self._held_from)
        end = self.pending.rfind(b"\n") + 1
        if not end or not self.emit:
            return
        if self._key is not None:
            self._keys.append(self._key)
            self._ends.append(end)
        self.rows()
        data = bytes(self.pending[:end])
        del self.pending[:end]
        self._counted -= end
        keys, ends, self._keys, self._ends = self._keys, self._ends, [], []
        self._room = _BATCH_BYTES
        self.emit(data, keys, ends)


@contextlib.contextmanager
def naming_spool_faults() -> Iterator[None]:
    """A full disk must not pass for an error of the job's on one row."""
    try:
        yield
    except OSError as error:
        raise LELBError(f"cannot hold a call's rows in {tempfile.gettempdir()}: {cause_of(error)}") from None


class Streams:
    """Standard input, output and error of one instance of the job. It also finds them in `sys`."""

    def __init__(self, stderr: Reporter) -> None:
        self.stdin, self.stdout, self.stderr = Input(), Output(), stderr
        self.printed_lines = 0  # to `sys.stdout`, which stock mrjob takes for rows

    def texts(self) -> tuple[TextIO, TextIO, TextIO]:
        """For `sys`. Text goes to standard error, so that a stray `print` stays out of the results."""
        streams = self

        class Printing(io.TextIOWrapper):
            """Its bytes are the job's rows, as `self.stdout` is under mrjob."""

            buffer = streams.stdout  # type: ignore[assignment]

            def write(self, text: str) -> int:
                written = super().write(text)
                streams.printed_lines += text.count("\n")
                return written

        return (
            InputText(self.stdin, "utf-8"),  # type: ignore[arg-type]
            Printing(self.stderr, "utf-8", "backslashreplace", line_buffering=True),  # type: ignore[arg-type]
            io.TextIOWrapper(self.stderr, "utf-8", "backslashreplace", line_buffering=True),  # type: ignore[type-var]
        )
