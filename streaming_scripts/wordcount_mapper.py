#!/usr/bin/env python3
"""Count the words of standard input. An optional argument names a partition file to route by."""

from mrjob_lelb._api.streaming import map_words, run

run(map_words)
