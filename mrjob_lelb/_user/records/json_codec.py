"""mrjob's default protocol, spelled by the standard library, and with many values to a call.

A line is a key, a tab and a list of values; under SORT_VALUES, one bare value. A key that travels under a
common spelling has its own in a third column.
"""

from __future__ import annotations

import json
import re
from itertools import chain, islice, starmap
from typing import Any, Iterable, Iterator

from mrjob_lelb._user.records.codec import (
    KEY_OVERHEAD,
    VALUE_OVERHEAD,
    Codec,
    Group,
    Held,
    Pair,
    key_of,
)
from mrjob_lelb._user.records.json_batches import FEW_VALUES, at_once, encoded_value, groups_in, lists_of
from mrjob_lelb._user.records.quick_json import (
    chunks_of,
    decode,
    dumps,
    encode_string,
    loads,
    read_pair,
    read_value,
    write_pair,
)

# These and small integers come back from JSON as they went in, and cannot be changed later. So they are held
# as they are, and all else as encoded bytes, whose size is plain to see.
_SCALARS = frozenset({float, bool, type(None)})
_BYTES_PER_CHARACTER = 16  # of a key at worst: 4 in a str, and 12 encoded
_FEW_BYTES = 1 << 15
_FLAT = frozenset({str, int, float, type(None)})
_STRINGS = re.compile(rb'"(?:[^"\\]|\\.)*"')
_MAY_BE_RESPELLED = re.compile(rb"\{|^\[.*\d|^0$|\d{17}")


class _Spelled(bytes):
    """A key's common spelling, which remembers the job's own."""

    own: bytes


class JSONCodec(Codec):
    """Holds small values unencoded, and decodes many lines with one call."""

    write_pair = staticmethod(write_pair)
    read_pair = staticmethod(read_pair)
    read_value = staticmethod(read_value)
    decode = staticmethod(decode)

    def __init__(self, sort_values: bool, library: Any = None) -> None:
        """`library` is mrjob's protocol for the JSON library that it has found, if that is not Python's."""
        super().__init__(sort_values)
        self._library = library
        self.spelling_key = key_of
        self.sort_key = None if sort_values else key_of  # JSON has no byte below the tab

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        return self._gather(starmap(self._as_by_library, pairs) if self._library else pairs, limit)

    def _as_by_library(self, key: Any, value: Any) -> Pair:
        """Each library has its own way with a Decimal, a namedtuple or bytes. What it reads back is plain."""
        if _is_flat(key) and _is_flat(value):
            return key, value
        pair: Pair = self._library.read(self._library.write(key, value))
        return pair

    def _gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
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
        if not cost and _equals_only_its_group(key):
            by_tuple[key] = records
            cost = KEY_OVERHEAD + 4 * len(encoded) + 64 * len(key)
        return records, cost

    def encoded(self, record: Any) -> bytes:
        return encoded_value(record)

    def values(self, records: list[Any]) -> Iterator[Any]:
        kinds = set(map(type, records))
        if bytes not in kinds:
            return iter(records)
        if len(kinds) == 1 and len(records) <= FEW_VALUES and sum(map(len, records)) <= _FEW_BYTES:
            decoded: list[Any] = self.decode(b"[%b]" % b",".join(records))
            return iter(decoded)
        return chain.from_iterable(self.decode(b"[%b]" % listed) for listed, _ in lists_of(records))

    def key(self, common: bytes, records: list[Any]) -> Any:
        if common.startswith(b'"') and b"\\" not in common:
            return common[1:-1].decode()
        return self.decode(getattr(common, "own", common))

    def lines(self, held: Held) -> Iterator[tuple[bytes, int]]:
        for key, records in held.items():
            own = b"\t" + key.own if type(key) is _Spelled else b""
            if self.sort_values:
                for record in records:
                    yield (
                        b"%b\t%b%b" % (key, record if type(record) is bytes else encoded_value(record), own),
                        1,
                    )
            elif len(records) == 1:
                yield b"%b\t[%b]%b" % (key, encoded_value(records[0]), own), 1
            else:
                for listed, count in lists_of(records):
                    yield b"%b\t[%b]%b" % (key, listed, own), count

    def packed(self, held: Held, size: int) -> Iterator[tuple[bytes, int]]:
        """The same as line by line, but where it can, with a few calls for a thousand keys."""
        entries = iter(held.items())
        while some := dict(islice(entries, max(min(size // 64, 1024), 1))):
            crowded = {key: some.pop(key) for key in [k for k, own in some.items() if len(own) > FEW_VALUES]}
            payload = at_once(some, size, self.sort_values) if some and not self.respelled else None
            if payload:
                yield payload, sum(map(len, some.values()))
            yield from super().packed(crowded if payload else {**some, **crowded}, size)

    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        return groups_in(lines, self.sort_values, self.decode)

    def single_lines(self, line: bytes) -> list[bytes]:
        """A line for each of its values."""
        if self.sort_values:
            return [line]
        common, listed, *own = line.split(b"\t")
        return [b"\t".join([common, dumps([value]).encode(), *own]) for value in loads(listed.decode())]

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


def _is_flat(value: Any) -> bool:
    return type(value) in _FLAT or (type(value) in (tuple, list) and _FLAT.issuperset(map(type, value)))


def _equals_only_its_group(key: Any) -> bool:
    """Whether Python's equality will do for this tuple. To Python, but not to JSON, True is 1."""
    return type(key) is tuple and _FLAT.issuperset(map(type, key)) and 0 not in key and 1 not in key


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


def _whole_if_equal(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
