#!/usr/bin/env python3
"""Sum the mapper's sorted lines, and keep their form."""

from mrjob_lelb._api.streaming import combine_words, run

run(combine_words)
