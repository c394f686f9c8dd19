"""Each line is a key, a value, and the seconds to wait in the mapper and in the reducer.

A key's values come out in the order in which they arrived. Every process that waits leaves a mark.
"""

import os
import socket
import time

from mrjob.job import MRJob


class SlowRows(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--marks", help="A directory that all tasks can write to.")

    def mapper(self, _, line):
        key, value, in_map, in_reduce = line.split()
        self.increment_counter("done", "rows")
        self.wait("map", float(in_map))
        yield key, [int(value), float(in_reduce)]

    def reducer(self, key, pairs):
        values, seconds = zip(*pairs)
        self.increment_counter("done", "keys")
        self.wait("reduce", sum(seconds))
        yield key, values

    def wait(self, phase, seconds):
        if seconds:
            open(f"{self.options.marks}/{phase}@{socket.gethostname()}@{os.getpid()}", "a").close()
            time.sleep(seconds)


if __name__ == "__main__":
    SlowRows.run()
