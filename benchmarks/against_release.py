"""The same commands under this checkout and under an earlier commit: `against_release.py [COMMIT]`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.measuring import ratio_row, ratio_table
from benchmarks.text.one_machine import JOBS, race

ROOT = Path(__file__).parents[1]
WORKLOADS = JOBS.with_name("workloads")
LAST_RELEASE = "619d465"


def commands() -> dict[str, list[object]]:
    clustered = inputs.random_lines(300, clustered=True)
    return {
        "WordCount of words-310": ["wordcount", inputs.words()],
        "WordCount of 10 million distinct words": ["wordcount", inputs.unique_words(10)],
        "sort of clustered-300": ["sort", *clustered],
        "its first 100 lines": ["sort", *clustered, "--limit", 100],
        "flights as CSV, by a number": ["sort", inputs.flights(), "--csv", "--header", "-k", "distance:n"],
        "a user's word count of WordNet": ["run", JOBS / "word_count.py", inputs.wordnet()],
        "a user's job on flights": ["run", WORKLOADS / "delays.py", inputs.flights()],
        "a user's job with sorted values": [
            "run",
            WORKLOADS / "visits_per_user.py",
            *inputs.of_workload("visits_per_user"),
        ],
        "sort of 10,000 small files": ["sort", inputs.small_files()[0].parent],
        "sort of two lines": ["sort", inputs.two_lines()],
    }


def main(commit: str = LAST_RELEASE) -> None:
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
        subprocess.run(build, cwd=earlier, capture_output=True, check=False)  # the first release had no C
        for tree in (ROOT, earlier):
            subprocess.run([sys.executable, "-m", "compileall", "-q", f"{tree}/mrjob_lelb"], check=True)
        os.chdir(tempfile.gettempdir())  # `python -m` would prefer the current directory's package
        ratio_table()
        for work, args in commands().items():
            trees = {"ours": ROOT, commit: earlier}
            start = {
                name: ["env", f"PYTHONPATH={tree}", sys.executable, "-m", "mrjob_lelb", *args]
                for name, tree in trees.items()
            }
            ratio_row(work, race(start), commit, 1.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
