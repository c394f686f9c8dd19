"""A hundred keys for each line, which holds a number."""

from mrjob.job import MRJob


class FanOut(MRJob):
    def mapper(self, _, line):
        for part in range(100):
            yield f"{int(line):05d}-{part}", 1

    def reducer(self, key, values):
        yield key, sum(values)


if __name__ == "__main__":
    FanOut.run()
