import math

import pytest

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.mlsr import alpha_bound, cost_function, reduces_locally
from mrjob_lelb._core.plan import Unit

LINEAR = cost_function("n")


@pytest.mark.parametrize(
    ("complexity", "bound"),
    [("1", 0), ("n", 0.4), ("n^2", 0.64), ("n^3", 0.784), ("logn", 0.0964), ("nlogn", 0.4578)],
)
def test_bounds_for_key1_of_table_1(complexity, bound):
    assert alpha_bound(cost_function(complexity), 200, 0.6) == pytest.approx(bound, abs=5e-5)


@pytest.mark.parametrize(("N", "m"), [(200, 3), (10**6, 2), (10**12, 1000)])
def test_bounds_for_an_evenly_spread_key(N, m):
    closed_forms = {
        "1": 0,
        "n": 1 - 1 / m,
        "n^2.5": 1 - 1 / m**2.5,
        "logn": math.log(m, N),
        "nlogn": 1 - 1 / m + math.log(m, N) / m,
    }
    found = {name: alpha_bound(cost_function(name), N, 1 / m) for name in closed_forms}
    assert found == pytest.approx(closed_forms)


@pytest.mark.parametrize(
    ("records", "reduced", "keys", "share", "paper", "auto"),
    [
        (200, 3, 1, 0.6, True, True),
        (200, 79, 1, 0.6, True, True),  # alpha = 0.395, just under the bound of 0.4
        (200, 81, 1, 0.6, False, True),
        (200, 1, 1, 1, False, True),  # on one node, only the transfer saved speaks for it
        (200, 200, 200, 0.4, False, False),  # unique keys
        (0, 0, 0, 1, False, True),  # never sampled
    ],
)
def test_which_sums_are_made_locally(records, reduced, keys, share, paper, auto):
    unit = Unit(b"", 0, records=records, reduced=reduced, keys=keys, share=share)
    decided = {m: reduces_locally(m, LINEAR, unit, False) for m in ("paper", "auto", "always", "never")}
    assert decided == {"paper": paper, "auto": auto, "always": True, "never": False}


@pytest.mark.parametrize(("share", "holders", "sorts"), [(0.6, 3, True), (0.9, 3, False), (1, 1, False)])
def test_which_runs_are_sorted_locally(share, holders, sorts):
    """With 3 holders alpha = log 3 / log 200 = 0.207, against bounds of 0.458 and 0.118."""
    unit = Unit(b"", 0, records=200, share=share, holders=holders)
    assert reduces_locally("paper", cost_function("nlogn"), unit, merging=True) == sorts


@pytest.mark.parametrize("complexity", ["", "n2", "n^0", "n^17", "n^-1", "N", "n^2\n"])
def test_an_unknown_complexity_is_refused(complexity):
    with pytest.raises(UsageError, match="--complexity"):
        cost_function(complexity)
