"""Three steps over a text, with a hot key in the second. Each `--event` happens once in a run."""

import os
import signal
import sys
import time
from pathlib import Path

from mrjob.step import MRStep

from mrjob_lelb import LELBJob, splittable

STARTS = []


class Eventful(LELBJob):
    FILES = ("common.txt",)

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--event", action="append", default=[])
        self.add_passthru_arg("--marks", help="A directory, where each event leaves its process's number.")
        self.add_passthru_arg("--needs", action="append", default=[], help="A file that tasks must find.")
        self.add_passthru_arg("--stock-step", action="store_true")

    def steps(self):
        # A step with a combiner and no reducer runs as stock mrjob.
        stock = [MRStep(mapper=self.shout, combiner=self.total)] * self.options.stock_step
        return [
            MRStep(mapper_init=self.start, mapper=self.words, reducer=self.count),
            MRStep(mapper=self.by_length, reducer=self.distinct),
            *stock,
            MRStep(reducer=self.total_at_last),
        ]

    def start(self):
        assert not STARTS, "an earlier task's state is still here"
        STARTS.append(self)
        assert all(map(os.path.exists, self.options.needs))
        self.common = Path("common.txt").read_text().split()

    def words(self, _, line):
        self.increment_counter("input", "lines")
        if self.happens("stumble"):
            raise TimeoutError("a retry will cure this")
        if self.happens("kill-in-map"):
            kill(executor())
        return ((word, 1) for word in line.split() if word not in self.common)

    def count(self, word, ones):
        if self.happens("kill-in-reduce"):
            kill(executor())
        if self.happens("hang"):
            time.sleep(600)
        if "fail" in self.options.event and word == "a" and not is_sampling():
            raise ConnectionError("the database is down")
        if self.happens("kill-between-steps"):
            Path(self.options.marks, "executor").write_text(str(executor()))
        yield word, sum(ones)

    def by_length(self, word, count):
        # The driver samples this step once the one before is over.
        if is_sampling() and self.happens("kill-between-steps", mark="killed-between-steps"):
            kill(int(Path(self.options.marks, "executor").read_text()))
        yield "short" if len(word) < 12 else f"{len(word)} letters", count

    @splittable()
    def distinct(self, length, counts):
        for count in counts:
            yield f"{length}, {'once' if count == 1 else 'often'}", count

    def shout(self, label, count):
        self.increment_counter("stock", "rows")
        yield label.upper(), count

    def total(self, label, counts):
        yield label, sum(counts)

    def total_at_last(self, label, counts):
        self.increment_counter("output", "rows")
        yield label, sum(counts)

    def happens(self, event, mark=None):
        if event not in self.options.event or (is_sampling() and not mark):
            return False
        try:
            with open(f"{self.options.marks}/{mark or event}", "x") as stream:
                stream.write(str(os.getpid()))
        except FileExistsError:
            return False
        return True


def is_sampling():
    """The driver samples, and has no pyspark loaded."""
    return "pyspark" not in sys.modules


def executor():
    """The JVM above this process."""
    process = os.getpid()
    while b"ExecutorBackend" not in Path(f"/proc/{process}/cmdline").read_bytes():
        process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    return process


def kill(process):
    os.kill(process, signal.SIGKILL)


if __name__ == "__main__":
    Eventful.run()
