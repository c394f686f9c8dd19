#!/usr/bin/env python3
"""Give each line its key. An optional argument names a partition file, with the keys and ranges."""

from mrjob_lelb._api.streaming import map_rows, run

run(map_rows)
