"""Counts words. Each task of the chosen phase leaves a mark, and then waits until the test lets it go."""

import os
import socket
import time

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob


class Pausing(MRJob):
    lines = 0

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--pause-in", choices=["map", "mid-map", "reduce"])
        self.add_passthru_arg("--marks", help="A directory. A file named `go` in it ends all pauses.")
        self.add_passthru_arg(
            "--only-first", action="store_true", help="Only one attempt in the whole job pauses."
        )

    def mapper(self, _, line):
        self.lines += 1
        if self.lines == 8000:
            self.pause("mid-map")
        for word in line.split():
            yield word, 1

    def mapper_final(self):
        self.pause("map")

    def reducer(self, word, counts):
        yield word, sum(counts)

    def reducer_final(self):
        self.pause("reduce")

    def pause(self, phase):
        marks = self.options.marks
        sampling = "sample-" in jobconf_from_env("mapreduce.task.output.dir")
        if phase != self.options.pause_in or sampling:
            return
        if self.options.only_first:
            try:
                os.mkdir(f"{marks}/first")
            except FileExistsError:
                return
        open(f"{marks}/task@{socket.gethostname()}@{os.getpid()}", "w").close()
        while os.path.isdir(marks) and not os.path.exists(f"{marks}/go"):
            time.sleep(0.05)


if __name__ == "__main__":
    Pausing.run()
