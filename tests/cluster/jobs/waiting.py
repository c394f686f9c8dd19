"""Its mapper waits on a database. The first attempt never gets an answer, and the next gets one a second."""

import os
import time

from mrjob.job import MRJob


class Waiting(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--marks", help="A directory that all attempts can write to.")

    def mapper(self, _, line):
        if not os.path.exists(f"{self.options.marks}/tried"):
            os.mkdir(f"{self.options.marks}/tried")
            time.sleep(600)
        for _ in range(45):
            time.sleep(1)
            self.increment_counter("database", "answers")
        yield line, 1


if __name__ == "__main__":
    Waiting.run()
