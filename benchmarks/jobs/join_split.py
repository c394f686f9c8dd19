"""workloads/join.py, with the line that lets its hot user be split."""

from mrjob.job import MRJob

from mrjob_lelb import splittable


class Join(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        user, *rest = line.split("\t")
        yield user, ["a" if len(rest) == 1 else "b", *rest]

    @splittable(shared=lambda row: row[0] == "a")
    def reducer(self, user, rows):
        region = None
        for side, *rest in rows:
            if side == "a":
                region = rest[0]
            else:
                yield rest[0], [user, region, rest[1]]


if __name__ == "__main__":
    Join.run()
