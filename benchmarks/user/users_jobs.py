"""Users' own jobs beside stock mrjob: python -m benchmarks.user.users_jobs [workloads] [reducers] [files]

Also `libraries` and `errors`.
"""

from __future__ import annotations

import importlib.util
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Sequence

from benchmarks import inputs
from benchmarks.backends.cluster import LELB
from benchmarks.measuring import chosen, in_turn, median, require_same, row, spelled, table, timed, verdict
from benchmarks.user.json_rows import JSONRows

HERE = Path(__file__).parent
RUN = (LELB, "run")
WORD_COUNT = HERE.parent / "jobs" / "word_count.py"


def workloads() -> None:
    jobs = ("delays", "visits_per_user", "join", "pagerank")
    table("job", "ours", "stock mrjob, inline", "ratio", "floor, one core", "PySpark, local[2]")
    ratios = [compare(HERE.parent / "workloads" / f"{name}.py", inputs.of_workload(name)) for name in jobs]
    words = compare(WORD_COUNT, [inputs.wordnet()])
    table("over stock mrjob's time", "ratio", "target")
    for what, ratio, target in (
        ("the four workloads, geometric mean", statistics.geometric_mean(ratios), 0.16),
        ("the slowest of them", max(ratios), 0.36),
        ("a user's word count of WordNet", words, 0.11),
    ):
        row(what, f"{ratio:.3f}", verdict(ratio, target))


def compare(job: Path, files: Sequence[Path]) -> float:
    commands = {
        "ours": (*RUN, job, *files),
        "stock": (sys.executable, job, *files),
        "floor": (sys.executable, HERE / "job_peers.py", "floor", job, *files),
    }
    if importlib.util.find_spec("pyspark"):
        commands["pyspark"] = (sys.executable, HERE / "job_peers.py", "pyspark", job, *files)
    with tempfile.TemporaryDirectory() as directory:
        runs = in_turn(
            {name: partial(timed, command, Path(directory, name)) for name, command in commands.items()}
        )
        require_same(job.name, *(JSONRows(Path(directory, name).read_bytes()) for name in commands))
    ratio = median(runs["ours"]) / median(runs["stock"])
    spark = spelled(runs["pyspark"]) if "pyspark" in runs else "not installed"
    row(
        job.name, spelled(runs["ours"]), spelled(runs["stock"]), f"{ratio:.3f}", spelled(runs["floor"]), spark
    )
    return ratio


def cpu_seconds(command: Sequence[object], output: Path | None = None) -> float:
    return timed(command, output).cpu


def reducers() -> None:
    """The cost of a reducer must not grow with their number."""
    counts, users = (100, 1000, 10_000), inputs.workload("users.tsv")
    table("CPU for each reducer", *(f"of {count:,}" for count in counts))
    for name, command in {"`sort`": (LELB, "sort"), "a user's word count": (*RUN, WORD_COUNT)}.items():
        each = (cpu_seconds((*command, users, "--reducers", count)) / count for count in counts)
        row(name, *(f"{1000 * seconds:.1f} ms" for seconds in each))


def files() -> None:
    """Each file has a process of its own. Under stock mrjob that is so with `-r local`."""
    some = inputs.small_files()[:200]
    table("a word count of 200 small files", "CPU for each file")
    for name, command in {
        "ours": (*RUN, WORD_COUNT),
        "stock mrjob, inline": (sys.executable, WORD_COUNT),
        "stock mrjob, local": (sys.executable, WORD_COUNT, "-r", "local"),
    }.items():
        row(name, f"{1000 * cpu_seconds((*command, *some)) / len(some):.0f} ms")


def libraries() -> None:
    """The same lines in one file and in 40, for a job that imports pandas."""
    lines = inputs.wordnet().read_bytes().splitlines(keepends=True)[:3000]
    table("a word count that imports pandas", "one file", "40 files", "ratio", "target")
    with tempfile.TemporaryDirectory() as directory:
        job, one = Path(directory, "job.py"), Path(directory, "one")
        job.write_text(f"import pandas\n{WORD_COUNT.read_text()}")
        one.write_bytes(b"".join(lines))
        many = [Path(directory, f"{number:02}") for number in range(40)]
        for number, file in enumerate(many):
            file.write_bytes(b"".join(lines[75 * number : 75 * (number + 1)]))
        for runner in ("inline", "local"):
            command = (*RUN, job, "-r", runner)
            runs = in_turn(
                {"one": partial(timed, (*command, one)), "many": partial(timed, (*command, *many))}
            )
            ratio = median(runs["many"]) / median(runs["one"])
            row(
                f"-r {runner}", spelled(runs["one"]), spelled(runs["many"]), f"{ratio:.2f}", verdict(ratio, 2)
            )


def errors() -> None:
    """What --max-errors costs a job that raises nothing."""
    table("job", "without", "with --max-errors", "ratio")
    for name in ("delays", "join"):
        command = (*RUN, HERE.parent / "workloads" / f"{name}.py", *inputs.of_workload(name))
        runs = in_turn({"": partial(timed, command), "with": partial(timed, (*command, "--max-errors", 1))})
        row(name, spelled(runs[""]), spelled(runs["with"]), f"{median(runs['with']) / median(runs['']):.2f}")


if __name__ == "__main__":
    chosen(
        {
            "workloads": workloads,
            "reducers": reducers,
            "files": files,
            "libraries": libraries,
            "errors": errors,
        }
    )
