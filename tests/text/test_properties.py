"""No setting changes the answer, and a limit is a slice of it. Small memory makes batches of a few bytes."""

import io
import os
import subprocess
import tempfile
from dataclasses import asdict, replace
from decimal import Decimal
from functools import cmp_to_key
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import mrjob_lelb
from tests.jobs.grouping import EachValue, Groups
from tests.support import JOBS, LELB, joined, lines_of, python_counts, write

seeded = settings(
    max_examples=int(os.environ.get("EXAMPLES", 25)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

DEFAULTS = mrjob_lelb.Options()
PIECES = [b"\n"] * 4 + [
    b" ",
    b"\t",
    b"\r",
    b"\r\n",
    b"\0",
    b"\1",
    b"a",
    b"b",
    b"ab",
    b"\xf5",
    b"\xf6",
    b"\xff",
    b"\x85",
]
# A first line keeps the bytes from being taken for another format's signature.
any_bytes = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=150).map(
    lambda some: b"a\n" * bool(some) + b"".join(some)
)
FIELDS = [
    b"",
    b"a",
    b"a\0",
    b"a\1",
    b"ab",
    b"\xff",
    b"NA",
    b"0",
    b"-0",
    b"1",
    b"1.0",
    b"-1",
    b"10",
    b"9",
    b"-.5",
    b"1e2",
]
table = st.lists(st.lists(st.sampled_from(FIELDS), max_size=3).map(b"\t".join), max_size=60).map(
    lambda rows: joined([b"1\t1\t1", *rows])
)
keys = st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["", "n", "r", "nr"])), min_size=1, max_size=2)
options = st.builds(
    mrjob_lelb.Options,
    runner=st.sampled_from(["inline"] * 11 + ["local"]),
    maps=st.integers(1, 4),
    reducers=st.none() | st.integers(1, 4),
    nodes=st.integers(1, 3),
    algorithm=st.sampled_from([None, "refined", "lelb", "hash"]),
    combine=st.sampled_from(["auto", "paper", "always", "never"]),
    kernel=st.sampled_from(["arrow", "stdlib"]),
    memory=st.sampled_from([1024, 4096, 30_000, None]),
    sample_bytes=st.sampled_from([None, 20]),
    compress=st.booleans(),
    limit=st.none() | st.integers(0, 12) | st.just(10**30),
    offset=st.just(0) | st.integers(0, 8),
)


def result(function, contents, options, **more):
    with tempfile.TemporaryDirectory() as directory:
        files = [write(Path(directory, str(number)), content) for number, content in enumerate(contents)]
        stdout = io.BytesIO()
        function(files, options=options, stdout=stdout, **more)
    return stdout.getvalue()


def through_the_command_line(command, contents, options):
    given = {name: value for name, value in asdict(options).items() if value != getattr(DEFAULTS, name)}
    flags = [f"--{name}".replace("_", "-") + ("" if v is True else f"={v}") for name, v in given.items()]
    with tempfile.TemporaryDirectory() as directory:
        files = [write(Path(directory, str(number)), content) for number, content in enumerate(contents)]
        return subprocess.run([LELB, *command, *files, *flags], stdout=subprocess.PIPE, check=True).stdout


def sliced(lines, options):
    return joined(lines[options.offset :][: options.limit])


@pytest.mark.slow
@seeded
@given(st.lists(any_bytes, min_size=1, max_size=3), options, st.none() | st.integers(0, 5))
def test_wordcount(contents, options, top):
    counts = lines_of(python_counts(*contents))
    if top is not None:
        counts = sorted(counts, key=lambda line: -int(line.split(b"\t")[1]))[:top]
    assert result(mrjob_lelb.wordcount, contents, options, top=top) == sliced(counts, options)


@pytest.mark.slow
@seeded
@given(st.lists(any_bytes, min_size=1, max_size=3), options, st.booleans())
def test_sort_of_whole_lines(contents, options, reverse):
    expected = sorted(lines_of(*contents), reverse=reverse)
    assert result(mrjob_lelb.sort, contents, options, reverse=reverse) == sliced(expected, options)


def compare(one, other, keys):
    for field, modifiers in keys:
        a, b = (b"".join(line.split(b"\t")[field - 1 : field]) for line in (one, other))
        if "n" in modifiers:
            a, b = (Decimal(text.decode()) if text[-1:].isdigit() else None for text in (a, b))
        if a != b:
            return (
                (1 if a is None else -1) if None in (a, b) else (1 if (a > b) != ("r" in modifiers) else -1)
            )
    return (one > other) - (one < other)


@pytest.mark.slow
@seeded
@given(st.lists(table, min_size=1, max_size=3), options, keys)
def test_sort_by_keys(contents, options, keys):
    expected = sorted(lines_of(*contents), key=cmp_to_key(lambda one, other: compare(one, other, keys)))
    spelled = [f"{field}{modifiers}" for field, modifiers in keys]
    assert result(mrjob_lelb.sort, contents, options, keys=spelled) == sliced(expected, options)


pairs = st.lists(
    st.tuples(st.text("abc", min_size=1, max_size=2), st.text("xyz", min_size=1, max_size=2)), max_size=60
)


@pytest.mark.slow
@seeded
@given(st.lists(pairs, min_size=1, max_size=3), options, st.sampled_from([Groups, EachValue]))
def test_users_jobs(files, options, job):
    contents = [joined("\t".join(pair).encode() for pair in some) for some in files]
    rows = sorted(pair for some in files for pair in some)
    if job is Groups:
        rows = [
            (key, " ".join(value for _, value in same)) for key, same in groupby(rows, lambda pair: pair[0])
        ]
    if options.limit is None:  # only a limit promises key order under every algorithm
        options = replace(options, limit=10**6)
    found = result(lambda files, **more: mrjob_lelb.run(job, files, **more), contents, options)
    assert found == sliced(["\t".join(row).encode() for row in rows], options)


@pytest.mark.slow
@settings(seeded, max_examples=seeded.max_examples // 2)
@given(st.lists(pairs, min_size=1, max_size=2), options, st.sampled_from(["wordcount", "sort", "run"]))
@example([[("a b c", "d e"), ("b", "c"), ("f g", "a")]], mrjob_lelb.Options(nodes=2), "wordcount")
def test_the_same_options_on_the_command_line(files, options, command):
    contents = [joined("\t".join(pair).encode() for pair in some) for some in files]
    rows = sorted(lines_of(*contents))
    if command == "wordcount":
        rows = lines_of(python_counts(*contents))
    if command == "run":
        groups = groupby((row.split(b"\t") for row in rows), lambda pair: pair[0])
        rows = [key + b"\t" + b" ".join(value for _, value in same) for key, same in groups]
    words = [command, JOBS / "grouping.py"] if command == "run" else [command]
    assert through_the_command_line(words, contents, options) == sliced(rows, options)
