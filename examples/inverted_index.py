"""For each word, the files that hold it. A plain MRJob, which `run` takes as it is.

mrjob-lelb run examples/inverted_index.py docs
"""

import posixpath
import re

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob


class InvertedIndex(MRJob):
    def mapper_init(self):
        self.file = posixpath.basename(jobconf_from_env("mapreduce.map.input.file"))

    def mapper(self, _, line):
        for word in re.findall(r"\w+", line.lower()):
            yield word, self.file

    def combiner(self, word, files):
        for file in set(files):
            yield word, file

    def reducer(self, word, files):
        yield word, sorted(set(files))


if __name__ == "__main__":
    InvertedIndex.run()
