"""Counts lines. Tasks of the chosen phase leave a mark, and stall until the test lets them go.

A reducer stalls before it has read its input: Hadoop starts no twin for a task that seems all but done.
"""

import os
import socket
import time

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob


class Stalling(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--stall-in", choices=["map", "reduce"])
        self.add_passthru_arg("--marks", help="A directory. A file named `go` in it ends all stalls.")
        self.add_passthru_arg("--only-first", action="store_true", help="Only one attempt stalls.")

    def mapper(self, _, line):
        yield line, 1

    def mapper_final(self):
        self.stall("map")

    def reducer_init(self):
        self.stall("reduce")

    def reducer(self, line, counts):
        yield line, sum(counts)

    def stall(self, phase):
        marks = self.options.marks
        is_sampling_in_the_driver = not jobconf_from_env("lelb.dir")
        if phase != self.options.stall_in or is_sampling_in_the_driver:
            return
        try:
            os.mkdir(f"{marks}/first")
        except FileExistsError:
            if self.options.only_first:
                return
        open(f"{marks}/task@{socket.gethostname()}@{os.getpid()}", "w").close()
        while os.path.isdir(marks) and not os.path.exists(f"{marks}/go"):
            time.sleep(0.2)


if __name__ == "__main__":
    Stalling.run()
