"""Whole commands on one machine beside their peers. Arguments name groups; the default is all."""

from __future__ import annotations

import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from benchmarks import inputs
from benchmarks.backends.cluster import LELB
from benchmarks.measuring import (
    ROUNDS,
    Run,
    Runs,
    chosen,
    digest,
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

JOBS = Path(__file__).parents[1] / "jobs"
OUT = inputs.DATA / "out"
SORT = ("env", "LC_ALL=C", "sort")
AS_LINES = "columns={'line': 'varchar'}, delim='\x01', quote='', escape='', header=false, auto_detect=false"


def duckdb(query: str, files: Sequence[Path]) -> list[str]:
    source = f"read_csv({list(map(str, files))}, {AS_LINES})"
    plainly = "delimiter '\t', header false, quote '', escape '', use_tmp_file false"
    copy = f"copy ({query.format(source)}) to '/dev/stdout' ({plainly})"
    return [
        sys.executable,
        "-c",
        f"import duckdb; duckdb.sql('set enable_progress_bar=false'); duckdb.sql({copy!r})",
    ]


def duckdb_counts(file: Path) -> list[str]:
    """These inputs have no white space but spaces and line ends."""
    words = "select unnest(string_split(line, ' ')) word from {}"
    return duckdb(
        f"select word, count(*) from ({words}) where word <> '' group by word order by word", [file]
    )


def content(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from iter(partial(stream.read, 1 << 22), b"")


def digest_of(command: Sequence[object]) -> str:
    """Of what a command prints."""
    OUT.mkdir(parents=True, exist_ok=True)
    timed(command, OUT / "printed")
    return digest(content(OUT / "printed"))


def race(
    commands: dict[str, Sequence[object]], rounds: int = ROUNDS, answer: Callable[[Path], Any] | None = None
) -> Runs:
    """Run the commands in turn, and check that they print the same."""
    OUT.mkdir(parents=True, exist_ok=True)
    outputs = {name: OUT / str(number) for number, name in enumerate(commands)}

    def run(name: str) -> Run:
        outputs[name].unlink(missing_ok=True)  # ext4 writes a truncated file out at once, under the next run
        return timed(commands[name], outputs[name])

    runs = in_turn({name: partial(run, name) for name in commands}, rounds)
    require_same(str(commands), *map(answer or (lambda path: digest(content(path))), outputs.values()))
    return runs


def in_any_order(path: Path) -> str:
    return digest(sorted(path.read_bytes().splitlines(keepends=True)))


def sorted_by_duckdb(files: Sequence[Path], keys: str = "line") -> list[str]:
    return duckdb(f"select line from {{}} order by {keys}", files)


def targets() -> None:
    """The built-in commands that have a target. A sort's is set against the faster of its peers."""
    words, clustered = inputs.words(), inputs.random_lines(300, clustered=True)
    flights, tiny = inputs.flight_rows(10), inputs.two_lines()
    by_distance = ("-t,", "-k16,16n", flights)
    ratio_table()
    for work, target, commands in (
        ("WordCount of words-310", 0.8, {"ours": [LELB, "wordcount", words], "DuckDB": duckdb_counts(words)}),
        (
            "sort of clustered-300",
            0.9,
            {
                "ours": [LELB, "sort", *clustered],
                "GNU sort": [*SORT, *clustered],
                "DuckDB": sorted_by_duckdb(clustered),
            },
        ),
        (
            "flights ten times over, by distance",
            0.75,
            {
                "ours": [LELB, "sort", *by_distance],
                "GNU sort": [*SORT, *by_distance],
                "DuckDB": sorted_by_duckdb([flights], "split_part(line, ',', 16)::integer, line"),
            },
        ),
    ):
        runs = race(commands, 5)
        fastest, *others = sorted(set(runs) - {"ours"}, key=lambda peer: median(runs[peer]))
        ratio_row(work, runs, fastest, target)
        for peer in others:
            ratio_row("the same", runs, peer)
    runs = race(
        {"ours": [LELB, "sort", tiny], "GNU sort": [*SORT, tiny], "DuckDB": sorted_by_duckdb([tiny])}, 11
    )
    table("work", *runs, "target in seconds")
    row("sort of two lines", *map(spelled, runs.values()), verdict(median(runs["ours"]), 0.3))


def speed() -> None:
    """Other inputs, and the twins that serve where the native kernels are not built."""

    def compared(work: str, args: list[object], peer: str, theirs: Sequence[object], *twins: str) -> None:
        forced = {twin: [LELB, *args, "--kernel", twin] for twin in twins}
        runs = race({"ours": [LELB, *args], peer: theirs, **forced})
        ratio_row(work, runs, peer)
        for twin in twins:
            ratio_row(f"the same with `--kernel {twin}`", runs, peer, ours=twin)

    ratio_table()
    for name, file, twins in (
        ("words-310", inputs.words(), ("arrow", "stdlib")),
        ("10 million distinct words", inputs.unique_words(10), ()),
    ):
        compared(f"WordCount of {name}", ["wordcount", file], "DuckDB", duckdb_counts(file), *twins)
    for name, args, twins in (
        ("words-310", [inputs.words()], ()),
        ("mixed-300", inputs.random_lines(300, clustered=False), ()),
        ("clustered-300", inputs.random_lines(300, clustered=True), ("arrow", "stdlib")),
        ("flights by distance", ["-t,", "-k16,16n", inputs.flight_rows(1)], ()),
    ):
        compared(f"sort of {name}", ["sort", *args], "GNU sort", [*SORT, *args], *twins)


def stock() -> None:
    def counts(path: Path) -> Any:
        pairs = [line.split("\t") for line in path.read_text().splitlines()]
        as_json = all(word.startswith('"') for word, _ in pairs)
        return {json.loads(word) if as_json else word: count for word, count in pairs}

    text = inputs.wordnet()
    ratio_table()
    commands = {
        "ours": [LELB, "wordcount", text],
        "run": [LELB, "run", JOBS / "word_count.py", text],
        "stock mrjob": [sys.executable, JOBS / "word_count.py", text],
        "DuckDB": duckdb_counts(text),
    }
    runs = race(commands, answer=counts)
    ratio_row("WordCount of WordNet", runs, "stock mrjob", 1 / 20)
    ratio_row("the same", runs, "DuckDB")
    ratio_row("a user's word count under `run`", runs, "stock mrjob", 1 / 4, ours="run")
    commands = {
        "ours": [LELB, "sort", text],
        "stock mrjob": [sys.executable, JOBS / "line_sort.py", text],
        "GNU sort": [*SORT, text],
    }
    runs = race(commands, answer=in_any_order)  # stock mrjob prints its parts in any order
    ratio_row("sort of WordNet", runs, "stock mrjob", 1 / 4)
    ratio_row("the same", runs, "GNU sort")


def combine() -> None:
    skewed, unique = inputs.wordnet(), inputs.unique_words(1)
    turning = inputs.kept(
        "turning.txt", lambda: [unique.read_bytes()[:2_250_000], skewed.read_bytes()[:8_000_000] + b"\n"] * 2
    )
    table("a user's word count of", "auto", "always", "never", "auto over the better", "target")
    for name, file in (("WordNet", skewed), ("a million distinct words", unique), ("both in turn", turning)):
        modes = ("auto", "always", "never")
        runs = race(
            {mode: [LELB, "run", JOBS / "word_count.py", file, "--combine", mode] for mode in modes}, 5
        )
        ratio = median(runs["auto"]) / min(median(runs["always"]), median(runs["never"]))
        row(name, *(spelled(runs[mode]) for mode in modes), f"{ratio:.2f}", verdict(ratio, 1.1))


def limit() -> None:
    files = inputs.random_lines(300, clustered=False)
    commands = {
        "ours": [LELB, "sort", *files, "--limit", 100],
        "our full sort": [LELB, "sort", *files],
        "GNU sort and head": ["sh", "-c", 'LC_ALL=C sort "$@" | head -100', "sh", *files],
        "DuckDB": duckdb("select line from {} order by line limit 100", files),
    }
    runs = race(commands, 5, answer=lambda path: next(content(path)).splitlines()[:100])
    ratio_table()
    for peer, target in (("our full sort", 1 / 3), ("GNU sort and head", 1), ("DuckDB", None)):
        ratio_row("first 100 lines of mixed-300", runs, peer, target)


def memory() -> None:
    def sort(size: int) -> tuple[list[object], str]:
        files = inputs.random_lines(300 * size, clustered=False)
        return ["sort", *files], digest_of([*SORT, "-S4G", *files])

    def words(size: int) -> tuple[list[object], str]:
        file = inputs.unique_words(3 * size)
        return ["wordcount", file], digest_of(duckdb_counts(file))

    def group(size: int) -> tuple[list[object], str]:
        file = inputs.random_lines(300 * size, clustered=False)[0]
        lines = file.stat().st_size // 100
        return ["run", JOBS / "one_group.py", file], digest([b"%d\t%d\n" % (lines, lines * 99)])

    def checked(name: str, args: list[object], expected: str) -> Run:
        (OUT / "printed").unlink(missing_ok=True)
        os.sync()  # or the run would wait for earlier writes
        run = timed([LELB, *args, "--memory", "256M", "-o", OUT / "parts", "--overwrite"])
        parts = sorted(OUT.glob("parts/part-*"))
        joining = (*SORT, "--merge") if args[0] == "wordcount" else ("cat",)  # only a sort orders its parts
        require_same(name, expected, digest_of([*joining, *parts]))
        shutil.rmtree(OUT / "parts")
        return run

    OUT.mkdir(parents=True, exist_ok=True)
    table("under `--memory 256M`", "a tenth", "all", "time ratio", "target")
    for name, case in (
        ("sort of 3 GB", sort),
        ("30 million distinct words", words),
        ("one group of 1 GB", group),
    ):
        tenth, whole = ([checked(name, *made) for _ in range(ROUNDS)] for made in (case(1), case(10)))
        ratio = median(whole) / median(tenth)
        row(name, spelled(tenth), spelled(whole), f"{ratio:.1f}", verdict(ratio, 13))


def shapes() -> None:
    long = inputs.kept("long-line.txt", lambda: [b"z\n", b"word " * 10_000_000, b"\na\n"])
    ratio_table()
    for name, files in (("10,000 small files", inputs.small_files()), ("a 50 MB line", [long])):
        ratio_row(
            f"sort of {name}", race({"ours": [LELB, "sort", *files], "GNU sort": [*SORT, *files]}), "GNU sort"
        )


GROUPS = {group.__name__: group for group in (targets, speed, stock, combine, limit, memory, shapes)}

if __name__ == "__main__":
    chosen(GROUPS)
