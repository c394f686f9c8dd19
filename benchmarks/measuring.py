"""Timing whole commands in turn, and printing ratios as a Markdown table."""

from __future__ import annotations

import contextlib
import hashlib
import os
import resource
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

import psutil

ROUNDS = int(os.environ.get("LELB_BENCH_ROUNDS", 3))


class Run(NamedTuple):
    seconds: float
    peak: int  # bytes of all its processes together, with shared pages counted once
    cpu: float = 0.0  # seconds


Runs = Mapping[str, Sequence[Run]]


def timed(command: Sequence[object], output: Path | None = None) -> Run:
    peak = 0
    ended = threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(0.25):
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)])
                )

    with open(output or "/dev/null", "wb") as stdout:
        began, cpu = time.perf_counter(), _childrens_cpu()
        process = psutil.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE
        )
        threading.Thread(target=watch, args=[process], daemon=True).start()
        said = process.communicate()[1]
        seconds = time.perf_counter() - began
    ended.set()
    if process.returncode:
        sys.exit(f"{command} failed:\n{said.decode(errors='replace')[-3000:]}")
    return Run(seconds, peak, _childrens_cpu() - cpu)


def _childrens_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def in_turn(contenders: Mapping[str, Callable[[], Run]], rounds: int = ROUNDS) -> Runs:
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            runs[name].append(contender())
    return runs


def median(runs: Sequence[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def spelled(runs: Sequence[Run]) -> str:
    seconds = [run.seconds for run in runs]
    digits = 1 if min(seconds) >= 10 else 2
    spread = f" ({min(seconds):.{digits}f}-{max(seconds):.{digits}f})" if len(runs) > 1 else ""
    peak = max(run.peak for run in runs)
    return f"{median(runs):.{digits}f} s{spread}" + (f", {peak / 1e6:.0f} MB" if peak else "")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|" + "---|" * len(headings))


def verdict(ratio: float, target: float | None) -> str:
    return "" if target is None else f"{target:.3g}: {'met' if ratio <= target else 'missed'}"


def ratio_table() -> None:
    table("work", "ours", "peer", "peer's time", "ratio", "target")


def ratio_row(work: str, runs: Runs, peer: str, target: float | None = None, ours: str = "ours") -> None:
    ratio = median(runs[ours]) / median(runs[peer])
    row(work, spelled(runs[ours]), peer, spelled(runs[peer]), f"{ratio:.3f}", verdict(ratio, target))


def digest(pieces: Iterable[bytes]) -> str:
    summed = hashlib.md5()
    for piece in pieces:
        summed.update(piece)
    return summed.hexdigest()


def require_same(what: str, *answers: object) -> None:
    if any(answer != answers[0] for answer in answers):
        sys.exit(f"{what}: the outputs differ")


def chosen(groups: Mapping[str, Callable[[], None]], by_default: Iterable[str] = ()) -> None:
    """Run the groups that the command line names, or those `by_default`, or all."""
    unknown = set(sys.argv[1:]).difference(groups)
    if unknown:
        sys.exit(f"no such group: {', '.join(unknown)}; there are {', '.join(groups)}")
    for name in sys.argv[1:] or by_default or groups:
        groups[name]()
