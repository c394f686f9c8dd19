"""Waits in its mapper and reducer, and logs each call, so that work done twice can be counted."""

import time

from mrjob.job import MRJob


class LoggedWaits(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--log")
        self.add_passthru_arg("--seconds", type=float)

    def work(self):
        time.sleep(self.options.seconds)
        with open(self.options.log, "a") as log:
            print("call", file=log)

    def mapper(self, _, line):
        self.work()
        yield int(line), int(line)

    def reducer(self, number, same):
        self.work()
        yield number, number * sum(same)


if __name__ == "__main__":
    LoggedWaits.run()
