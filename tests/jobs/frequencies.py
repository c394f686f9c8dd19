"""Two steps: count words, then list the words of each count. It uses much of what a job may use."""

from mrjob.job import MRJob
from mrjob.step import MRStep
from splitting import words_in


class Frequencies(MRJob):
    SORT_VALUES = True
    FILES = ("ignored.txt",)

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--shortest", type=int, default=1)

    def steps(self):
        return [
            MRStep(mapper_init=self.load, mapper=self.split, combiner=self.add, reducer=self.by_count),
            MRStep(reducer=self.first_words, jobconf={"mapreduce.job.reduces": 2}),
        ]

    def load(self):
        with open("ignored.txt") as ignored:
            self.ignored = set(ignored.read().split())

    def split(self, _, line):
        self.increment_counter("input", "lines")
        for word in words_in(line):
            if word not in self.ignored and len(word) >= self.options.shortest:
                yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def by_count(self, word, counts):
        yield sum(counts), word

    def first_words(self, count, words):
        self.set_status(f"at {count}")
        self.increment_counter("output", "counts")
        yield count, list(words)[:3]


if __name__ == "__main__":
    Frequencies.run()
