"""Each carrier's mean departure delay. The combiner passes on sums and counts, never a mean.

python examples/mean_delay.py examples/data/flights-excerpt.csv
"""

from mrjob_lelb import LELBJob


class MeanDelay(LELBJob):
    REDUCER_ROWS = "per_key"

    def mapper(self, _, line):
        fields = line.split(",")
        if fields[5] not in ("NA", "dep_delay"):
            yield fields[9], (int(fields[5]), 1)

    def combiner(self, carrier, partials):
        yield carrier, add_up(partials)

    def reducer(self, carrier, partials):
        minutes, flights = add_up(partials)
        yield carrier, minutes / flights


def add_up(partials):
    minutes = flights = 0
    for more_minutes, more_flights in partials:
        minutes += more_minutes
        flights += more_flights
    return minutes, flights


if __name__ == "__main__":
    MeanDelay.run()
