"""Each line is `key<TAB>map seconds<TAB>reduce seconds`, as make_waits.py writes them.

Waiting stands for work, so that two cores can show eight workers. The host that SLOW_HOST names takes four
times as long.
"""

import os
import socket
import time

from mrjob.job import MRJob


def work(seconds):
    if seconds:
        time.sleep(seconds * (4 if socket.gethostname() == os.environ.get("SLOW_HOST") else 1))


class Waits(MRJob):
    def mapper(self, _, line):
        key, in_map, in_reduce = line.split("\t")[:3]
        work(float(in_map))
        yield key, float(in_reduce)

    def reducer(self, key, values):
        values = list(values)
        work(sum(values))
        yield key, len(values)


if __name__ == "__main__":
    Waits.run()
