"""--max-errors in the job's process: a call that raises gives nothing, and the job goes on.

Each function here puts a guard in place of a phase's `call`, so without the flag no loop pays for it.
"""

from __future__ import annotations

import os
import sys
import tempfile
import traceback
from types import FrameType
from typing import IO, Any, Callable, Iterable, Iterator, TypeVar

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._engine.raised import Raised
from mrjob_lelb._user.loading.isolation import is_users_module
from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.process.streams import Output, naming_spool_faults
from mrjob_lelb._user.records.codec import Pair

#: An instance's message, with the fields of a `Raised`.
RAISED = "raised"

_NEVER_SKIPPED = (LELBError, MemoryError)
_IMMUTABLE = frozenset({str, int, float, bool, type(None)})
_MOST_HELD_PAIRS = 1 << 14
_LONGEST_MESSAGE = 1000

T = TypeVar("T")


def raised(error: Exception, who: str, item: bytes, place: tuple[int, int] | None = None) -> Raised:
    """Raise it again if it is no fault of one row or key."""
    if isinstance(error, _NEVER_SKIPPED):
        raise error
    frames = [each for each in traceback.walk_tb(error.__traceback__) if not _is_ours(each[0])]
    own = [each for each in frames if is_users_module(sys.modules.get(each[0].f_globals.get("__name__", "")))]
    own = own or frames[:1]  # the job is installed as a library is
    at = f"{os.path.basename(own[-1][0].f_code.co_filename)}:{own[-1][1]}" if own else "its output"
    message = str(traceback.TracebackException(type(error), error, None))  # the error's own `str` might raise
    return Raised(who, item, place, type(error).__name__, message[:_LONGEST_MESSAGE], at)


def _is_ours(frame: FrameType) -> bool:
    """Or that of a protocol, which we call."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("mrjob_lelb", "mrjob", "json")


def guarded(
    function: Callable[..., T], output: Output, on_error: Callable[[Exception], None]
) -> Callable[..., T | None]:
    """If `function` raises, what it has written to `output` is dropped."""

    def call(*arguments: Any) -> T | None:
        output.hold()
        try:
            result = function(*arguments)
        except _NEVER_SKIPPED:
            raise
        except Exception as error:
            output.drop_held()
            on_error(error)
            return None
        output.release()
        return result

    return call


def guard_writing(phase: Phase, on_error: Callable[[Exception], None]) -> None:
    """For a phase whose pairs are the step's rows."""
    call, add, write = phase.call, phase.output.add, phase.writer()

    def written(key: Any, value: Any) -> None:
        add(call(key, value), write)

    phase.call = guarded(written, phase.output, on_error)


def guard_combiner(combiner: Phase) -> None:
    """It has only some of a key's values. So where it raises it passes them on, and the reducer decides."""
    call, held = combiner.call, holder(combiner)
    attempt = guarded(lambda key, values: held(call(key, iter(values))), combiner.output, lambda _: None)

    def combine(key: Any, given: Iterable[Any]) -> Iterable[Pair]:
        values = list(given)
        untouched = held((key, value) for value in values)
        pairs = attempt(key, values)
        return untouched if pairs is None else pairs

    combiner.call = combine


def holder(phase: Phase) -> Callable[[Iterable[Pair] | None], Iterable[Pair]]:
    """A function that takes all of a call's pairs, each as it is when it is yielded."""
    write, read = phase.writer(), phase.shuffle_reader()

    def read_back(first: list[Pair], spool: IO[bytes]) -> Iterator[Pair]:
        yield from first
        with spool:
            spool.seek(0)
            yield from (read(line[:-1]) for line in spool)

    def held(given: Iterable[Pair] | None) -> Iterable[Pair]:
        pairs, first = iter(given or ()), []
        for key, value in pairs:
            is_fixed = type(key) in _IMMUTABLE and type(value) in _IMMUTABLE
            first.append((key, value) if is_fixed else read(write(key, value)))
            if len(first) == _MOST_HELD_PAIRS:
                break
        else:
            return first
        with naming_spool_faults():
            spool = tempfile.TemporaryFile()  # noqa: SIM115
        for key, value in pairs:
            line = write(key, value)
            with naming_spool_faults():
                spool.write(line + b"\n")
        return read_back(first, spool)

    return held
