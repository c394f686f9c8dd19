"""What reading costs: flights in each format and compression, counted by carrier, beside DuckDB."""

from __future__ import annotations

import gzip
import json
import sys
from pathlib import Path
from typing import Callable

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks import inputs
from benchmarks.backends.cluster import LELB
from benchmarks.measuring import ROUNDS, ratio_row, ratio_table
from benchmarks.text.one_machine import race


def flights_as(plain: Path) -> dict[str, Callable[[], bytes]]:
    """By the suffix of each file, what makes its content."""

    def table() -> pa.Table:
        as_text = pyarrow.csv.ConvertOptions(column_types={"time_hour": pa.string()})
        return pyarrow.csv.read_csv(plain, convert_options=as_text)

    def written(write: Callable[[pa.Table, pa.NativeFile], None]) -> bytes:
        stream = pa.BufferOutputStream()
        write(table(), stream)
        return stream.getvalue().to_pybytes()

    return {
        "csv": plain.read_bytes,
        "quoted.csv": lambda: written(pyarrow.csv.write_csv),
        "csv.gz": lambda: gzip.compress(plain.read_bytes(), 6),
        "csv.zst": lambda: pa.compress(plain.read_bytes(), "zstd", asbytes=True),
        "parquet": lambda: written(pyarrow.parquet.write_table),
        "jsonl": lambda: "".join(json.dumps(row) + "\n" for row in table().to_pylist()).encode(),
    }


def main(plain: Path, rounds: int = ROUNDS) -> None:
    ratio_table()
    for suffix, make in flights_as(plain).items():
        file = inputs.kept(f"reading/{plain.stem}.{suffix}", lambda make=make: [make()])
        flags = ["--csv", "--header"] if "csv" in suffix else []
        query = f"select carrier, count(*) as count from '{file}' group by 1 order by 1"
        copy = f"copy ({query}) to '/dev/stdout' (format csv, use_tmp_file false)"
        commands = {
            "ours": [LELB, "group", file, *flags, "-k", "carrier", "-a", "count", "--output-format", "csv"],
            "DuckDB": [sys.executable, "-c", f"import duckdb; duckdb.sql({copy!r})"],
        }
        ratio_row(f"{plain.stem}.{suffix}", race(commands, rounds), "DuckDB")


if __name__ == "__main__":
    main(inputs.flights())
