#!/usr/bin/env python3
"""Sum the mapper's sorted lines, and print each word with its count."""

from mrjob_lelb._api.streaming import reduce_words, run

run(reduce_words)
