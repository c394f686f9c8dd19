"""`apply` and its peers: python -m benchmarks.apply.groups [apply] [apply-small] [apply-large] [apply-slow]

The variables PEERS and ROUNDS shorten a run, as in PEERS=pandas ROUNDS=1.
"""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.apply import lakes
from benchmarks.apply.fit import COLUMNS
from benchmarks.backends.cluster import LELB
from benchmarks.measuring import (
    ROUNDS,
    Run,
    chosen,
    in_turn,
    median,
    require_same,
    row,
    spelled,
    table,
    timed,
    verdict,
)

HERE = Path(__file__).parent
PEERS = os.environ.get("PEERS", "pandas dask pyspark").split()
WORKERS, SLOW_GROUPS, WORK_SECONDS = 8, 400, 160


def rounds() -> int:
    return int(os.environ.get("ROUNDS", ROUNDS))


def compare(
    work: str, lake: Path, key: str, targets: tuple[float | None, float | None] = (None, None)
) -> None:
    """The `targets` are for time and for memory, over those of pandas."""
    function = f"{HERE / 'fit.py'}:fit"
    ours = (
        LELB,
        "apply",
        function,
        lake,
        "-k",
        key,
        "--columns",
        ",".join(COLUMNS),
        "--frames",
        "pandas",
        "-o",
    )
    commands = {
        "ours": ours,
        **{peer: (sys.executable, "-m", "benchmarks.apply.peers", peer, lake, key) for peer in PEERS},
    }
    with tempfile.TemporaryDirectory() as directory:

        def run(name: str) -> Run:
            shutil.rmtree(Path(directory, name), ignore_errors=True)
            return timed((*commands[name], Path(directory, name)))

        runs = in_turn({name: partial(run, name) for name in commands}, rounds())
        fits = [
            pd.read_parquet(Path(directory, name)).sort_values(key, ignore_index=True) for name in commands
        ]
    for other in fits[1:]:  # a group's rows may come in any order, which moves the last digits
        pd.testing.assert_frame_equal(
            fits[0], other[fits[0].columns], check_dtype=False, rtol=1e-6, atol=1e-6
        )
    peaks = {name: max(run.peak for run in own) for name, own in runs.items()}
    table(
        f"{work}: {len(fits[0]):,} groups",
        "whole command",
        "our time over it",
        "target",
        "our memory over it",
        "target",
    )
    row("ours", spelled(runs["ours"]), "", "", "", "")
    for peer in PEERS:
        ratios = median(runs["ours"]) / median(runs[peer]), peaks["ours"] / peaks[peer]
        own = zip(ratios, targets if peer == "pandas" else (None, None))
        row(
            peer,
            spelled(runs[peer]),
            *(cell for ratio, target in own for cell in (f"{ratio:.2f}", verdict(ratio, target))),
        )


def slow_groups() -> None:
    ratios = []
    for seed in range(1, rounds() + 1):
        file = lakes.slow_groups(SLOW_GROUPS, WORK_SECONDS, seed)
        command = (
            LELB,
            "apply",
            f"{HERE / 'wait.py'}:wait",
            file,
            "--header",
            "-k",
            "shop",
            "--types",
            "shop:string",
        )
        with tempfile.NamedTemporaryFile() as output:
            ratios.append(
                timed((*command, "--workers", WORKERS), Path(output.name)).seconds / (WORK_SECONDS / WORKERS)
            )
            printed = output.read().splitlines()[1:]
        require_same(
            file.name,
            printed,
            sorted(line.split()[0] + b"\t1" for line in file.read_bytes().splitlines()[1:]),
        )
    ratio = statistics.median(ratios)
    table(f"{SLOW_GROUPS} slow groups on {WORKERS} workers", "time over the least possible", "target")
    row("ours", f"{ratio:.2f} ({min(ratios):.2f}-{max(ratios):.2f})", verdict(ratio, 1.3))


GROUPS = {
    "apply": lambda: compare("the lake by tailnum", lakes.lake(), "tailnum", (1.0, 0.5)),
    "apply-small": lambda: compare("small groups", lakes.lake_of_small_groups(), "batch"),
    "apply-large": lambda: compare("ten times the lake", lakes.large_lake(), "tailnum"),
    "apply-slow": slow_groups,
}

if __name__ == "__main__":
    chosen(GROUPS)
