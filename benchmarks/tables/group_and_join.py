"""`group` and `join`: speed beside DuckDB, balance and memory. Arguments name groups; the default is all.

LELB_BENCH_SCALE=0.1 runs them on a tenth of the data.
"""

from __future__ import annotations

import json
import os
import random
import shutil
import sys
import zlib
from functools import partial
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from benchmarks import inputs
from benchmarks.backends.cluster import LELB
from benchmarks.measuring import (
    chosen,
    in_turn,
    median,
    ratio_row,
    ratio_table,
    require_same,
    row,
    spelled,
    table,
    timed,
    verdict,
)
from benchmarks.tables.sort import flights_as_parquet, parquet

SCALE = float(os.environ.get("LELB_BENCH_SCALE", 1))
OUT = inputs.DATA / "tables-out"
AIRLINES = Path(__file__).parents[2] / "examples" / "data" / "airlines.csv"
CSV = ("--csv", "--header")
BY_PLANE = ("-k", "tailnum", "-a", "count", "-a", "mean:dep_delay", "-a", "p95:dep_delay")
_MB = 1 << 20


def flights() -> Path:
    """Ten times over, under one header."""
    times = max(round(10 * SCALE), 1)

    def repeated() -> list[bytes]:
        header, _, rows = inputs.flights().read_bytes().partition(b"\n")
        return [header + b"\n", *[rows] * times]

    return inputs.kept(f"flights-{times}-times.csv", repeated)


def keyed(name: str, rows: int, step: int) -> Path:
    """About 100 bytes a row. Each id occurs once, in an order that `step`, a large prime, decides."""

    def lines() -> Iterator[bytes]:
        yield b"id,%b,note\n" % name.encode()
        chance = random.Random(name)
        for number in range(rows):
            amount, note = chance.random() * 99_999, chance.randbytes(40).hex()
            yield f"{number * step % rows:09d},{amount:.2f},{note}\n".encode()

    return inputs.kept(f"{name}-{rows}.csv", lines)


def duckdb(query: str) -> list[str]:
    copy = f"copy ({query}) to '/dev/stdout' (header, use_tmp_file false)"
    settings = "set enable_progress_bar=false; set preserve_insertion_order=false"
    return [sys.executable, "-c", f"import duckdb; duckdb.sql({settings!r}); duckdb.sql({copy!r})"]


def as_text(file: Path) -> str:
    """DuckDB is quicker for not parsing what it only copies."""
    return f"read_csv('{file}', all_varchar=true)"


def unordered_digest(files: Iterable[Path]) -> int:
    total = 0
    for file in files:
        with file.open("rb") as lines:
            total += sum(map(zlib.crc32, lines))
    return total


def numbers_in(file: Path) -> list[tuple[object, ...]]:
    """To twelve digits, as DuckDB sums in floats. It also makes the key NA a null."""
    rows = (line.split(",") for line in file.read_text().splitlines()[1:])
    return sorted((key or "NA", *(each and f"{float(each):.12g}" for each in rest)) for key, *rest in rows)


def beside_duckdb(name: str, ours: Sequence[object], query: str, target: float) -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    reading = ("--output-format", "csv") if str(ours[1]).endswith(".parquet") else CSV
    commands = {"ours": [LELB, *ours, *reading], "DuckDB": duckdb(query)}
    runs = in_turn({who: partial(timed, command, OUT / who) for who, command in commands.items()})
    answer = numbers_in if ours[0] == "group" else lambda file: unordered_digest([file])
    require_same(name, *(answer(OUT / who) for who in commands))
    ratio_row(name, runs, "DuckDB", target)
    shutil.rmtree(OUT)


def speed() -> None:
    ratio_table()
    for name, file, source, target in (
        ("CSV", flights(), "read_csv('{}', nullstr='NA')", 1),
        ("Parquet", flights_as_parquet(), "'{}'", 3),
    ):
        beside_duckdb(
            f"group flights by tailnum, from {name}: count, mean, p95",
            ["group", file, *BY_PLANE],
            "select tailnum, count(*), avg(dep_delay), quantile_disc(dep_delay, 0.95) "
            f"from {source.format(file)} group by all order by all",
            target,
        )
    beside_duckdb(
        "join flights to airlines",
        ["join", flights(), AIRLINES, "-k", "carrier"],
        f"select * from {as_text(flights())} l join {as_text(AIRLINES)} r using (carrier)",
        1.25,
    )


def hard() -> None:
    """Inputs on which nothing shrinks and nothing is small."""
    rows = int(2_000_000 * SCALE)
    prices, costs = keyed("price", rows, 15_485_863), keyed("cost", rows, 32_452_843)
    typed = f"read_csv('{prices}', types={{'id': 'varchar'}})"
    ratio_table()
    beside_duckdb(
        f"group {rows:,} distinct keys: count, sum",
        ["group", prices, "-k", "id", "-a", "count", "-a", "sum:price"],
        f"select id, count(*), sum(price) from {typed} group by all order by all",
        2,
    )
    beside_duckdb(
        f"one group of {rows:,} rows: distinct, median",
        ["group", prices, "-a", "distinct:id", "-a", "median:price"],
        f"select count(distinct id), quantile_disc(price, 0.5) from {typed}",
        2,
    )
    beside_duckdb(
        f"join two tables of {rows:,} rows",
        ["join", prices, costs, "-k", "id"],
        f"select l.*, cost, r.note note_right from {as_text(prices)} l join {as_text(costs)} r using (id)",
        2,
    )


def without_pyarrow() -> None:
    """What the plain kernels cost, on flights once."""
    table("on flights", "with pyarrow", "`--kernel stdlib`", "ratio")
    for name, *args in (
        ("group by tailnum: count, mean, p95", "group", inputs.flights(), *BY_PLANE),
        ("join to airlines", "join", inputs.flights(), AIRLINES, "-k", "carrier"),
        ("the same, shuffled", "join", inputs.flights(), AIRLINES, "-k", "carrier", "--method", "shuffle"),
        ("sort by distance", "sort", inputs.flights(), "-k", "distance:n"),
    ):
        runs = in_turn({k: partial(timed, [LELB, *args, *CSV, "--kernel", k]) for k in ("auto", "stdlib")})
        row(name, *map(spelled, runs.values()), f"{median(runs['stdlib']) / median(runs['auto']):.1f}")


def growth() -> None:
    """Ten times the input under a small budget, where the values of one group go to disk."""
    table("under `--memory 64M`", "a tenth", "all of it", "CPU for ten times the input", "target")
    rows = int(10_000_000 * SCALE)
    files = [keyed("price", count, 15_485_863) for count in (rows // 10, rows)]
    for name, keys in (("one group", ()), ("a group for each row", ("-k", "id"))):
        command = [LELB, "group", *CSV, *keys, "-a", "distinct:note", "-a", "median:price", "--memory", "64M"]
        few, many = (timed([*command, file]) for file in files)
        ratio = many.cpu / few.cpu
        row(f"{name}: distinct, median", spelled([few]), spelled([many]), f"{ratio:.1f}", verdict(ratio, 13))


def balance() -> None:
    visits, users = inputs.workload("visits.tsv"), inputs.workload("users.tsv")
    busy = inputs.kept("users-hot.tsv", lambda: [users.read_bytes(), b"bot\tagain\n" * 19])
    both = inputs.kept("both-hot.tsv", lambda: [users.read_bytes(), b"bot\tagain\n" * 1999])
    table("join, shuffled to 8 reducers", "plan", "heaviest by rows in", "heaviest by rows out", "target")
    for name, files in (
        ("visits to users", [visits, users]),
        ("the same, with the hot user 20 times", [visits, busy]),
        ("a key that is 2,000 times on each side", [both, both]),
    ):
        for algorithm in ("refined", "hash"):
            how = ["--algorithm", algorithm, "--reducers", 8, "-o", OUT / "parts", "--overwrite"]
            OUT.mkdir(parents=True, exist_ok=True)
            timed([LELB, "join", *files, "-k", 1, *how, "--report", OUT / "report.json"])
            rows_in = [task["records"] for task in json.loads((OUT / "report.json").read_text())["reducers"]]
            rows_out = [part.read_bytes().count(b"\n") for part in OUT.glob("parts/part-*")]
            skews = [max(rows) * 8 / sum(rows) for rows in (rows_in, rows_out)]
            target = 1.15 if algorithm == "refined" else None
            row(name, algorithm, *(f"{skew:.2f}" for skew in skews), verdict(skews[1], target))
    shutil.rmtree(OUT)


def memory() -> None:
    rows = int(10_000_000 * SCALE)
    files = keyed("price", rows, 15_485_863), keyed("cost", rows, 32_452_843)
    allowed = 256 * _MB + 100e6 + 50e6 * len(os.sched_getaffinity(0))
    table("under `--memory 256M`", "time and peak", "peak over the budget and its overhead", "target")
    OUT.mkdir(parents=True, exist_ok=True)
    run = timed(
        [LELB, "join", *files, *CSV, "-k", "id", "--memory", "256M", "-o", OUT / "parts", "--overwrite"]
    )
    query = "select l.*, cost, r.note note_right from {} l join {} r using (id)"
    timed(duckdb(query.format(*map(as_text, files))), OUT / "DuckDB")
    require_same("the join", unordered_digest(OUT.glob("parts/part-*")), unordered_digest([OUT / "DuckDB"]))
    ratio = run.peak / allowed
    row(f"join two tables of {rows / 1e7:g} GB", spelled([run]), f"{ratio:.2f}", verdict(ratio, 1))
    shutil.rmtree(OUT)


def targets() -> None:
    for group in (speed, hard, parquet, growth):
        group()


if __name__ == "__main__":
    chosen({group.__name__: group for group in (speed, hard, growth, without_pyarrow, balance, memory)})
