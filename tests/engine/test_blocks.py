"""What a map sends is what a reducer gets, or the reducer refuses."""

import io
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.plan import PLAIN_WORDS, unplanned
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.receiving import deliveries
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Code, Shuffle, Spec
from mrjob_lelb._io.splits import Split

seeded = settings(
    max_examples=int(os.environ.get("EXAMPLES", 300)), derandomize=True, deadline=None, database=None
)
payloads = st.lists(st.lists(st.sampled_from(b"\n\r\t \xf5\xf6enr\0")).map(bytes), min_size=1, max_size=3)


def spec(reducers=1, compress=False):
    plan = unplanned(PLAIN_WORDS, ["there"], reducers)
    shuffle = Shuffle(compress=compress)
    return Spec(Code(""), plan, [], [Split(1, [])], ["there", "here"], Budget(1 << 20), shuffle=shuffle)


def sent(spec, payloads):
    stdout = io.BytesIO()
    sender = Sender(spec, 0, TaskContext("attempt", "", "", stdout))
    for payload in payloads:
        sender.send(Block(0, 1, payload))
    sender.finish({}, dict)
    return sorted(stdout.getvalue().splitlines(keepends=True))  # cut at CR too, as Streaming does


def received(spec, lines, tasks=1):
    found = []
    for delivery in deliveries(lines, spec, None, tasks):
        delivery.open()
        found += [block.payload for _, blocks in delivery.units() for block in blocks]
        delivery.verify()
    return found


@pytest.mark.slow
@seeded
@given(payloads, st.booleans())
def test_any_bytes_arrive(payloads, compress):
    assert received(spec(), sent(spec(compress=compress), payloads)) == payloads


def test_a_long_block_spans_short_records():
    payload = b"\r" * 5_000_000
    lines = sent(spec(), [payload])
    assert max(map(len, lines)) < 4_000_000
    assert received(spec(), lines) == [payload]


@seeded
@given(
    payloads,
    st.booleans(),
    st.integers(0, 500),
    st.integers(0, 60),
    st.binary(max_size=3) | st.sampled_from([b"1", b"[]"]),
)
def test_damage_is_refused_or_harmless(payloads, compress, start, length, patch):
    whole = b"".join(sent(spec(compress=compress), payloads))
    start %= len(whole)
    try:
        found = received(spec(), io.BytesIO(whole[:start] + patch + whole[start + length :]))
    except LELBError:
        return
    # A reducer that hears nothing writes no figures, and the driver refuses that.
    assert found == payloads or (not start and length >= len(whole))


def test_the_checksum_covers_the_flag_for_compression():
    manifest, block = sent(spec(compress=True), [b"a"])
    with pytest.raises(LELBError, match="damaged"):
        received(spec(), [manifest, block.replace(b" 1 x", b" 0 x")])


def test_lost_and_doubled_blocks_are_noticed():
    lines = sent(spec(), [b"a", b"b"])
    for wrong in (lines[:-1], [*lines, lines[-1]], lines[1:]):
        with pytest.raises(LELBError):
            received(spec(), wrong)


def test_blocks_for_two_reducers_fail_a_task_unless_hadoop_has_too_few():
    lines = sent(spec(2), [b"a"])
    assert received(spec(2), lines, tasks=1) == [b"a"]
    with pytest.raises(LELBError, match="meant for two"):
        received(spec(2), lines, tasks=2)
