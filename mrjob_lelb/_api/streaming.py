"""Plain Hadoop Streaming and Unix pipes: a line for each record, and routing by tokens with no jar."""

from __future__ import annotations

import sys
from collections import Counter
from itertools import count, groupby, product
from typing import Callable, Iterator

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._core.plan import PLAIN_WORDS, Plan
from mrjob_lelb._core.plan_files import load_plans
from mrjob_lelb._core.routing import hadoop_hash
from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._io.stdout import write_all
from mrjob_lelb._tables.sort.order import Order
from mrjob_lelb._text.wordcount.tokens import Tokens

_BATCH_BYTES = 8 << 20


def run(script: Callable[[], Iterator[bytes]]) -> None:
    try:
        write_all(open(1, "wb", closefd=False), script())  # noqa: SIM115 - buffered, whatever the environment says
    except (LELBError, BadRow) as error:
        sys.exit(f"{sys.argv[0]}: {error}")


def map_words() -> Iterator[bytes]:
    plan, route = _routing("wordcount")
    tokens = Tokens(plan.key if plan else PLAIN_WORDS)
    for lines in gathered(sys.stdin.buffer, len, _BATCH_BYTES):
        for word, times in Counter(tokens.words(b"".join(lines) + b"\n")).items():
            yield b"%b%b\t%d\n" % (route(word), escape(word).encode(), times)


def combine_words() -> Iterator[bytes]:
    """Sums neighbours. Unlike the reducer it asks for no order: its input may be several sorted runs."""
    for key, records in groupby(map(_key_and_value, sys.stdin.buffer), lambda record: record[0]):
        yield b"%b\t%d\n" % (key, sum(int(value) for _, value in records))


def reduce_words() -> Iterator[bytes]:
    for key, records in groupby(_in_order(), lambda record: record[0]):
        word = unescape(key.rpartition(b"\t")[2].decode())
        yield b"%b\t%d\n" % (word, sum(int(value) for _, value in records))


def map_rows() -> Iterator[bytes]:
    plan, route = _routing("sort")
    key_of = (plan and Order(plan.key).key) or bytes
    for ended in sys.stdin.buffer:
        line = ended[:-1] if ended.endswith(b"\n") else ended
        key = key_of(line)
        yield b"%b.%b\t.%b\n" % (route(key), key.hex().encode(), line.hex().encode())


def reduce_rows() -> Iterator[bytes]:
    return (bytes.fromhex(value[1:].decode()) + b"\n" for _, value in _in_order())


def tokens_for(reducers: int) -> list[bytes]:
    """For each reducer, a token that KeyFieldBasedPartitioner sends there."""
    tokens = []
    for reducer in range(reducers):
        # The number in front keeps the reducers in order in a pipe, where one sort sees them all.
        endings = (bytes(ending) for length in count() for ending in product(range(48, 123), repeat=length))
        candidates = (b"%05d%b" % (reducer, ending) for ending in endings)
        tokens.append(next(token for token in candidates if hadoop_hash(token, 0) % reducers == reducer))
    return tokens


def _routing(job: str) -> tuple[Plan | None, Callable[[bytes], bytes]]:
    """The partition file that the first argument names, and what goes before a key to route it."""
    if len(sys.argv) < 2:
        return None, lambda key: b""
    plan = next((plan for plan in load_plans(sys.argv[1]) if plan.key["job"] == job), None)
    if plan is None:
        raise LELBError(f"{sys.argv[1]}: the plan is not for {job}")
    owners = [unit.reducer for unit in plan.units]
    if plan.traits.ordered:  # a reducer writes one part here, so it takes one stretch of the ranges
        owners.sort()
    tokens, unit_of = tokens_for(len(plan.reducers)), plan.unit_of
    return plan, lambda key: tokens[owners[unit_of(key)]] + b"\t"


def _key_and_value(line: bytes) -> tuple[bytes, bytes]:
    key, _, value = line.rstrip(b"\t\n").rpartition(b"\t")
    return key, value


def _in_order() -> Iterator[tuple[bytes, bytes]]:
    last = b""
    for key, value in map(_key_and_value, sys.stdin.buffer):
        if key < last:
            raise LELBError(
                "the input is not sorted: use LC_ALL=C sort in a pipe, "
                "and -D stream.num.map.output.key.fields=2 with a plan on Hadoop"
            )
        last = key
        yield key, value
