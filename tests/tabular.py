"""Running `group` and `join` in the test's own process, on random tables with random tasks."""

import csv
import io
from collections import Counter

import mrjob_lelb
from mrjob_lelb import Options

#: Keys that quoting, escaping or ordering could get wrong.
ODD_KEYS = [
    "",
    "NA",
    "a",
    "a b",
    "a,b",
    'say "a"',
    "a\nb",
    "a\tb",
    "a\x01",
    "a\x02b",
    "\x0b",
    "é",
    "a!",
    "10",
    "9",
]


def printed(function, *inputs, options=None, **settings):
    """What a function of the API prints, and its result."""
    stdout = io.BytesIO()
    result = function(
        *inputs, **settings, options=Options(**{"in_process": True, **(options or {})}), stdout=stdout
    )
    return stdout.getvalue(), result


def grouped(*inputs, **settings):
    return printed(mrjob_lelb.group, *inputs, **settings)


def joined(*inputs, **settings):
    return printed(mrjob_lelb.join, *inputs, **settings)


def top_keys(report):
    """Each key's records, over all reducers."""
    entries = [entry for reducer in report["reducers"] for entry in reducer["top_keys"]]
    return sum((Counter({entry["key"]: entry["records"]}) for entry in entries), Counter())


def write_csv(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return path


def read_csv(data):
    return [tuple(row) for row in csv.reader(io.StringIO(data.decode(), newline=""))]


def any_dialect(chance):
    return {
        "lineterminator": chance.choice(["\n", "\r\n"]),
        "quoting": chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }


def any_tasks(chance):
    """Settings that must not change an answer. The small memories make every task spill."""
    return {
        "maps": chance.choice([1, 2, 3]),
        "reducers": chance.choice([1, 2, 4, 6]),
        "nodes": chance.choice([1, 2, 3]),
        "memory": chance.choice([None, None, 60_000, 200_000]),
        "workers": 1,
    }


def skewed_keys(chance, count):
    """A third are one key, a third are odd, and the rest are many."""
    return [chance.choice(["hot", chance.choice(ODD_KEYS), f"k{chance.randrange(60)}"]) for _ in range(count)]
