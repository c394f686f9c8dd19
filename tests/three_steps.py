"""Counts words, then the words of each count, then sums those. Step 3 fails while `--flaw` exists."""

import os

from mrjob.job import MRJob
from mrjob.step import MRStep


class ThreeSteps(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--flaw")
        self.add_passthru_arg("--shortest", type=int, default=1)

    def steps(self):
        return [
            MRStep(mapper=self.words, reducer=self.by_count),
            MRStep(reducer=self.tally),
            MRStep(reducer=self.total),
        ]

    def words(self, _, line):
        self.increment_counter("input", "lines")
        return ((word, 1) for word in line.split() if len(word) >= self.options.shortest)

    def by_count(self, word, ones):
        yield sum(ones), 1

    def tally(self, count, ones):
        yield "once" if count == 1 else "often", sum(ones)

    def total(self, label, counts):
        if os.path.exists(self.options.flaw):
            raise ConnectionError("the database is down")
        yield label, sum(counts)


if __name__ == "__main__":
    ThreeSteps.run()
