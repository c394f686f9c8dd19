"""The reduce-side join with each carrier cut into several keys, which a plan can then spread.

python examples/join_salted.py examples/data/flights-excerpt.csv examples/data/airlines.csv
"""

import zlib

from mrjob_lelb import LELBJob

SALTS = 16


class SaltedJoin(LELBJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        fields = line.split(",")
        if len(fields) == 2:
            for salt in range(SALTS):
                yield (fields[0], salt), ("airline", fields[1])
        elif fields[0] != "year":
            # From the row and not at random, so that a retried map sends it to the same reducer.
            salt = zlib.crc32(line.encode()) % SALTS
            yield (fields[9], salt), ("flight", f"{fields[18]} {fields[10]}")

    def reducer(self, _, rows):
        kind, text = next(rows)
        airline = text if kind == "airline" else None
        if kind == "flight":
            yield airline, text
        for _, flight in rows:
            yield airline, flight


if __name__ == "__main__":
    SaltedJoin.run()
