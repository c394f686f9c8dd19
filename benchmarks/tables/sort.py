"""Sorting files of each format beside the fastest peer. Arguments name groups; the default is all.

`against_release.py` shows that plain lines and plain CSV are no slower than they were.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from benchmarks import inputs
from benchmarks.backends.cluster import LELB
from benchmarks.measuring import chosen, in_turn, ratio_row, ratio_table, require_same, timed
from benchmarks.text import one_machine
from benchmarks.text.one_machine import OUT, SORT, race


def flight_rows() -> Path:
    """Flights ten times over, with no header."""
    return inputs.kept("flight-rows-10.csv", lambda: [inputs.flights().read_bytes().partition(b"\n")[2]] * 10)


def flights_as_parquet() -> Path:
    """The same with types, as DuckDB writes it."""

    def written() -> list[bytes]:
        OUT.mkdir(parents=True, exist_ok=True)
        rows = f"from read_csv({[str(inputs.flights())] * 10}, nullstr='NA')"
        duckdb.sql(f"copy ({rows}) to '{OUT}/made.parquet'")
        return [(OUT / "made.parquet").read_bytes()]

    return inputs.kept("flights-10.parquet", written)


def answer_in(files: str) -> Any:
    """The rows as a set, and their keys in order. DuckDB leaves ties to chance."""
    whole = duckdb.sql(f"select count(*), sum(hash(row)) from '{files}' row").fetchall()
    return whole, duckdb.sql(f"select dep_delay from '{files}'").fetchall()


def parquet() -> None:
    source = flights_as_parquet()
    ours = [LELB, "sort", source, "-k", "dep_delay:nr", "--overwrite"]

    def peer(order: str) -> list[str]:
        query = f"copy (from '{source}' order by {order}) to '{OUT}/peer.parquet'"
        return [sys.executable, "-c", f"import duckdb; duckdb.sql({query!r})"]

    by_key = "dep_delay desc nulls last"
    commands = {
        "ours": [*ours, "-o", OUT / "parts"],
        "one file": [*ours, "--output-file", OUT / "sorted.parquet"],
        "DuckDB, ties by all columns": peer(f"{by_key}, columns(*)"),
        "DuckDB": peer(by_key),
    }
    runs = in_turn({name: partial(timed, command) for name, command in commands.items()})
    written = ("parts/*.parquet", "sorted.parquet", "peer.parquet")
    require_same("Parquet", *(answer_in(f"{OUT}/{name}") for name in written))
    ratio_table()
    ratio_row("flights ten times over, Parquet to Parquet", runs, "DuckDB")
    ratio_row("the same, where the peer also orders ties", runs, "DuckDB, ties by all columns", 1)
    ratio_row("the same to one file", runs, "DuckDB", ours="one file")


def text() -> None:
    ratio_table()
    files = inputs.random_lines(300, clustered=True)
    peer = one_machine.duckdb("select line from {} order by line", files)
    ratio_row("sort of clustered-300", race({"ours": [LELB, "sort", *files], "DuckDB": peer}), "DuckDB", 0.9)
    by_distance = ("-t,", "-k16,16n", flight_rows())
    runs = race({"ours": [LELB, "sort", *by_distance], "GNU sort": [*SORT, *by_distance]})
    ratio_row("flights ten times over, by distance", runs, "GNU sort", 0.75)


if __name__ == "__main__":
    chosen({"parquet": parquet, "text": text})
