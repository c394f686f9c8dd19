"""Sends every line to one reduce call, which counts the lines and their letters."""

from mrjob.job import MRJob


class OneGroup(MRJob):
    def mapper(self, _, line):
        yield "all", line

    def reducer(self, _, lines):
        count = letters = 0
        for line in lines:
            count += 1
            letters += len(line)
        yield count, letters


if __name__ == "__main__":
    OneGroup.run()
