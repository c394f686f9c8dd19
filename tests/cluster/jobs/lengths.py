"""Each line's length, with no reducer."""

from mrjob.job import MRJob
from mrjob.protocol import BytesValueProtocol, JSONValueProtocol


class Lengths(MRJob):
    INPUT_PROTOCOL = BytesValueProtocol
    OUTPUT_PROTOCOL = JSONValueProtocol

    def mapper(self, _, line):
        yield None, len(line)


if __name__ == "__main__":
    Lengths.run()
