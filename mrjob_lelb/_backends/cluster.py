"""What the backends share whose files are served by the shim."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterator, Sequence

from mrjob_lelb._backends.backend import Backend
from mrjob_lelb._backends.fork.inline import InlineBackend
from mrjob_lelb._backends.hadoop.binding import short_host
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import copy_file, copy_parts, is_uri, side_by_side
from mrjob_lelb._io.hadoop_files import HadoopFiles
from mrjob_lelb._io.splits import Extent, Source
from mrjob_lelb._mrjob.sim import InlineRunner

_NO_REAL_S3 = "org.apache.hadoop.fs.s3.S3FileSystem"  # old Hadoop's, which keeps blocks of its own there


class ClusterBackend(Backend):
    """Its tasks read and write any file system that Hadoop knows."""

    _scratch: str
    _inline: Backend | None = None

    def use_files(self, served: HadoopFiles) -> None:
        self._served = served
        self.files = AnyFiles(served)
        self.racks: dict[str, str] = {}  # each located block adds to them

    def spelled(self, uri: str) -> str:
        """S3A serves both, unless the cluster names a client of its own for `s3://`, as Amazon's do."""
        spelled = super().spelled(uri)
        if uri.startswith("s3://") and self._served.ask("setting", "fs.s3.impl")[0] not in ("", _NO_REAL_S3):
            return uri
        return re.sub(r"^s3://", "s3a://", spelled)

    @property
    def scratch(self) -> str:
        return self._scratch

    def create_scratch(self, option: str) -> None:
        """Only its user can read it. `option` is how to choose another."""
        try:
            self.files.mkdir(self.scratch)
        except OSError as error:
            way_out = "run kinit" if "cannot authenticate" in str(error) else f"check {option}"
            raise LELBError(f"{self.scratch}: {cause_of(error)}; {way_out}") from None
        with contextlib.suppress(OSError):  # not every file system has permissions
            self.files.chmod(self.scratch, 0o700)

    def locate(self, path: str, output: bool = False) -> str:
        if path.startswith("file://") or not (output or is_uri(path)):
            return super().locate(path)
        try:
            qualified = self._served.ask("qualify", self.spelled(path))[0]
        except OSError as error:
            raise LELBError(f"{path}: {cause_of(error)}") from None
        if qualified.startswith("file:"):
            return re.sub(r"^file:/+", "/", qualified)
        return self._served.as_uri(qualified)

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        def uploaded(number: int) -> Source:
            source = sources[number]
            if is_uri(source.path):
                return source
            name = re.sub(r"^[._]|[^\w.-]", "-", os.path.basename(source.path), flags=re.ASCII)
            copy = copy_parts if os.path.isdir(source.path) else copy_file
            copy(self.files, source.path, f"{self.scratch}/input/{number}/{name}")
            return source._replace(path=f"{self.scratch}/input/{number}/{name}")

        self.caller.progress("uploading the input")
        return side_by_side(uploaded, range(len(sources)))

    def extents(self, sources: Sequence[Source]) -> list[Extent]:
        def extents_of(number: int) -> list[Extent]:
            source = sources[number]
            is_located = is_uri(source.path) and not source.path.startswith(("s3:", "s3a:"))
            blocks = list(self._blocks(source.path)) if is_located and source.size else []
            if source.whole and blocks:
                return [Extent(number, 0 if source.streamed else source.skip, source.size, blocks[0][2])]
            found = [
                Extent(number, max(start, source.skip), min(end, source.size), hosts)
                for start, end, hosts in blocks
                if end > source.skip
            ]
            complete = sum(extent.end - extent.start for extent in found) == source.size - source.skip
            return found if found and complete else [Extent(number, source.skip, source.size, ())]

        return [extent for some in side_by_side(extents_of, range(len(sources))) for extent in some]

    def in_driver(self) -> Backend:
        if not self._inline:
            self._inline = InlineBackend(InlineRunner.beside(self.runner), self.options, self.caller)
            self._inline.start(ships_job=False, has_stock_steps=False)
        return self._inline

    def _blocks(self, path: str) -> Iterator[tuple[int, int, list[str]]]:
        """Each block's start, end and hosts. An erasure-coded file has none."""
        fields = iter(self._served.ask("locate", path))
        for offset, length, names, places in zip(fields, fields, fields, fields):
            hosts = [short_host(name) for name in _items(names)]
            for host, place in zip(hosts, _items(places)):
                self.racks.setdefault(host, place.rpartition("/")[0])
            yield int(offset), int(offset) + int(length), hosts


def _items(java_list: str) -> list[str]:
    """From the text "[a, b]"."""
    return [item for item in java_list[1:-1].split(", ") if item]
