#!/usr/bin/env python3
"""Turn the mapper's sorted lines back into the input's."""

from mrjob_lelb._api.streaming import reduce_rows, run

run(reduce_rows)
