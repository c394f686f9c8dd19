"""WordNet's headwords that are spelled nearly alike, such as "absinth" and "absinthe".

Only words with the same first two letters are compared. Such blocks are uneven, and a block's work grows with
the square of its size: "ac" has 43% of the words and 73% of the pairs. `@pairwise` shares those out.

python examples/similar_words.py examples/data/wordnet-excerpt.txt
"""

from difflib import SequenceMatcher

from mrjob_lelb import LELBJob, pairwise


class SimilarWords(LELBJob):
    SORT_VALUES = True  # so `left` is the earlier word, on any runner

    def mapper(self, _, line):
        if line and not line.startswith(" "):  # definitions are indented
            yield line[:2].lower(), line

    @pairwise
    def reducer(self, block, left, right):
        likeness = SequenceMatcher(None, left, right).ratio()
        if likeness >= 0.9:
            yield [left, right], round(likeness, 2)


if __name__ == "__main__":
    SimilarWords.run()
