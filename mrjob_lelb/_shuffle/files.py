"""The file layout: one data file per map attempt, whose index travels as the map's output."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from functools import partial
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._errors import LELBError, UsageError, cause_of
from mrjob_lelb._files import Files
from mrjob_lelb._shuffle.store import Parcel, Ticket, redacted, retried


class FileStore:
    def __init__(self, uri: str, root: str, job_id: str, files: Files) -> None:
        self.name = f"shuffle store {redacted(uri)}"
        if "{host}" in uri:
            raise UsageError(f"{self.name}: {{host}} works with redis:// only")
        self._files = files
        self._directory = f"{root.rstrip('/')}/lelb-{job_id}"
        self._attempt = os.urandom(8).hex()
        self._writing: BinaryIO | None = None
        self._written = 0

    def put(self, parcels: Sequence[Parcel]) -> list[str]:
        places = []
        with self._naming_faults():
            if self._writing is None:
                create = partial(self._files.create, f"{self._directory}/{self._attempt}")
                self._writing = retried(create, (OSError,))
            for parcel in parcels:
                places.append(f"{self._attempt} {self._written}")
                self._writing.write(parcel.data)
                self._written += len(parcel.data)
        return places

    def finish(self) -> None:
        with self._naming_faults():
            if self._writing:
                self._writing.close()

    def get(self, reducer: int, tickets: Sequence[Ticket]) -> list[bytes]:
        ranges: dict[str, list[tuple[int, Ticket]]] = defaultdict(list)
        for ticket in tickets:
            attempt, offset = ticket.place.split()
            ranges[attempt].append((int(offset), ticket))
        found: dict[Ticket, bytes] = {}
        with self._naming_faults():
            for attempt, wanted in ranges.items():
                found.update(retried(partial(self._read, attempt, wanted), (OSError,)))
        return [found[ticket] for ticket in tickets]

    def check(self, hosts: Sequence[str]) -> None:
        with self._naming_faults():
            self._files.mkdir(self._directory)

    def clear(self, hosts: Sequence[str]) -> None:
        with self._naming_faults():
            self._files.delete(self._directory)

    def _read(self, attempt: str, wanted: list[tuple[int, Ticket]]) -> dict[Ticket, bytes]:
        found = {}
        with self._files.open(f"{self._directory}/{attempt}") as stream:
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
