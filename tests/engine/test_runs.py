"""The external sort that every kernel and the driver share."""

import random

import pytest

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._engine.lines import Lines, items_of
from mrjob_lelb._engine.runs import SortedRuns, in_key_order


def first_word(line):
    return line.partition(b" ")[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_lines_come_in_order_and_equal_keys_as_they_came(tmp_path, seed):
    chance = random.Random(seed)
    keys, long_one_in = chance.choice([1, 7, 5000]), chance.choice([20, 10**9])
    lines = [
        b"%d %d %b" % (chance.randrange(keys), number, b"x" * 40_000 * (not chance.randrange(long_one_in)))
        for number in range(6000, 0, -1)
    ]
    batches = (Lines(lines[start : start + 30], first_word) for start in range(0, len(lines), 30))
    budget = Budget(chance.choice([256, 1 << 17, 1 << 21]))
    assert list(items_of(in_key_order(batches, budget, str(tmp_path)))) == sorted(lines, key=first_word)
    assert not list(tmp_path.iterdir())


def test_of_many_parts_only_some_are_open_at_a_time(tmp_path):
    now, most = set(), 0

    def part(number):
        nonlocal most
        now.add(number)
        most = max(most, len(now))
        yield from (b"%03d\n5" % number, b"00\n")
        now.remove(number)

    merged = SortedRuns(Budget(1 << 20), str(tmp_path)).merged(Lines.read(part(n), None) for n in range(200))
    assert list(items_of(merged)) == [b"%03d" % number for number in range(200)] + [b"500"] * 200
    assert most <= 32
