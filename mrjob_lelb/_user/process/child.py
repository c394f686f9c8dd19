"""Users' code in a child process, so that none of its state outlives one input file or one reducer.

The task keeps the files, the sockets and the shuffle. The child asks it for input and hands it output over
a socket pair, as plain data. Only the child ever starts an exchange, so neither side can block the other.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import marshal
import os
import selectors
import socket
import sys
import threading
import time
from functools import partial
from typing import Any, Callable, ContextManager, Iterator

from mrjob_lelb._core import errors
from mrjob_lelb._core.children import Child, describe_exit
from mrjob_lelb._core.errors import JobError, LELBError
from mrjob_lelb._core.tracebacks import users_traceback

Emit = Callable[[Any], None]
#: Takes the input's items and a function to hand output to. What it returns goes back to the task.
Work = Callable[[Iterator[Any], Emit], Any]

_WANTS_INPUT, _OUTPUT, _RESULT, _FAILURE = range(4)
_LENGTH_BYTES = 8
_ALONE = contextlib.nullcontext()
_COMPRESSORS = ("gzip", "bz2", "lzma")


def run_in_child(
    name: str,
    work: Work,
    items: Iterator[Any],
    take: Emit,
    hear: Callable[[bytes], None],
    due: float | None = None,
) -> Any:
    """`work(items, take)`, with `work` in a child. `hear` gets what it prints, and `name` is for errors.

    If the monotonic clock passes `due`, the child is killed and TimeoutError raised.
    """
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            child = Child(partial(_be_child, work, theirs, ours))
        try:
            ending = _serve(ours, child, items, take, hear, due)
            child.has_ended(wait=True)
            hear(child.read_rest())
        finally:
            child.end()
    if ending is None:
        raise JobError(f"{name} {describe_exit(child.status or 0)}", None)
    kind, content = ending
    if kind == _FAILURE:
        raise _rebuilt(*content)
    return content


def _serve(
    link: socket.socket,
    child: Child,
    items: Iterator[Any],
    take: Emit,
    hear: Callable[[bytes], None],
    due: float | None,
) -> tuple[int, Any] | None:
    """Answer the child until its last message, and return that. None means that it died."""
    with selectors.PollSelector() as selector:
        selector.register(link, selectors.EVENT_READ)
        selector.register(child.printed, selectors.EVENT_READ)
        while True:
            left = None if due is None else due - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError
            for ready, _ in selector.select(left):
                if ready.fd == child.printed:
                    text = child.read()
                    hear(text)
                    if not text:
                        selector.unregister(child.printed)
                    continue
                message: tuple[int, Any] | None = _receive(link)
                if message is None or message[0] in (_RESULT, _FAILURE):
                    return message
                if message[0] == _OUTPUT:
                    take(message[1])
                    continue
                item = next(items, None)
                with contextlib.suppress(ConnectionError):  # the next read finds the child gone
                    _send(link, item)


def _be_child(work: Work, link: socket.socket, tasks_end: socket.socket) -> None:
    sending = threading.Lock()  # a thread may report progress

    def items() -> Iterator[Any]:
        while True:
            _send(link, (_WANTS_INPUT, None), sending)
            item = _receive(link)
            if item is None:
                return
            yield item

    tasks_end.close()
    atexit._clear()  # the task's exit handlers are none of the job's
    # The task learns of our death when the link closes, so the job's own children must not keep it open.
    os.register_at_fork(after_in_child=link.close)
    ending: tuple[int, Any]
    try:
        ending = _RESULT, work(items(), lambda output: _send(link, (_OUTPUT, output), sending))
        end_as_python_does()
    except LELBError as error:
        ending = _FAILURE, (type(error).__name__, str(error), getattr(error, "place", None))
    except BaseException as error:
        ending = _FAILURE, (JobError.__name__, f"the job failed:\n{users_traceback(error)}", None)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    _send(link, ending, sending)


def end_as_python_does() -> None:
    """Wait for the job's threads and pools, run its exit handlers, and close the files that it left open."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for file in sorted(_open_files(), key=_depth):
        with contextlib.suppress(Exception):
            file.flush()
            if type(file).__module__ in _COMPRESSORS:  # they write their last block when closed
                file.close()


def _open_files() -> list[Any]:
    found = gc.get_objects()
    base = io.IOBase.__mro__[1]  # no abstract class, which would search all its subclasses for each type
    file_types = {kind for kind in set(map(type, found)) if issubclass(kind, base)}
    return [each for each in found if type(each) in file_types]


def _depth(file: Any) -> int:
    """Text comes before a compressor, and that before the file which it writes to."""
    return 0 if isinstance(file, io.TextIOBase) else 1 if type(file).__module__ in _COMPRESSORS else 2


def _rebuilt(name: str, message: str, place: tuple[int, int] | None) -> LELBError:
    kind: Any = getattr(errors, name, LELBError)
    error: LELBError = kind.__new__(kind, message)
    vars(error)["place"] = place
    return error


def _send(link: socket.socket, message: Any, sending: ContextManager[Any] = _ALONE) -> None:
    data = marshal.dumps(message)
    with sending:
        link.sendall(len(data).to_bytes(_LENGTH_BYTES, "big"))
        link.sendall(data)


def _receive(link: socket.socket) -> Any:
    """The next message, or None if the other side is gone."""
    try:
        return marshal.loads(_exactly(link, int.from_bytes(_exactly(link, _LENGTH_BYTES), "big")))
    except ConnectionError:
        return None


def _exactly(link: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        more = link.recv(count - len(data), socket.MSG_WAITALL)
        if not more:
            raise ConnectionResetError
        data += more
    return data
