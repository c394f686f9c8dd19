"""Flights by carrier and by aircraft: count, mean delay, destinations and the 95th percentile."""

import math

from mrjob.job import MRJob


class Delays(MRJob):
    def mapper(self, _, line):
        row = line.split(",")
        if row[0] != "year":
            value = (None if row[5] == "NA" else int(row[5]), row[13])
            yield ("carrier", row[9]), value
            yield ("aircraft", row[11]), value

    def reducer(self, key, values):
        values = list(values)
        delays = sorted(delay for delay, _ in values if delay is not None)
        yield (
            key,
            {
                "flights": len(values),
                "destinations": len({destination for _, destination in values}),
                "mean": sum(delays) / len(delays) if delays else None,
                "p95": delays[math.ceil(0.95 * len(delays)) - 1] if delays else None,
            },
        )


if __name__ == "__main__":
    Delays.run()
