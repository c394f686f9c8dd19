"""Each airport's longest pause between scheduled departures, in minutes.

There are three airports, so three keys. The plan cuts each one's sorted times into ranges, and `stitch` puts
the ranges' results together.

python examples/longest_pause.py examples/data/flights-excerpt.csv --reducers 6
"""

from datetime import datetime

from mrjob_lelb import LELBJob, splittable


def stitch(airport, outputs):
    """`outputs` has a list of pairs for each piece, in order. A pause may lie between two pieces."""
    spans = [span for ((_, span),) in outputs]
    between = [after["first"] - before["last"] for before, after in zip(spans, spans[1:])]
    yield airport, max(between + [span["pause"] for span in spans])


class LongestPause(LELBJob):
    SORT_VALUES = "natural"  # numbers in the order of numbers

    def mapper(self, _, line):
        fields = line.split(",")
        if fields[0] != "year":
            hour = datetime.strptime(fields[18], "%Y-%m-%dT%H:%M:%S%z")
            yield fields[12], int(hour.timestamp()) // 60 + int(fields[17])

    @splittable(merge=stitch)
    def reducer(self, airport, minutes):
        first = last = next(minutes)
        pause = 0
        for minute in minutes:
            pause, last = max(pause, minute - last), minute
        yield airport, {"first": first, "last": last, "pause": pause}


if __name__ == "__main__":
    LongestPause.run()
