"""mrjob's default protocol, always by the standard library, and with many values to a call.

A line is a key, a tab and a list of values; under SORT_VALUES, one bare value. A key that travels under a
common spelling has its own in a third column.
"""

from __future__ import annotations

import json
import re
from collections import Counter, deque
from itertools import accumulate, chain, islice, repeat
from typing import Any, Iterable, Iterator

from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._kinds.user.codec import (
    KEY_OVERHEAD,
    VALUE_OVERHEAD,
    Codec,
    Group,
    Held,
    Pair,
    batches_of,
    key_of,
)
from mrjob_lelb._kinds.user.quick_json import chunks_of, dumps, encode_string, loads

# These and small integers come back from JSON as they went in, and cannot be changed later. So they are held
# as they are, and all else as encoded bytes, whose size is plain to see.
_SCALARS = frozenset({float, bool, type(None)})
_BYTES_PER_CHARACTER = 16  # of a key at worst: 4 in a str, and 12 encoded
_FLAT = frozenset({str, int, float, type(None)})
_FEW_VALUES, _VALUES_PER_LINE = 32, 512
_BYTES_AT_ONCE = 1 << 15  # in a line of several values, and in what is decoded by one call
_STRINGS = re.compile(rb'"(?:[^"\\]|\\.)*"')
_MAY_BE_RESPELLED = re.compile(rb"\{|^\[.*\d|^0$|\d{17}")


class _Spelled(bytes):
    """A key's common spelling, which remembers the job's own."""

    own: bytes


class JSONCodec(Codec):
    """Holds small values unencoded, and decodes many lines with one call."""

    def __init__(self, sort_values: bool) -> None:
        super().__init__(sort_values)
        self.spelling_key = key_of
        self.sort_key = None if sort_values else key_of  # JSON has no byte below the tab

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        found: dict[Any, list[Any]] = {}  # a str or an int stays as it is until the end
        by_tuple: dict[Any, list[Any]] = {}  # lists of `found` again, to save encoding a key that comes often
        room = limit
        one = 1  # the commonest value needs no look
        for key, value in pairs:
            if type(key) is str:
                records = found.get(key)
                if records is None:
                    records = found[key] = []
                    room -= KEY_OVERHEAD + len(key) * _BYTES_PER_CHARACTER
            else:
                try:
                    records = found.get(key) if type(key) is int else by_tuple.get(key)
                except TypeError:  # it has a list in it
                    records = None
                if records is None:
                    records, cost = self._records_of(key, found, by_tuple)
                    room -= cost
            if value is not one:
                kind = type(value)
                if kind is str:
                    value = encode_string(value).encode()
                    room -= len(value)
                elif not (-1_000_000_000 < value < 1_000_000_000 if kind is int else kind in _SCALARS):
                    value = "".join(chunks_of(value, 0)).encode()
                    room -= len(value)
            records.append(value)
            room -= VALUE_OVERHEAD
            if room <= 0:
                break
        return _by_encoded_key(found), room <= 0

    def _records_of(
        self, key: Any, found: dict[Any, list[Any]], by_tuple: dict[Any, list[Any]]
    ) -> tuple[list[Any], int]:
        """The list for a key that `gather` did not find at once, and the memory that this has taken."""
        records: list[Any]
        if type(key) is int:
            records = found[key] = []
            return records, KEY_OVERHEAD + key.bit_length() // 2
        encoded = self._encode_key(key)
        cost = 0 if encoded in found else KEY_OVERHEAD + 2 * len(encoded)
        records = found.setdefault(encoded, [])
        # To Python, but not to JSON, True is 1 and False is 0.
        if (
            not cost
            and type(key) is tuple
            and _FLAT.issuperset(map(type, key))
            and 0 not in key
            and 1 not in key
        ):
            by_tuple[key] = records
            cost = KEY_OVERHEAD + 4 * len(encoded) + 64 * len(key)
        return records, cost

    def encoded(self, record: Any) -> bytes:
        return _encoded(record)

    def values(self, records: list[Any]) -> Iterator[Any]:
        if bytes not in map(type, records):
            return iter(records)
        return chain.from_iterable(loads(f"[{listed.decode()}]") for listed, _ in _lists(records))

    def key(self, common: bytes, records: list[Any]) -> Any:
        if common.startswith(b'"') and b"\\" not in common:
            return common[1:-1].decode()
        return loads(getattr(common, "own", common).decode())

    def lines(self, held: Held) -> Iterator[tuple[bytes, int]]:
        for key, records in held.items():
            own = b"\t" + key.own if type(key) is _Spelled else b""
            if self.sort_values:
                for record in records:
                    yield b"%b\t%b%b" % (key, record if type(record) is bytes else _encoded(record), own), 1
            elif len(records) == 1:
                yield b"%b\t[%b]%b" % (key, _encoded(records[0]), own), 1
            else:
                for listed, count in _lists(records):
                    yield b"%b\t[%b]%b" % (key, listed, own), count

    def packed(self, held: Held, size: int) -> Iterator[tuple[bytes, int]]:
        """The same as line by line, but where it can, with a few calls for a thousand keys."""
        entries = iter(held.items())
        while some := dict(islice(entries, max(min(size // 64, 1024), 1))):
            crowded = {key: some.pop(key) for key in [k for k, own in some.items() if len(own) > _FEW_VALUES]}
            payload = self._at_once(some, size) if some and not self.respelled else None
            if payload:
                yield payload, sum(map(len, some.values()))
            yield from super().packed(crowded if payload else {**some, **crowded}, size)

    def _at_once(self, held: Held, size: int) -> bytes | None:
        lists = list(held.values())
        records = list(chain.from_iterable(lists))
        kinds = set(map(type, records))
        if self.sort_values:
            keys = list(chain.from_iterable(map(repeat, held, map(len, lists))))
        else:
            keys = list(held)
        if bytes in kinds and (len(kinds) > 1 or max(map(len, records)) > _BYTES_AT_ONCE // _FEW_VALUES):
            return None
        if sum(map(len, keys)) + (sum(map(len, records)) if bytes in kinds else 8 * len(records)) > size:
            return None
        if self.sort_values:
            values = records if bytes in kinds else dumps(records)[1:-1].encode().split(b", ")
            return b"\n".join(map(b"\t".join, zip(keys, values))) + b"\n"
        if bytes in kinds:
            values = list(map(b",".join, lists))
        else:
            values = dumps(lists)[2:-2].replace(" ", "").encode().split(b"],[")
        return b"]\n".join(map(b"\t[".join, zip(keys, values))) + b"]\n"

    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        """Decodes a batch at a time. Only a batch's last group may go on in the next."""
        batches = map(self._decoded, batches_of(lines, _BYTES_AT_ONCE))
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
            deque(portions, maxlen=0)

    def record_in(self, line: bytes) -> bytes:
        return line.split(b"\t")[1]

    def value_in(self, line: bytes) -> Any:
        return loads(self.record_in(line).decode())

    def own_spelling(self, line: bytes) -> bytes:
        common, _, *own = line.split(b"\t")
        return own[0] if own else common

    def under(self, spelling: bytes, line: bytes) -> bytes:
        return spelling + b"\t" + line.split(b"\t")[1]

    def has_one_spelling(self, common: bytes) -> bool:
        return common.startswith(b'"') or not _MAY_BE_RESPELLED.search(_STRINGS.sub(b"", common))

    def _decoded(self, lines: list[bytes]) -> list[Group]:
        fields = b"\t".join(lines).split(b"\t")
        if len(fields) == 2 * len(lines):
            counts = Counter(fields[::2])  # equal keys are neighbours
            spellings: Iterable[bytes] = counts
            listed = fields[1::2]
        else:  # some have a third column
            columns = [line.split(b"\t") for line in lines]
            counts = Counter(own[0] for own in columns)
            first = {own[0]: own[2] if len(own) > 2 else own[0] for own in reversed(columns)}
            spellings, listed = map(first.__getitem__, counts), [own[1] for own in columns]
        keys, values = (loads(f"[{b','.join(texts).decode()}]") for texts in (spellings, listed))
        if self.sort_values or len(counts) < len(lines):
            ends = list(accumulate(counts.values()))
            values = list(map(values.__getitem__, map(slice, [0, *ends], ends)))
            if not self.sort_values:
                values = [
                    lists[0] if len(lists) == 1 else list(chain.from_iterable(lists)) for lists in values
                ]
        return list(zip(counts, keys, zip(values)))

    def _encode_key(self, key: Any) -> bytes:
        own = dumps(key)
        if ".0" in own or "{" in own or "e+" in own:
            common = json.dumps(json.loads(own, parse_float=_whole_if_equal), sort_keys=True)
            if common != own:
                self.respelled = True
                spelled = _Spelled(common.encode())
                spelled.own = own.encode()
                return spelled
        return own.encode()


def _by_encoded_key(found: dict[Any, list[Any]]) -> Held:
    keys = [
        encode_string(key).encode() if type(key) is str else b"%d" % key if type(key) is int else key
        for key in found
    ]
    held = dict(zip(keys, found.values()))
    if len(held) < len(found):  # such as 1 and 1.0
        held = {}
        for key, records in zip(keys, found.values()):
            held.setdefault(key, []).extend(records)
    return held


def _lists(records: list[Any]) -> Iterator[tuple[bytes, int]]:
    """Records with commas between them, a bounded number and size at a time, and how many they are."""
    for start in range(0, len(records), _VALUES_PER_LINE):
        some = records[start : start + _VALUES_PER_LINE]
        kinds = set(map(type, some))
        if bytes not in kinds:
            yield dumps(some)[1:-1].replace(" ", "").encode(), len(some)
            continue
        if len(kinds) > 1:
            some = list(map(_encoded, some))
        small = sum(map(len, some)) <= _BYTES_AT_ONCE
        for listed in [some] if small else gathered(some, len, _BYTES_AT_ONCE):
            yield b",".join(listed), len(listed)


def _encoded(record: Any) -> bytes:
    if type(record) is bytes:
        return record
    return b"%d" % record if type(record) is int else dumps(record).encode()


def _whole_if_equal(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
