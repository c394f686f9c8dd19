"""mrjob's default protocol, always by the standard library, and with many values to a call.

A line is a key, a tab and a list of values; under SORT_VALUES, one bare value. Keys that are equal
but spelled differently (1 and 1.0, or dicts in another order) travel under one spelling, with their
own in a third column.
"""

from __future__ import annotations

import json
from collections import defaultdict
from itertools import chain, groupby, islice
from json.encoder import encode_basestring_ascii
from operator import itemgetter
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._kinds.user.codec import KEY_OVERHEAD, VALUE_OVERHEAD, Codec, Group, Held, Pair, key_of

# These come back from JSON as they went in and cannot be changed later, so they are held unencoded.
_SCALARS = frozenset({int, float, bool, type(None)})
_VALUES_PER_LINE = 512
_DECODED_AT_ONCE = 1 << 16
_dumps = json.JSONEncoder().encode


class _Spelled(bytes):
    """A key's common spelling, which remembers the job's own."""

    own: bytes


class JSONCodec(Codec):
    @property
    def sort_key(self) -> Callable[[bytes], Any] | None:
        return None if self.sort_values else key_of  # JSON has no byte below the tab

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        found: dict[Any, list[Any]] = defaultdict(list)
        step = min(limit // 1024 + 1, 2048)
        size = 0
        taken = step
        while taken == step and size < limit:
            taken, keys = 0, len(found)
            for taken, (key, value) in enumerate(islice(pairs, step), 1):  # noqa: B007
                if type(key) is not str:
                    key = _encode_key(key)
                if type(value) in _SCALARS:
                    found[key].append(value)
                    continue
                found[key].append(value if type(value) is str else _dumps(value).encode())
                size += len(found[key][-1])
                if size >= limit:
                    break
            new = len(found) - keys
            size += (
                taken * VALUE_OVERHEAD + new * KEY_OVERHEAD + 2 * sum(map(len, islice(reversed(found), new)))
            )
        held: Held = {}
        for key, values in found.items():
            first = held.setdefault(
                encode_basestring_ascii(key).encode() if type(key) is str else key, values
            )
            if first is not values:
                first += values
        return held, size >= limit

    def in_order(self, held: list[Any]) -> list[Any]:
        return sorted(held, key=_encoded) if self.sort_values else held

    def decode(self, key: bytes, held: list[Any]) -> Iterable[tuple[Any, Iterable[Any]]]:
        plain = key[0] == 0x22 and b"\\" not in key
        decoded = key[1:-1].decode() if plain else json.loads(getattr(key, "own", key))
        return ((decoded, (json.loads(v) if type(v) is bytes else v for v in self.in_order(held))),)

    def lines(self, held: Held) -> list[bytes]:
        if not held:
            return []
        most = 1 if self.sort_values else _VALUES_PER_LINE
        keys, portions = list(held), list(held.values())
        if max(map(len, portions)) > most:
            keys = [key for key, values in held.items() for _ in range(0, len(values), most)]
            portions = [values[at : at + most] for values in portions for at in range(0, len(values), most)]
        try:  # one call for all; JSON never holds a bare CR, so it can mark the commas
            text = json.dumps(portions, separators=("\r", ":"), check_circular=False)
            encoded = text[2:-2].replace("]\r[", "\n").replace("\r", ",").encode().split(b"\n")
        except TypeError:
            encoded = [b",".join(map(_encoded, portion)) for portion in portions]
        form = b"%b\t%b" if self.sort_values else b"%b\t[%b]"
        return [
            form % pair + b"\t" + pair[0].own if isinstance(pair[0], _Spelled) else form % pair
            for pair in zip(keys, encoded)
        ]

    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        rows = chain.from_iterable(map(self._decoded, gathered(lines, len, _DECODED_AT_ONCE)))
        for encoded, same in groupby(rows, itemgetter(0)):
            _, key, values = next(same)
            yield encoded, key, chain((values,), map(itemgetter(2), same))  # noqa: B031

    def _decoded(self, lines: list[bytes]) -> Iterable[tuple[bytes, Any, list[Any]]]:
        rows = json.loads(b"[[%b]]" % b"],[".join(lines).replace(b"\t", b","))
        return [
            (
                line[: line.index(b"\t")],
                row[2] if len(row) > 2 else row[0],
                row[1:2] if self.sort_values else row[1],
            )
            for line, row in zip(lines, rows)
        ]


def _encoded(value: Any) -> bytes:
    return value if type(value) is bytes else _dumps(value).encode()


def _encode_key(key: Any) -> bytes:
    if type(key) is int:
        return b"%d" % key
    own = _dumps(key)
    if ".0" in own or "{" in own or "e+" in own:
        common = json.dumps(json.loads(own, parse_float=_whole_if_equal), sort_keys=True)
        if common != own:
            spelled = _Spelled(common.encode())
            spelled.own = own.encode()
            return spelled
    return own.encode()


def _whole_if_equal(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
