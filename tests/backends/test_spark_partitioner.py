"""`mrjob_lelb.spark.partitioner`."""

import csv
import datetime
import json
import subprocess
import sys
from collections import Counter, namedtuple
from decimal import Decimal
from fractions import Fraction

import pytest

from mrjob_lelb import LELBError, UsageError, explain
from mrjob_lelb._backends.spark.keys import key_bytes, sampler
from mrjob_lelb.spark import Partitioner, partitioner
from tests.spark.session import HERE, quiet_spark
from tests.support import FLIGHTS, ROOT

NOON = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.timezone.utc)
EQUAL = [
    [1, 1.0, True, Decimal("1.00"), Fraction(1), 1 + 0j],
    [0, 0.0, -0.0, False, Decimal("-0")],
    [0.5, Decimal("0.5"), Fraction(1, 2), 0.5 + 0j],
    [2**70, 2.0**70, Decimal(2**70)],
    [10**5000, Decimal(10) ** 5000],
    [float("inf"), Decimal("inf")],
    [("a", (1, None)), namedtuple("Row", "name rest")("a", (1.0, None))],
    [frozenset([1, "b", 9]), frozenset([9.0, "b", True])],
    [NOON, NOON.astimezone(datetime.timezone(datetime.timedelta(hours=5)))],
    [datetime.timedelta(days=1), datetime.timedelta(hours=24)],
    ["\udcff", "\udcff"],
]


def test_equal_keys_are_routed_alike_and_others_apart():
    for keys in EQUAL:
        assert all(key == keys[0] for key in keys)
        assert len(set(map(key_bytes, keys))) == 1, keys
    assert len({key_bytes(keys[0]) for keys in EQUAL}) == len(EQUAL)


def test_what_cannot_be_routed_is_refused():
    with pytest.raises(TypeError, match="keys of type object"):
        key_bytes(("a", object()))
    with pytest.raises(TypeError, match="pairs, and found 'ab'"):
        list(sampler(10, 0)(0, ["ab"]))
    with pytest.raises(UsageError, match="0 partitions"):
        partitioner(None, 0)
    with pytest.raises(LELBError, match="another key definition"):
        Partitioner.load(ROOT / "tests/data/released/sort.plan.json")


def test_the_sample_is_fair_to_sorted_input():
    [(seen, counts)] = sampler(2000, 0)(0, ((number // 25_000, None) for number in range(100_000)))
    assert seen == 100_000
    assert len(counts) == 4
    assert all(420 < count < 580 for count in counts.values())


@pytest.mark.tools
def test_flights_by_destination_on_workers_without_the_package(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    environment = {**quiet_spark(tmp_path), "PYSPARK_PYTHON": f"{tmp_path}/bare/bin/python"}
    command = [sys.executable, HERE / "own_code.py", FLIGHTS, tmp_path / "plan.json"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    found = json.loads(done.stdout)
    with open(FLIGHTS, newline="") as stream:
        expected = Counter(row["dest"] for row in csv.DictReader(stream))
    assert sorted(tuple(pair) for some in found["grouped"] for pair in some) == sorted(expected.items())
    loads = [sum(count for _, count in some) for some in found["grouped"]]
    assert max(loads) <= 1.10 * sum(loads) / 8 < max(found["hashed"])
    assert list(map(sorted, found["loaded"])) == list(map(sorted, found["grouped"]))
    assert sorted(found["mixed"]) == [2, 3]
    assert found["of_nothing"] in range(3)
    assert found["explained"].splitlines()[1:] == explain(tmp_path / "plan.json").splitlines()[1:]
