"""costly.tsv: every account has 50 rows, and six of them are expensive to reduce."""

from mrjob.job import MRJob


class Costly(MRJob):
    def mapper(self, _, line):
        account, work = line.split("\t")
        yield account, int(work)

    def reducer(self, account, works):
        yield account, sum(n * n % 7 for work in works for n in range(3 * work))


if __name__ == "__main__":
    Costly.run()
