"""The maps of a job that only reads files through, to find those that are damaged."""

from __future__ import annotations

from collections import deque
from typing import Iterable

from mrjob_lelb._core.errors import DamagedFileError
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._io.codecs import SLICE_BYTES, naming_faults, open_source
from mrjob_lelb._io.formats import format_of, read_spans
from mrjob_lelb._io.splits import Chunk, Span


class CheckingKernel(Kernel):
    """It opens the files itself, since a backend's stream of rows would end at the first fault."""

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        for fields in self.spec.code.settings["spans"][split]:
            span = Span(*fields)
            try:
                self._read(span)
            except DamagedFileError as error:
                self.findings.setdefault("damaged", []).append([span.source, str(error)])

    def _read(self, span: Span) -> None:
        files, source = self.context.files, self.spec.sources[span.source]
        if not source.streamed:
            deque(read_spans(files, self.spec.sources, [span], self.spec.budget.batch), maxlen=0)
            return
        format_of(source).inspect(files, source)
        with naming_faults(source.name), open_source(files, source) as stream:
            while stream.read(SLICE_BYTES):  # not as rows, of which a bad one is no damage
                pass

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        raise NotImplementedError

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        raise NotImplementedError
