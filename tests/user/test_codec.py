"""Whatever way the JSON codec batches them, a reducer gets what mrjob's protocol would give it."""

import json
import random
import struct
from collections import Counter, defaultdict, namedtuple
from enum import IntEnum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mrjob.protocol import StandardJSONProtocol

from mrjob_lelb._user.records import quick_json
from mrjob_lelb._user.records.json_codec import JSONCodec

NUMBERS = [0, 1, True, None, 2.5, float("inf"), -7]
OTHERS = [10**12, "a b", '"],[', "\t\n😀", [], (1, [2]), {"a": None, 3: 4}, "x" * 3000]
KEYS = ["a", "é\t", 7, 8, ("a", 1), ("a", True), ("a", 2), ("b", ["c"]), None, 2.5, *map(str, range(300))]

Point = namedtuple("Point", "x y")
Colour = IntEnum("Colour", "RED")
ANY_FLOAT = st.binary(min_size=8, max_size=8).map(lambda bits: struct.unpack("d", bits)[0])
ANY_TEXT = st.text(st.characters(max_codepoint=130)) | st.text(st.characters(exclude_categories=[]))
EDGES = [-0.0, 0.0, 1e16, 2**63, -(2**63), 10**9, 1 - 10**9, Colour.RED, Point(1, 2.0), Counter("aab")]
ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_FLOAT | ANY_TEXT | st.sampled_from(EDGES),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(ANY_TEXT | st.integers(0, 2), inner)
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module", params=["stdlib", "native"])
def twin(request):
    if request.param == "stdlib":
        return JSONCodec
    return pytest.importorskip("mrjob_lelb._user.records.native", exc_type=ImportError).NativeJSONCodec


@pytest.mark.parametrize("sort_values", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_groups_are_those_of_the_protocol(twin, seed, sort_values):
    chance = random.Random(seed)
    values = [NUMBERS, OTHERS[:-1], NUMBERS + OTHERS][seed % 3]
    keys = chance.choices(KEYS, [1 / rank for rank in range(1, len(KEYS) + 1)], k=chance.choice([50, 6000]))
    pairs = [(key, chance.choice(values)) for key in keys]
    due = defaultdict(list)
    for key, value in pairs:
        due[json.dumps(key)].append(json.dumps(value))

    codec, lines, records, unread, more = twin(sort_values), [], 0, iter(pairs), True
    room, size = chance.choice([20_000, 10**8]), chance.choice([500, 10**6])
    while more:
        held, more = codec.gather(unread, room)
        for payload, count in codec.packed(held, size):
            lines += payload.splitlines()
            records += count
    lines.sort(key=codec.sort_key)
    found = [
        (encoded.decode(), json.dumps(key), [json.dumps(value) for portion in portions for value in portion])
        for encoded, key, portions in codec.groups(lines if seed % 2 else iter(lines))
    ]
    assert records == len(pairs)
    assert found == [(key, key, sorted(due[key]) if sort_values else due[key]) for key in sorted(due)]


@pytest.mark.parametrize(
    "line", [b' 1 \t [2, "a"] ', b'"a"\tNaN', b"1\t2\t", b"1", b"1\t2 3", b"\t", b"1\t\xff"]
)
def test_a_line_is_read_or_refused_as_by_mrjob(line):
    def outcome(read):
        try:
            return repr(read(line))
        except ValueError as error:
            return type(error)

    assert outcome(quick_json.read_pair) == outcome(StandardJSONProtocol().read)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=200)
@given(pairs=st.lists(st.tuples(ANY_VALUE, ANY_VALUE), max_size=4))
def test_any_pair_is_written_and_held_as_by_mrjob(twin, pairs):
    for key, value in pairs:
        line = StandardJSONProtocol().write(key, value)
        assert twin.write_pair(key, value) == line
        codec = twin(sort_values=True)
        (shuffled,) = codec.plain_lines(codec.gather(iter([(key, value)]), 10**6)[0])
        assert codec.under(codec.own_spelling(shuffled), shuffled) == line


def test_equal_keys_meet_under_the_first_spelling(twin):
    keys = [1.0, 1, True, ("a", 2), ["a", 2.0], {"a": 1, "b": 2}, {"b": 2, "a": 1}, "1.0"]
    codec = twin(sort_values=False)
    held, _ = codec.gather(((key, place) for place, key in enumerate(keys)), 10**6)
    found = [(json.dumps(codec.key(key, records)), records) for key, records in held.items()]
    groups = [[0, 1], [2], [3, 4], [5, 6], [7]]
    assert found == [(json.dumps(keys[places[0]]), places) for places in groups]


def test_a_value_that_is_changed_after_its_yield_keeps_what_it_was(twin):
    def pairs():
        growing = []
        for number in range(3):
            growing.append(number)
            yield "key", growing

    codec = twin(sort_values=False)
    assert list(codec.values(codec.gather(pairs(), 10**6)[0][b'"key"'])) == [[0], [0, 1], [0, 1, 2]]


@pytest.mark.parametrize(
    "pair", [("a", {1}), ("a", [b"x"]), (b"a", 1), ("a", {(1,): 2}), ("a", 1, 2), 7, "abc"]
)
def test_what_mrjob_cannot_write_raises_the_same_error(twin, pair):
    with pytest.raises((TypeError, ValueError)) as due:
        key, value = pair
        StandardJSONProtocol().write(key, value)
    with pytest.raises(due.type) as found:
        twin(sort_values=False).gather(iter([("fine", [1]), pair]), 10**6)
    assert str(found.value) == str(due.value)


def test_a_value_that_holds_itself_is_an_error(twin):
    endless = []
    endless.append(endless)
    with pytest.raises(RecursionError):
        twin(sort_values=False).gather(iter([("a", endless)]), 10**6)


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None)
@given(ANY_VALUE, ANY_VALUE, st.booleans())
def test_a_line_is_read_as_the_protocol_reads_it(twin, key, value, as_ascii):
    line = "\t".join(json.dumps(each, ensure_ascii=as_ascii) for each in (key, value))
    line = line.encode(errors="backslashreplace")
    assert repr(twin.read_pair(line)) == repr(StandardJSONProtocol().read(line))


@pytest.mark.parametrize("line", [b"1", b"1\t", b"1\t[1,]", b'1\t"\xff"', b"1\t01", b'1\t"a\tb"', b"1\t2\t3"])
def test_a_line_that_the_protocol_refuses_is_refused(twin, line):
    with pytest.raises(ValueError) as stock:
        StandardJSONProtocol().read(line)
    with pytest.raises(type(stock.value)):
        twin.read_pair(line)
