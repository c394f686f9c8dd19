"""One key holds all the work. The first field of each line is the seconds that a value, or a pair, takes.

Waiting stands for work, so that two cores can show eight workers.
"""

import time

from mrjob.job import MRJob
from mrjob.step import MRStep

from mrjob_lelb import pairwise, splittable


def add_up(key, pieces):
    yield key, sum(total for piece in pieces for _, total in piece)


class OneKey(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--declared", choices=["pairwise", "splittable"])

    def steps(self):
        return [MRStep(mapper=self.read, reducer=getattr(self, f"as_{self.options.declared}"))]

    def read(self, _, line):
        seconds, number = line.split("\t")
        yield "hot", (float(seconds), int(number))

    @pairwise
    def as_pairwise(self, key, left, right):
        time.sleep(left[0])
        if abs(left[1] - right[1]) == 1:
            yield min(left[1], right[1]), 1

    @splittable(merge=add_up)
    def as_splittable(self, key, values):
        seconds, numbers = zip(*values)
        time.sleep(sum(seconds))
        yield key, sum(numbers)


if __name__ == "__main__":
    OneKey.run()
