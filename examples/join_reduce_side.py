"""Flights joined to airlines in the reducer. A busy carrier is one hot key, which the plan splits.

python examples/join_reduce_side.py examples/data/flights-excerpt.csv examples/data/airlines.csv --reducers 12
"""

from mrjob_lelb import LELBJob, splittable


def is_airline(row):
    return row[0] == "airline"


class ReduceSideJoin(LELBJob):
    SORT_VALUES = True  # "airline" sorts before "flight", so the reducer holds no flight in memory

    def mapper(self, _, line):
        fields = line.split(",")
        if len(fields) == 2:
            yield fields[0], ("airline", fields[1])
        elif fields[0] != "year":
            yield fields[9], ("flight", f"{fields[18]} {fields[10]}")

    @splittable(shared=is_airline)  # every piece of a carrier gets its airline
    def reducer(self, _, rows):
        airline = None
        for kind, text in rows:
            if kind == "airline":
                airline = text
            else:
                yield airline, text


if __name__ == "__main__":
    ReduceSideJoin.run()
