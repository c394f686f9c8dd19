"""What a slice expects of its remaining work, and how work is dealt out when such guesses are wrong."""

from types import SimpleNamespace

import pytest

from mrjob_lelb._driver.slicing.dealing import Leftover, slices_of
from mrjob_lelb._engine.slices import Run
from mrjob_lelb._user.slicing import pace


def expected_for_1000_more(monkeypatch, moves):
    """Each move is its seconds and its items."""
    now, begun = 100.0, 0
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: now))
    measured = pace.Pace(window=5)
    measured.note(0)
    for seconds, items in moves:
        now, begun = now + seconds, begun + items
        measured.note(begun)
    return measured.steady_seconds_for(1000)


@pytest.mark.parametrize(
    ("moves", "seconds"),
    [
        pytest.param([(1, 100)] * 5 + [(60, 10)], 10, id="one slow key"),
        pytest.param([(60, 10)], 0, id="a slow first key"),
        pytest.param([(1, 2)] * 30, 500, id="a slow host"),
        pytest.param([(1, 10_000)] * 9 + [(1, 2)] * 10, 500, id="a slow stretch, late"),
    ],
)
def test_a_slice_expects_more_of_what_lasts_and_not_of_one_slow_key(monkeypatch, moves, seconds):
    assert expected_for_1000_more(monkeypatch, moves) == pytest.approx(seconds, rel=0.1)


def test_a_tasks_work_is_spread_even_beside_a_far_larger_guess():
    def leftover(task, sizes, seconds):
        runs = [Run(task, place, 1, items, 1, "", 0, 0) for place, items in enumerate(sizes)]
        return Leftover(runs, seconds, setup_seconds=0.01)

    slices = slices_of([leftover(0, range(1, 13), 50_000), leftover(1, [10] * 32, 50)], 8, 1)
    assert [sum(run.task == 1 for run in runs) for runs in slices] == [4] * 8
