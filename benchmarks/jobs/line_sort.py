"""A sort on stock mrjob, whose inline runner orders all keys."""

from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol, BytesValueProtocol


class LineSort(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = BytesProtocol

    def mapper(self, _, line):
        yield line, b""

    def reducer(self, line, copies):
        for _ in copies:
            yield None, line


if __name__ == "__main__":
    LineSort.run()
