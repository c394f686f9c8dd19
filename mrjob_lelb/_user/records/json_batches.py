"""Many JSON records with a few calls, since a call costs more than a small record does."""

from __future__ import annotations

from collections import Counter, deque
from itertools import accumulate, chain, repeat
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._user.records.codec import (
    Group,
    Held,
    batches_of,
)
from mrjob_lelb._user.records.quick_json import dumps

Decode = Callable[[bytes], Any]

FEW_VALUES, _VALUES_PER_LINE = 32, 512
_BYTES_AT_ONCE = 1 << 15  # in a line of several values, and in what is decoded by one call


def lists_of(records: list[Any]) -> Iterator[tuple[bytes, int]]:
    """Records with commas between them, a bounded number and size at a time, and how many they are."""
    for start in range(0, len(records), _VALUES_PER_LINE):
        some = records[start : start + _VALUES_PER_LINE]
        try:
            small = sum(map(len, some)) <= _BYTES_AT_ONCE
        except TypeError:  # some are numbers or constants
            if bytes not in map(type, some):
                yield dumps(some)[1:-1].replace(" ", "").encode(), len(some)
                continue
            some, small = list(map(encoded_value, some)), False
        for listed in [some] if small else gathered(some, len, _BYTES_AT_ONCE):
            yield b",".join(listed), len(listed)


def encoded_value(record: Any) -> bytes:
    if type(record) is bytes:
        return record
    return b"%d" % record if type(record) is int else dumps(record).encode()


def at_once(held: Held, size: int, sort_values: bool) -> bytes | None:
    """The lines of keys with few records each. None where they are too long, or held in both ways."""
    lists = list(held.values())
    records = list(chain.from_iterable(lists))
    kinds = set(map(type, records))
    keys = list(chain.from_iterable(map(repeat, held, map(len, lists))) if sort_values else held)  # by line
    if bytes in kinds and (len(kinds) > 1 or max(map(len, records)) > _BYTES_AT_ONCE // FEW_VALUES):
        return None
    if sum(map(len, keys)) + (sum(map(len, records)) if bytes in kinds else 8 * len(records)) > size:
        return None
    if sort_values:
        values = records if bytes in kinds else dumps(records)[1:-1].encode().split(b", ")
        return b"\n".join(map(b"\t".join, zip(keys, values))) + b"\n"
    if bytes in kinds:
        values = list(map(b",".join, lists))
    else:
        values = dumps(lists)[2:-2].replace(" ", "").encode().split(b"],[")
    return b"]\n".join(map(b"\t[".join, zip(keys, values))) + b"]\n"


def groups_in(lines: Iterable[bytes], sort_values: bool, decode: Decode) -> Iterator[Group]:
    """Decodes a batch at a time. Only a batch's last group may go on in the next."""
    batches = (_decoded(some, sort_values, decode) for some in batches_of(lines, _BYTES_AT_ONCE))
    batch = next(batches, [])

    def across_batches(encoded: bytes, portion: list[Any]) -> Iterator[list[Any]]:
        nonlocal batch
        yield portion
        for batch in batches:
            if batch[0][0] != encoded:
                return
            yield from batch.pop(0)[2]
            if batch:
                return
        batch = []

    while batch:
        *whole, (encoded, key, (portion,)) = batch
        yield from whole
        portions = across_batches(encoded, portion)
        yield encoded, key, portions
        deque(portions, maxlen=0)  # whatever the reducer left unread


def _decoded(lines: list[bytes], sort_values: bool, decode: Decode) -> list[Group]:
    """One call decodes the distinct keys, and one all the values, which are then cut into groups."""
    fields = b"\t".join(lines).split(b"\t")
    if len(fields) == 2 * len(lines):
        is_one_key = fields[0] == fields[-2]  # equal keys are neighbours
        counts = {fields[0]: len(lines)} if is_one_key else Counter(fields[::2])
        spellings: Iterable[bytes] = counts
        listed = fields[1::2]
    else:  # some have a third column
        columns = [line.split(b"\t") for line in lines]
        counts = Counter(own[0] for own in columns)
        first = {own[0]: own[2] if len(own) > 2 else own[0] for own in reversed(columns)}
        spellings, listed = map(first.__getitem__, counts), [own[1] for own in columns]
    keys, values = (decode(b"[%b]" % b",".join(texts)) for texts in (spellings, listed))
    if sort_values or len(counts) < len(lines):
        ends = list(accumulate(counts.values()))
        values = list(map(values.__getitem__, map(slice, [0, *ends], ends)))
        if not sort_values:
            values = [lists[0] if len(lists) == 1 else list(chain.from_iterable(lists)) for lists in values]
    return list(zip(counts, keys, zip(values)))
