"""The shim's claims, with no cluster. tests/cluster shows them on HDFS."""

import random
import shutil

import pytest

from benchmarks.backends.cluster_claims import Trials

pytestmark = pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")

RACKS = {"a": "/1", "b.example.org": "/1", "c": "/2", "d": "/2"}


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return Trials(tmp_path_factory.mktemp("trial"))


@pytest.mark.slow
def test_racing_and_dying_attempts_agree_and_leave_no_piece_undone(trials):
    chance = random.Random(1)
    pieces = [chance.sample(range(4), 2) for _ in range(150)]
    # The three attempts of a task start together, each on a host of its own.
    attempts = [(task, host) for task in range(160) for host in chance.sample([*RACKS, "new"], 3)]
    claimed = trials.run(RACKS, pieces, 10, attempts, at_once=24, mortality=0.03).pieces

    assert len(claimed) == len(attempts)
    assert sorted(task for task, _ in set(claimed)) == list(range(160))
    assert sorted(piece for _, piece in set(claimed)) == list(range(160))


def test_a_task_takes_its_hosts_work_then_a_spare_a_replica_its_racks_and_the_rest(trials):
    far, in_the_rack, replica, own, spare = range(5)
    pieces = [[2], [0], [3, 1], [1]]
    attempts = [*((task, "B") for task in range(6)), (0, "d"), (4, "a")]
    claimed = trials.run(RACKS, pieces, 1, attempts).pieces
    assert [piece for _, piece in claimed] == [own, spare, replica, in_the_rack, far, None, own, far]


def test_the_calls_for_each_task_do_not_grow_with_the_job(trials):
    chance = random.Random(1)
    racks = {f"h{host}": f"/{host // 10}" for host in range(50)}
    pieces = [chance.sample(range(50), 3) for _ in range(3000)]
    attempts = [(task, chance.choice(list(racks))) for task in range(3000)]
    assert trials.run(racks, pieces, 0, attempts).calls < 6 * 3000
