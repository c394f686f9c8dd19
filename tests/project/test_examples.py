import csv
import json
import statistics
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from tests.support import AIRLINES, EXAMPLES, FLIGHTS, WORDNET, lelb, reported, skew, stock_rows, write


def pairs(output):
    return sorted(tuple(map(json.loads, row.split(b"\t"))) for row in output.splitlines())


def flights():
    return list(csv.DictReader(FLIGHTS.read_text().splitlines()))


@pytest.mark.slow
def test_mean_delay():
    done = subprocess.run(
        [sys.executable, EXAMPLES / "mean_delay.py", FLIGHTS], capture_output=True, check=True
    )
    known = [flight for flight in flights() if flight["dep_delay"] != "NA"]
    means = {
        carrier: statistics.fmean(
            int(flight["dep_delay"]) for flight in known if flight["carrier"] == carrier
        )
        for carrier in {flight["carrier"] for flight in known}
    }
    assert dict(pairs(done.stdout)) == pytest.approx(means)


def test_inverted_index(tmp_path):
    write(tmp_path / "one", "Cats and cats"), write(tmp_path / "two", "and dogs")
    index = pairs(lelb("run", EXAMPLES / "inverted_index.py", tmp_path).stdout)
    assert index == [("and", ["one", "two"]), ("cats", ["one"]), ("dogs", ["two"])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "args", "balanced"),
    [
        ("reduce_side", (AIRLINES,), True),
        ("map_side", ("--airlines", AIRLINES), None),
    ],
)
def test_the_two_joins_agree(tmp_path, way, args, balanced):
    names = dict(csv.reader(AIRLINES.read_text().splitlines()))
    rows, report = reported(tmp_path, "run", EXAMPLES / f"join_{way}.py", FLIGHTS, *args, "--reducers", 12)
    assert pairs(rows) == sorted((names[f["carrier"]], f"{f['time_hour']} {f['flight']}") for f in flights())
    assert (skew(report) < 1.15 if report["reducers"] else None) is balanced


@pytest.mark.slow
def test_longest_pause(tmp_path):
    rows, report = reported(tmp_path, "run", EXAMPLES / "longest_pause.py", FLIGHTS, "--reducers", 6)
    for airport, pause in pairs(rows):
        times = sorted(
            datetime.fromisoformat(flight["time_hour"][:-1]) + timedelta(minutes=int(flight["minute"]))
            for flight in flights()
            if flight["origin"] == airport
        )
        assert timedelta(minutes=pause) == max(after - before for before, after in zip(times, times[1:]))
    assert len(pairs(rows)) == 3
    assert skew(report) < 1.4  # whole keys would leave half of the reducers idle


@pytest.mark.slow
def test_similar_words(tmp_path):
    words = [line for line in WORDNET.read_text().splitlines() if line.startswith(("abs", "acet", "19"))]
    job, file = EXAMPLES / "similar_words.py", write(tmp_path / "words", "\n".join(words))
    rows, report = reported(tmp_path, "run", job, file, "--reducers", 3, "--algorithm", "refined")
    assert sorted(rows.splitlines()) == stock_rows(job, file)
    assert (["absinth", "absinthe"], 0.93) in pairs(rows)
    assert report["shuffled_records"] > len(words)  # a block was split
    assert all(each["records"] == each["predicted_records"] for each in report["reducers"])
