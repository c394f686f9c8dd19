"""Sizes, splits and late binding, with no cluster. The cluster tests show them on Hadoop."""

import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.binding import announced_hosts, bind, match
from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_MAPS_TIMES_REDUCERS, MAX_REDUCERS
from mrjob_lelb._driver.cluster_sizes import maps_for, reducers_for
from mrjob_lelb._driver.inputs.splits import located_splits
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.splits import Extent, Source
from tests.backends.test_hadoop_command import spec_of

HOSTS = ["a", "b", "c"]
seeded = settings(derandomize=True, database=None, deadline=None)
block = st.tuples(st.integers(0, 40), st.lists(st.sampled_from([*HOSTS, "dead"]), max_size=2))


def splits_of(files, maps, hosts=HOSTS, racks=(("a", "/1"), ("b", "/2"), ("c", "/2"), ("dead", "/2"))):
    sources, extents = [], []
    for number, (blocks, compressed) in enumerate(files):
        end = 0
        for size, holders in blocks[:1] if compressed else blocks:
            extents.append(Extent(number, end, end + size, holders))
            end += size
        sources.append(Source("", "", "", end, ".gz" * compressed, whole=compressed))
    return sources, located_splits(sources, extents, hosts, maps, dict(racks))


@seeded
@given(
    st.lists(st.tuples(st.lists(block, min_size=1, max_size=4), st.booleans()), max_size=4), st.integers(1, 7)
)
def test_every_byte_is_in_one_split(files, maps):
    sources, splits = splits_of(files, maps)
    spans = [span for split in splits for span in split.spans]
    assert len(splits) == maps
    assert sorted((p.source, byte) for p in spans for byte in range(p.start, p.end)) == [
        (number, byte) for number, source in enumerate(sources) for byte in range(source.size)
    ]
    assert all(p.end - p.start == sources[p.source].size for p in spans if sources[p.source].compression)


def test_a_node_reads_what_it_stores_up_to_about_its_share():
    _, splits = splits_of(
        [([(100, ["c"])], False), ([(64, ["a"]), (40, ["a"])], False), ([(96, ["b"])], False)], 3
    )
    assert [(split.node, list(split.spans)) for split in splits] == [
        (0, [(1, 0, 104)]),
        (1, [(2, 0, 96)]),
        (2, [(0, 0, 100)]),
    ]
    assert [split.size for split in splits_of([([(300, ["b"])], False)], 3)[1]] == [100, 100, 100]


def test_replicas_are_chosen_so_that_every_host_reads_its_own():
    """Taking the first free replica would leave the last file with two full hosts."""
    holders = [["a", "b"], ["b", "c"], ["a", "b"]]
    _, splits = splits_of([([(100, hosts)], False) for hosts in holders], 3)
    assert all(HOSTS[split.node] in holders[span.source] for split in splits for span in split.spans)
    assert [split.size for split in splits] == [100, 100, 100]


def test_with_three_replicas_all_is_read_where_it_is_stored_and_evenly():
    chance, hosts = random.Random(1), [f"h{number}" for number in range(40)]
    blocks = [(128, chance.sample(hosts, 3)) for _ in range(400)]
    _, splits = splits_of([([block], False) for block in blocks], 40, hosts)
    assert all(hosts[split.node] in blocks[span.source][1] for split in splits for span in split.spans)
    assert max(split.size for split in splits) <= 1.15 * 1280


def test_what_a_host_cannot_read_itself_stays_in_its_rack():
    _, splits = splits_of([([(200, ["c"])], False), ([(100, [])], False)], 3)
    assert [[span.source for span in split.spans] for split in splits] == [[1], [0], [0]]


def test_compressed_files_of_one_host_are_shared_out():
    _, splits = splits_of([([(10, ["a"])], True)] * 30, 3)
    assert max(split.size for split in splits) <= 115


def sizes_for(size, nodes, containers=8, asked_maps=None):
    topology = Topology([f"h{node}" for node in range(nodes)], nodes * containers, nodes * containers)
    reducers = reducers_for(size, topology, asked_maps)
    return asked_maps or maps_for(size, topology, reducers), reducers


@pytest.mark.parametrize(
    ("size", "spare", "reducers"),
    [(1 << 40, 2**31, 4096), (1 << 40, 98, 100), (1 << 40, 0, 2), (100 << 20, 98, 2)],
)
def test_reducers_follow_the_work_and_the_slots_that_can_be_had(size, spare, reducers):
    assert (
        reducers_for(size, Topology(["a", "b"], 2, 2, quick_tasks=True, spare_slots=spare), None) == reducers
    )


@pytest.mark.parametrize(
    ("size", "nodes", "maps", "reducers"),
    [(0, 3, 1, 1), (10**3, 1000, 1, 1), (3 * 10**8, 3, 3, 3), (8 * 10**12, 200, 29_800, 1600)],
)
def test_default_sizes(size, nodes, maps, reducers):
    assert sizes_for(size, nodes) == (maps, reducers)


@seeded
@given(st.floats(0, 16), st.integers(1, 10_000), st.integers(0, 64), st.none() | st.integers(1, MAX_MAPS))
def test_no_default_is_refused(digits, nodes, containers, asked_maps):
    maps, reducers = sizes_for(int(10**digits), nodes, containers, asked_maps)
    assert 1 <= maps <= MAX_MAPS and 1 <= reducers <= MAX_REDUCERS
    assert maps * reducers <= MAX_MAPS_TIMES_REDUCERS


class RacingMaps(LocalFiles):
    """Renames as HDFS does, once all maps have a proposal. Each map sees the reducers on other hosts."""

    def __init__(self, maps):
        self.all_have_proposed = threading.Barrier(maps)
        self.turns = iter(range(maps))

    def children(self, path):
        return super().children(f"{path}/{next(self.turns)}")

    def rename(self, old, new):
        self.all_have_proposed.wait(30)
        os.link(old, new)


def test_maps_that_race_to_bind_agree(tmp_path):
    for turn in range(3):
        for task in range(3):
            (tmp_path / "announced" / str(turn) / f"{task}@0@{HOSTS[(task + turn) % 3]}").mkdir(parents=True)
    spec, files = spec_of(job_dir=str(tmp_path), placement={"expected": 3, "deadline": 60}), RacingMaps(3)
    with ThreadPoolExecutor(3) as maps:
        bindings = list(maps.map(lambda _: tuple(bind(spec, files)), range(3)))
    assert len({proposal.read_bytes() for proposal in tmp_path.glob("binding.*")}) == 3
    assert list(Counter(bindings).values()) == [3]


def test_at_the_deadline_a_map_binds_whoever_has_come_and_latecomers_change_nothing(tmp_path):
    (tmp_path / "announced" / "0@0@c").mkdir(parents=True)
    spec = spec_of(job_dir=str(tmp_path), placement={"expected": 3, "deadline": 0.05})
    assert bind(spec, LocalFiles()) == [1, 2, 0]
    assert json.loads((tmp_path / "binding").read_text())["announced"] == 1
    (tmp_path / "announced" / "2@0@a").mkdir()
    assert bind(spec, LocalFiles()) == [1, 2, 0]


def test_false_announcements_are_ignored():
    setup, retried, cleaned_up = ["3@0@a"], ["0@0@a", "0@1@B.example.org"], ["1@0@a", "1@0@c"]
    assert announced_hosts([*setup, *retried, *cleaned_up, "2@0@c", "2@0@c"], 3) == {0: "b", 2: "c"}


@seeded
@given(st.lists(st.tuples(st.sampled_from(HOSTS), st.none() | st.sampled_from(HOSTS)), max_size=7))
def test_the_binding_is_a_permutation_with_the_most_reducers_at_home(pairs):
    wanted = [host for host, _ in pairs]
    hosts = {task: host for task, (_, host) in enumerate(pairs) if host}
    tasks = match(wanted, hosts)
    assert sorted(tasks) == list(range(len(pairs)))
    at_home = sum(hosts.get(task) == host for task, host in zip(tasks, wanted))
    assert at_home == sum(min(wanted.count(host), [*hosts.values()].count(host)) for host in HOSTS)
