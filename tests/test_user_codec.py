"""Whatever way the JSON codec batches them, a reducer gets what mrjob's protocol would give it."""

import json
import random
from collections import defaultdict

import pytest

from mrjob_lelb._kinds.user import quick_json
from mrjob_lelb._kinds.user.json_codec import JSONCodec

NUMBERS = [0, 1, True, None, 2.5, float("inf"), -7]
OTHERS = [10**12, "a b", '"],[', "\t\n😀", [], (1, [2]), {"a": None, 3: 4}, "x" * 3000]
KEYS = ["a", "é\t", 7, 8, ("a", 1), ("a", True), ("a", 2), ("b", ["c"]), None, 2.5, *map(str, range(300))]


@pytest.mark.parametrize("sort_values", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_groups_are_those_of_the_protocol(seed, sort_values):
    chance = random.Random(seed)
    values = [NUMBERS, OTHERS[:-1], NUMBERS + OTHERS][seed % 3]
    keys = chance.choices(KEYS, [1 / rank for rank in range(1, len(KEYS) + 1)], k=chance.choice([50, 6000]))
    pairs = [(key, chance.choice(values)) for key in keys]
    due = defaultdict(list)
    for key, value in pairs:
        due[json.dumps(key)].append(json.dumps(value))

    codec, lines, records, unread, more = JSONCodec(sort_values), [], 0, iter(pairs), True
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
    from mrjob.protocol import StandardJSONProtocol

    def outcome(read):
        try:
            return repr(read(line))
        except ValueError as error:
            return type(error)

    assert outcome(quick_json.read_pair) == outcome(StandardJSONProtocol().read)
