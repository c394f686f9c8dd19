"""Flights joined to airlines in the mapper. With one small side there is no shuffle, and so no skew.

python examples/join_map_side.py examples/data/flights-excerpt.csv --airlines examples/data/airlines.csv
"""

import csv

from mrjob_lelb import LELBJob


class MapSideJoin(LELBJob):
    def configure_args(self):
        super().configure_args()
        self.add_file_arg("--airlines", required=True)

    def mapper_init(self):
        with open(self.options.airlines, newline="") as table:
            self.airlines = dict(csv.reader(table))

    def mapper(self, _, line):
        fields = line.split(",")
        if fields[0] != "year":
            yield self.airlines.get(fields[9]), f"{fields[18]} {fields[10]}"


if __name__ == "__main__":
    MapSideJoin.run()
