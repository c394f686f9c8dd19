"""The file layout: one data file per map attempt, whose index travels as the map's output."""

from __future__ import annotations

import contextlib
import os
from collections import Counter, defaultdict
from functools import partial
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.secrets import redacted
from mrjob_lelb._engine.stores.store import Parcel, Ticket, retried
from mrjob_lelb._io.files import Files, side_by_side


class FileStore:
    """With `{host}` in its root, an attempt has a file for each host that it sends to."""

    def __init__(self, uri: str, root: str, job_id: str, files: Files) -> None:
        self.name = f"shuffle store {redacted(uri)}"
        self._files = files
        self._root = f"{root.rstrip('/')}/lelb-{job_id}"
        self._attempt = os.urandom(8).hex()
        self._writing: dict[str, BinaryIO] = {}
        self._written: Counter[str] = Counter()

    def put(self, parcels: Sequence[Parcel]) -> list[str]:
        places = []
        with self._naming_faults():
            for parcel in parcels:
                path = f"{self._directory(parcel.host)}/{self._attempt}"
                if path not in self._writing:
                    self._writing[path] = retried(partial(self._files.create, path), (OSError,))
                places.append(f"{parcel.host} {self._attempt} {self._written[path]}")
                self._writing[path].write(parcel.data)
                self._written[path] += len(parcel.data)
        return places

    def finish(self) -> None:
        with self._naming_faults():
            for stream in self._writing.values():
                stream.close()

    def get(self, reducer: int, tickets: Sequence[Ticket]) -> list[bytes]:
        ranges: dict[str, list[tuple[int, Ticket]]] = defaultdict(list)
        for ticket in tickets:
            host, attempt, offset = ticket.place.rsplit(" ", 2)
            ranges[f"{self._directory(host)}/{attempt}"].append((int(offset), ticket))

        def read(path: str) -> dict[Ticket, bytes]:
            return retried(partial(self._read, path, ranges[path]), (OSError,))

        with self._naming_faults():
            found = {
                ticket: data for some in side_by_side(read, list(ranges)) for ticket, data in some.items()
            }
        return [found[ticket] for ticket in tickets]

    def check(self, hosts: Sequence[str]) -> None:
        with self._naming_faults():
            for directory in set(map(self._directory, hosts)):
                self._files.mkdir(directory)
                with contextlib.suppress(OSError):  # not every file system has permissions
                    self._files.chmod(directory, 0o700)

    def clear(self, hosts: Sequence[str]) -> None:
        with self._naming_faults():
            for directory in set(map(self._directory, hosts)):
                self._files.delete(directory)

    def _directory(self, host: str) -> str:
        return self._root.replace("{host}", host)

    def _read(self, path: str, wanted: list[tuple[int, Ticket]]) -> dict[Ticket, bytes]:
        found = {}
        with self._files.open(path) as stream:
            for offset, ticket in wanted:
                stream.seek(offset)
                found[ticket] = stream.read(ticket.length)
        return found

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LELBError(f"{self.name}: {cause_of(error)}") from None
