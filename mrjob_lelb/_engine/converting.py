"""The tasks that survey or convert the parts of a finished step, one part each."""

from __future__ import annotations

from typing import Iterable

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._io.files import Entry
from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._io.writing.formats import FILE_FORMATS


class Converting(Kernel):
    """Its settings list the `parts`, which hold a kind's pieces in their `format`."""

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        settings, rows = self.spec.code.settings, self.spec.output.load_rows()
        part = Entry(*settings["parts"][split])
        pieces = rows.whole(FILE_FORMATS[settings["format"]].read(self.context.files, part))
        if settings["surveys"]:
            rows.survey(pieces)
            self.findings["survey"] = rows.surveyed()
            return
        for piece in pieces:
            parts.write(piece, rows.count(piece))

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        raise NotImplementedError("it has no shuffle")

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        raise NotImplementedError("it has no shuffle")
