"""A kind of job and a format, added from outside the package. CONTRIBUTING.md names the parts."""

from collections import Counter
from dataclasses import dataclass

from mrjob_lelb._api.adopt import LELBJob
from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._core.flags import option
from mrjob_lelb._core.registry import FORMATS, KINDS
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._io.formats import Format
from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._kind import Kind, Work

# isort: split
from mrjob.protocol import BytesValueProtocol

CARD = 8


class Cards(Format):
    """Rows of eight bytes, padded with spaces, with no line ends."""

    def read(self, stream, source, span, size):
        first, end = (-(-place // CARD) * CARD for place in (span.start, span.end))
        stream.seek(first)
        for offset in range(first, end, CARD):
            yield Chunk(span.source, offset, stream.read(CARD).rstrip() + b"\n")


@dataclass
class Initials(Kind):
    """Count rows by their first letters."""

    name = "initials"
    definition = f"{__name__}:InitialsJob"

    letters: int = option(1, int, "N", "How many letters.", least=1)

    def prepare(self, sources, setup):
        return Work({"job": self.name, "letters": self.letters}, f"{__name__}:InitialsKernel", sources)


class InitialsJob(Definition, LELBJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    _KIND = Initials

    def mapper(self, _, row):
        yield row[: self.options.letters].decode(), 1

    def reducer(self, initials, ones):
        yield None, b"%b %d" % (initials.encode(), sum(ones))


class InitialsKernel(Kernel):
    def map(self, chunks, sender):
        for initials, count in self.sample(chunks).records.items():
            sender.send(Block(self.spec.plan.unit_of(initials), 1, b"%b %d" % (initials, count)))

    def reduce(self, delivery, parts):
        for unit, blocks in delivery.units():
            totals = Counter()
            for initials, count in (block.payload.rsplit(b" ", 1) for block in blocks):
                totals[initials] += int(count)
            parts.write(b"".join(b"%b %d\n" % pair for pair in sorted(totals.items())), len(totals), unit)

    def sample(self, chunks):
        letters = self.spec.plan.key["letters"]
        counts = Counter(row[:letters] for chunk in chunks for row in chunk.data.splitlines())
        return Seen(counts, counts)


KINDS["initials"] = f"{__name__}:Initials"
FORMATS["cards"] = f"{__name__}:Cards"
