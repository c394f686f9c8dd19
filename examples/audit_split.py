"""audit.py, with a declaration that lets several workers share one airport."""

import time

from mrjob.job import MRJob

from mrjob_lelb import splittable


def is_suspicious(tail_number):
    time.sleep(0.008)  # stands for a remote service, or any slow code
    return not tail_number.startswith("N") or tail_number == "NA"


def add_up(airport, pieces):
    yield airport, sum(count for piece in pieces for _, count in piece)


class Audit(MRJob):
    def mapper(self, _, flight):
        yield flight["origin"], flight["tailnum"]

    @splittable(merge=add_up)
    def reducer(self, airport, tail_numbers):
        yield airport, sum(map(is_suspicious, tail_numbers))


if __name__ == "__main__":
    Audit.run()
