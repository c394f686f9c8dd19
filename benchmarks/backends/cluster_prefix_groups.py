"""A user's job for the traffic benchmark: it groups lines by their first four bytes."""

import zlib

from mrjob.job import MRJob


class PrefixGroups(MRJob):
    def mapper(self, _, line):
        yield line[:4], line

    def reducer(self, prefix, lines):
        yield prefix, sum(zlib.crc32(line.encode()) for line in lines)


if __name__ == "__main__":
    PrefixGroups.run()
