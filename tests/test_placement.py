"""The logic of splits and of late binding. The cluster tests show it on Hadoop."""

from hypothesis import given, settings
from hypothesis import strategies as st

from mrjob_lelb._backends.hadoop.binding import announced_hosts, match
from mrjob_lelb._driver.splits import located_splits
from mrjob_lelb._io.splits import Extent, Source

HOSTS = ["a", "b", "c"]
seeded = settings(derandomize=True, database=None, deadline=None)
block = st.tuples(st.integers(0, 40), st.lists(st.sampled_from([*HOSTS, "dead"]), max_size=2))


def splits_of(files, maps):
    sources, extents = [], []
    for number, (blocks, compressed) in enumerate(files):
        end = 0
        for size, hosts in blocks[:1] if compressed else blocks:
            extents.append(Extent(number, end, end + size, hosts))
            end += size
        sources.append(Source("", "", "", end, ".gz" * compressed, whole=compressed))
    return sources, located_splits(sources, extents, HOSTS, maps)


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
