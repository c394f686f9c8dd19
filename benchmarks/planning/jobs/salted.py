"""Visits by user, with the hot user salted eight ways by hand."""

from mrjob.job import MRJob


class Salted(MRJob):
    def mapper(self, _, line):
        user, visit, _ = line.split("\t")
        yield [user, int(visit[1:]) % 8 if user == "bot" else 0], 1

    def reducer(self, key, values):
        yield key, sum(values)


if __name__ == "__main__":
    Salted.run()
