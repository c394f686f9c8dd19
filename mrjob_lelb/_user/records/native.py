"""The JSON codec with its busiest loops in C: ours to write, and msgspec's to read.

It gives the same records, so tasks need not agree.
"""

from __future__ import annotations

from typing import Any, Iterator

import msgspec

from mrjob_lelb._user.records import _records, quick_json
from mrjob_lelb._user.records.codec import Held, Pair
from mrjob_lelb._user.records.json_codec import JSONCodec

_decode = msgspec.json.Decoder().decode
_PAST_64_BITS = 2**70 + 1
if _decode(b"%d" % _PAST_64_BITS) != _PAST_64_BITS:
    raise ImportError("this msgspec reads a large integer as a float")


def decode(data: bytes) -> Any:
    """msgspec is the stricter, as with NaN or half a surrogate pair. So what it refuses is left to Python."""
    try:
        return _decode(data)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    return quick_json.decode(data)


def read_pair(line: bytes) -> Pair:
    key, _, value = line.partition(b"\t")
    try:
        return _decode(key), _decode(value)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    return quick_json.read_pair(line)


def read_value(line: bytes) -> Pair:
    return None, decode(line)


class NativeJSONCodec(JSONCodec):
    """The JSON codec for a package that was built with a C compiler."""

    write_pair = staticmethod(_records.write_pair)
    read_pair = staticmethod(read_pair)
    read_value = staticmethod(read_value)
    decode = staticmethod(decode)

    def _gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        return _records.gather(pairs, limit, self._encode_key)
