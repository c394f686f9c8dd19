"""The rows, keys and groups that a task skips under --max-errors, and the count that all tasks share."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from typing import BinaryIO, NamedTuple

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import printable, shorten
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Allowance, Spec
from mrjob_lelb._io.files import read_file, write_file

_DIGEST_BYTES = 8
_SHARES = 4  # the tasks together keep at most this fraction of the limit to themselves


class Raised(NamedTuple):
    """One exception of a user's code. It is plain data, so that it can come from a child process."""

    who: str  # "mapper", "reducer" or "function"
    item: bytes  # the row, or the key as the user should read it
    place: tuple[int, int] | None  # a row's source and offset
    exception: str  # its class
    message: str
    at: str  # the file and line in the user's code

    @property
    def cause(self) -> str:
        return f"{self.exception}: {self.message}" if self.message else self.exception

    def stored(self) -> bytes:
        return json.dumps([self.who, self.item.decode("latin-1"), *self[2:]]).encode() + b"\n"

    @classmethod
    def loaded(cls, line: bytes) -> Raised:
        who, item, place, *rest = json.loads(line)
        return cls(who, item.encode("latin-1"), place and tuple(place), *rest)


class TooManyErrors(DataError):
    """With the one that passed the limit."""

    def __init__(self, last: Raised, most: int) -> None:
        on_key = "" if last.place else f" on key {shorten(last.item)}"
        super().__init__(
            f"the {last.who} failed{on_key}, at {last.at}: {printable(last.cause)}\n"
            f"that makes more errors than --max-errors {most} allows"
        )
        self.place = last.place


class Errors:
    """Writes them to a file of this attempt's own. Only the winner's figures name that file to the driver.

    So that the step stops soon after the limit is passed, tasks also leave digests of what they skipped in
    one directory. What several attempts have met has the same digest in each, and counts once.
    """

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        self._spec, self._files = spec, context.files
        self._allowance = spec.errors or Allowance()  # a checkpoint may have errors from a run that had one
        self._path = ""
        self._stream: BinaryIO | None = None
        self._count = 0
        self._unshared: list[bytes] = []  # digests

    def add(self, raised: Raised) -> None:
        """Raise if it is one too many."""
        allowance = self._allowance
        self._count += 1
        if self._count > allowance.left:
            raise TooManyErrors(raised, allowance.most)
        if not self._stream:
            self._path = f"{self._spec.job_dir}/bad-records/{os.urandom(8).hex()}"
            self._stream = self._files.create(self._path)
        self._stream.write(raised.stored())
        self._last = raised
        self._unshared.append(
            hashlib.blake2b(repr(raised.place or raised.item).encode(), digest_size=_DIGEST_BYTES).digest()
        )
        if len(self._unshared) * _SHARES * allowance.workers > allowance.left:
            self._share()

    def figures(self) -> dict[str, str]:
        """For the task's stats, once it has run the user's code."""
        if not self._stream:
            return {}
        self._stream.close()
        if self._unshared:
            self._share()
        return {"errors": self._path}

    def _share(self) -> None:
        allowance, files = self._allowance, self._files
        directory = f"{allowance.directory}/{self._spec.job_id}"
        digests, self._unshared = b"".join(self._unshared), []
        with contextlib.suppress(OSError):  # the driver counts them in any case, after the step
            write_file(files, f"{directory}/{os.urandom(8).hex()}", digests)
            shared = list(files.children(directory))
            if sum(entry.size for entry in shared) <= allowance.left * _DIGEST_BYTES:
                return
            distinct = {
                data[end - _DIGEST_BYTES : end]
                for data in (read_file(files, entry.path) for entry in shared)
                for end in range(_DIGEST_BYTES, len(data) + 1, _DIGEST_BYTES)
            }
            if len(distinct) > allowance.left:
                raise TooManyErrors(self._last, allowance.most)
