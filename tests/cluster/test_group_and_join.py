"""`group` and `join` on a real cluster."""

import hashlib
import random
import sys

import pytest

from tests.support import AIRLINES, FLIGHTS, lelb, write

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

CSV = ("--csv", "--header")


def clustered_table(directory, name):
    """Three files, each with 85% of its rows in its own third of the keys.

    Two such tables are over 16 MB, below which YARN gets no spare tasks and may misplace a map.
    """
    chance = random.Random(name)
    files = []
    for third in range(3):
        firsts = chance.choices("abc", [34 if n == third else 3 for n in range(3)], k=40_000)
        rows = (f"{first}{chance.randrange(40_000):05d}\t{chance.randbytes(40).hex()}\n" for first in firsts)
        files.append(write(directory / f"{name}{third}", "".join(rows)))
    return files


def digest(data):
    return hashlib.md5(b"".join(sorted(data.splitlines(keepends=True)))).hexdigest()


def test_tables_that_are_clustered_alike_are_joined_where_they_lie(cluster, on_hadoop, tmp_path):
    stored = [cluster.put(clustered_table(tmp_path, name), f"/{name}") for name in ("left", "right")]
    how = ("-k", 1, "--how", "full", "--method", "shuffle")
    for _ in range(3):  # on a starved machine, a worker can miss its turn with the scheduler
        done = on_hadoop("join", *stored, *how, "--python-bin", sys.executable)
        local = 1 - done.report["remote_bytes"] / done.report["shuffled_bytes"]
        print(f"{cluster.version}: {local:.1%} of the bytes stayed on their node")
        if local >= 0.75:
            break
    assert local >= 0.75
    assert digest(done.stdout) == digest(lelb("join", tmp_path / "left?", tmp_path / "right?", *how).stdout)


def test_a_broadcast_side_is_settled_once_on_bare_workers(on_hadoop, bare_python, tmp_path):
    airlines = write(tmp_path / "airlines.csv", AIRLINES.read_bytes() + b"ZZ,Never flew\n")
    join = ("join", FLIGHTS, airlines, *CSV, "-k", "carrier", "--how", "full")
    done = on_hadoop(*join, "--maps", 3, "--python-bin", bare_python)
    assert b"method: broadcast" in done.stderr
    assert done.stdout.count(b"Never flew") == 1
    assert digest(done.stdout) == digest(lelb(*join).stdout)


def test_a_hot_group_is_finished_from_its_pieces(cluster, on_hadoop, bare_python, tmp_path):
    values = random.Random(1).sample(range(10**6), 60_000)
    file = write(tmp_path / "in", "a\t1\nz\t2\n" + "".join(f"hot\t{value}\n" for value in values))
    aggregates = ("-a", "sum:2", "-a", "distinct:2", "-a", "median:2")
    done = on_hadoop(
        "group", file, "-k", 1, *aggregates, "--reducers", 3, "-o", "/grouped", "--python-bin", bare_python
    )
    hot = b"hot\t%d\t60000\t%d\n" % (sum(values), sorted(values)[29_999])
    assert cluster.cat("/grouped") == b"a\t1\t1\t1\n" + hot + b"z\t2\t1\t2\n"
    assert all(reducer["records"] > 30_000 for reducer in done.report["reducers"])
