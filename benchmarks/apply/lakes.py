"""The flights as Parquet in Hive's layout, as in FOLDER/month=1/part-0.parquet."""

from __future__ import annotations

import os
import random
from pathlib import Path
from typing import Callable

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from benchmarks import inputs

SMALL_GROUPS = 100_000


def lake() -> Path:
    """Ten times over: 3.4 million rows."""
    return _kept("lake", lambda folder: _write(pa.concat_tables([_flights()] * 10), folder))


def large_lake() -> Path:
    """Each of the lake's files ten times."""

    def link(folder: Path) -> None:
        for file in lake().glob("*/*"):
            (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            for copy in range(10):
                os.link(file, folder / file.parent.name / f"{copy}-{file.name}")

    return _kept("large-lake", link)


def lake_of_small_groups() -> Path:
    """The flights once, dealt out over the values of a column `batch`."""

    def write(folder: Path) -> None:
        flights = _flights()
        _write(flights.append_column("batch", [[n % SMALL_GROUPS for n in range(len(flights))]]), folder)

    return _kept("lake-of-small-groups", write)


def slow_groups(groups: int, seconds: float, seed: int) -> Path:
    """A row for each shop, with its share of the `seconds`."""
    chance = random.Random(seed)
    shares = [chance.uniform(0.5, 1.5) for _ in range(groups)]
    rows = [f"{chance.getrandbits(40):010x}\t{share * seconds / sum(shares):.6f}\n" for share in shares]
    return inputs.kept(
        f"slow-groups-{groups}-{seconds:g}-{seed}.tsv", lambda: map(str.encode, ["shop\tseconds\n", *rows])
    )


def _flights() -> pa.Table:
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    return pyarrow.csv.read_csv(inputs.flights(), convert_options=nulls)


def _write(table: pa.Table, folder: Path) -> None:
    layout = {"partitioning": ["month"], "partitioning_flavor": "hive", "min_rows_per_group": 100_000}
    pyarrow.dataset.write_dataset(
        table, folder, format="parquet", existing_data_behavior="delete_matching", **layout
    )


def _kept(name: str, make: Callable[[Path], None]) -> Path:
    if not (inputs.DATA / name).exists():
        unfinished = inputs.DATA / f".unfinished-{name}-{os.getpid()}"
        make(unfinished)
        unfinished.rename(inputs.DATA / name)
    return inputs.DATA / name
