"""The carriers of each hour of flights."""

from mrjob.job import MRJob


class ByHour(MRJob):
    def mapper(self, _, line):
        fields = line.split(",")
        yield fields[-1], fields[9]

    def reducer(self, key, values):
        yield key, sorted(set(values))


if __name__ == "__main__":
    ByHour.run()
