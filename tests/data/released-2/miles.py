"""Two steps. The first has three keys, which the plan splits."""

from mrjob.job import MRJob
from mrjob.step import MRStep

from mrjob_lelb import splittable


def add_up(origin, outputs):
    yield origin, sum(miles for output in outputs for _, miles in output)


class Miles(MRJob):
    def steps(self):
        return [MRStep(mapper=self.distances, reducer=self.total), MRStep(reducer=self.rounded)]

    def distances(self, _, line):
        fields = line.split(",")
        if fields[4].isdigit():
            yield fields[2], int(fields[4])

    @splittable(merge=add_up)
    def total(self, origin, distances):
        yield origin, sum(distances)

    def rounded(self, origin, totals):
        yield origin, round(sum(totals), -1)


if __name__ == "__main__":
    Miles.run()
