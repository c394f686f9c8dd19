"""A slow function that leaves the cores free, so that two of them can show eight workers."""

import time


def wait(rows):
    time.sleep(sum(rows["seconds"].to_pylist()))
    return [{"rows": len(rows)}]
