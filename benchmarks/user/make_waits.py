"""Inputs for waits.py: python -m benchmarks.user.make_waits FOLDER [SEED [SECONDS]]

Each input holds SECONDS of waiting, by default 160.
"""

from __future__ import annotations

import functools
import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks import inputs

NAMES = ("short-list", "few-slow-keys", "slow-stretch", "hidden-costs", "squares")
SHORT = ("short-list", "few-slow-keys")  # the others' lines are padded, so that their files are large

Row = tuple[str, float, float]  # a key, and its shares of the time in the mapper and in the reducer


@functools.cache
def _rows(seed: int) -> dict[str, list[Row]]:
    chance = random.Random(seed)

    def key() -> str:
        return f"{chance.getrandbits(40):010x}"

    rows: dict[str, list[Row]] = {}
    # A list of things to fetch or parse: few bytes, much work.
    rows["short-list"] = [(key(), 1, 0) for _ in range(800)]
    # A large input in which one stretch is slow to map.
    start = chance.randrange(90_000)
    rows["slow-stretch"] = [(key(), start <= number < start + 4000, 0) for number in range(100_000)]
    # Few keys with one row each, slow to reduce: one model for each shop.
    rows["few-slow-keys"] = [(key(), 0, chance.uniform(0.5, 1.5)) for _ in range(400)]
    # Rows say nothing about time: 120 of 50,000 keys hold all of it, and very unevenly.
    costs = [min(chance.paretovariate(0.8), 60) for _ in range(120)] + [0] * 49_880
    rows["hidden-costs"] = [row for cost in costs for row in [(key(), 0, cost)] * 2]
    chance.shuffle(rows["hidden-costs"])
    # Time grows with the square of a key's rows.
    sizes = [int(1500 / (rank + 6) ** 0.75) + 1 for rank in range(8000)]
    rows["squares"] = [row for size in sizes for row in [(key(), 0, size if size > 20 else 0)] * size]
    chance.shuffle(rows["squares"])
    return rows


def lines(name: str, seed: int, seconds: float) -> list[bytes]:
    rows, padding = _rows(seed)[name], "" if name in SHORT else "." * 80
    total = sum(in_map + in_reduce for _, in_map, in_reduce in rows)
    return [
        f"{key}\t{in_map * seconds / total:.6g}\t{in_reduce * seconds / total:.6g}\t{padding}\n".encode()
        for key, in_map, in_reduce in rows
    ]


def waits_input(name: str, seed: int, seconds: float) -> Path:
    return inputs.kept(f"waits/{name}-{seed}-{seconds:g}.tsv", lambda: lines(name, seed, seconds))


def answer_for(file: Path) -> list[bytes]:
    """The rows that waits.py must give, sorted."""
    counts = Counter(line.partition(b"\t")[0] for line in file.read_bytes().splitlines())
    return sorted(b'"%b"\t%d' % row for row in counts.items())


def main(folder: str, seed: str = "1", seconds: str = "160") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        Path(folder, f"{name}.tsv").write_bytes(b"".join(lines(name, int(seed), float(seconds))))


if __name__ == "__main__":
    main(*sys.argv[1:])
