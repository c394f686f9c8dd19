"""Count the suspicious flights of each airport. The check is slow, and there are only three keys."""

import time

from mrjob.job import MRJob


def is_suspicious(tail_number):
    time.sleep(0.008)  # stands for a remote service, or any slow code
    return not tail_number.startswith("N") or tail_number == "NA"


class Audit(MRJob):
    def mapper(self, _, flight):
        yield flight["origin"], flight["tailnum"]

    def reducer(self, airport, tail_numbers):
        yield airport, sum(map(is_suspicious, tail_numbers))


if __name__ == "__main__":
    Audit.run()
