"""The standard library's JSON, without the layers of Python that it puts around each call.

For a small record those cost several times as much as the C code inside. The results are the same.
"""

from __future__ import annotations

import json
from json import encoder
from typing import Any, Callable, Iterable

from mrjob_lelb._user.records.codec import Pair

encode_string = encoder.encode_basestring_ascii
_scan: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def _make_encoder() -> Callable[[Any, int], Iterable[str]]:
    settings = json.JSONEncoder()
    make: Any = getattr(encoder, "c_make_encoder", None)
    if make is None:
        return lambda value, depth: [settings.encode(value)]
    return make(None, settings.default, encode_string, None, ": ", ", ", False, False, True)  # type: ignore[no-any-return]


#: Takes a value and 0, and gives its text in chunks.
chunks_of = _make_encoder()


def dumps(value: Any) -> str:
    return "".join(chunks_of(value, 0))


def loads(text: str) -> Any:
    try:
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except StopIteration:
        pass
    return json.loads(text)  # for white space around the value, or for the error


def decode(data: bytes) -> Any:
    return loads(data.decode())


def write_pair(key: Any, value: Any) -> bytes:
    """What mrjob's StandardJSONProtocol writes."""
    key = encode_string(key) if type(key) is str else "".join(chunks_of(key, 0))
    if type(value) is not int:
        value = "".join(chunks_of(value, 0))
    return f"{key}\t{value}".encode()


def unpacked(pair: Any) -> Pair:
    """For the native twin, so that a wrong `yield` gets Python's own error."""
    key, value = pair
    return key, value


def read_pair(line: bytes) -> Pair:
    """What it reads."""
    key, value = line.decode().split("\t", 1)
    return loads(key), loads(value)


def read_value(line: bytes) -> Pair:
    """What StandardJSONValueProtocol reads."""
    return None, loads(line.decode())
