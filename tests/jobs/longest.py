"""A function for `apply`, and its answer for the flights by origin."""

import csv


def longest(flights):
    return [{"flights": len(flights), "miles": max(flights["distance"].to_pylist())}]


def rows_in(parts):
    """Each part has the header."""
    return sorted(line for line in parts.splitlines() if line != b"origin,flights,miles")


def expected(path):
    with open(path) as table:
        flights = list(csv.DictReader(table))
    origins = sorted({flight["origin"] for flight in flights})
    miles = {name: [int(f["distance"]) for f in flights if f["origin"] == name] for name in origins}
    return [f"{name},{len(miles[name])},{max(miles[name])}".encode() for name in origins]
