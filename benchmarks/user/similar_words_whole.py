"""examples/similar_words.py with an ordinary reducer, which makes the pairs itself."""

from difflib import SequenceMatcher
from itertools import combinations

from mrjob.job import MRJob


class SimilarWords(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        if line and not line.startswith(" "):
            yield line[:2].lower(), line

    def reducer(self, block, words):
        for left, right in combinations(words, 2):
            likeness = SequenceMatcher(None, left, right).ratio()
            if likeness >= 0.9:
                yield [left, right], round(likeness, 2)


if __name__ == "__main__":
    SimilarWords.run()
