"""The fields of a line of JSON. A number keeps its digits, which a float would round."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, Sequence

from mrjob_lelb._io import tagged
from mrjob_lelb._io.splits import BadRow


class Number(str):
    """A JSON number, as it was written."""


_decode = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number).decode
_decode_with_ints = json.JSONDecoder(parse_float=Number, parse_constant=Number).decode
_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")


def parsed(line: bytes) -> dict[str, Any]:
    """A blank line is an empty object."""
    try:
        found = _decode(line.decode(errors="surrogateescape")) if line.strip() else {}
    except json.JSONDecodeError as error:
        raise BadRow(line, f"the line is not JSON: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise BadRow(line, "the line's JSON is nested too deeply") from None
    if not isinstance(found, dict):
        raise BadRow(line, "the line is JSON, but not an object")
    return found


def columns(data: bytes, paths: Sequence[str]) -> list[list[Any]]:
    """For each path, its value in every line."""
    rows = [[row[path] if path in row else at_path(row, path) for path in paths] for row in _objects(data)]
    return [[row[place] for row in rows] for place in range(len(paths))]


def _objects(data: bytes) -> Iterator[dict[str, Any]]:
    """As `parsed` gives them, but several times sooner: an int prints as it was written, unless it is -0."""
    decode = _decode if _MINUS_ZERO.search(data) else _decode_with_ints
    for line in data.split(b"\n")[:-1]:
        try:
            found = decode(line.decode())
        except (ValueError, RecursionError):
            found = None
        yield found if isinstance(found, dict) else parsed(line)


def at_path(value: Any, path: str) -> Any:
    """`user.id` is the key of that name, or else `id` inside `user`. A number picks from a list, from 0."""
    if isinstance(value, list):
        value = {str(place): item for place, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    dot = path.find(".")
    while dot >= 0 and path[:dot] not in value:
        dot = path.find(".", dot + 1)
    return at_path(value[path[:dot]], path[dot + 1 :]) if dot >= 0 else None


def as_field(value: Any) -> bytes:
    if type(value) is int:
        return b"%d" % value
    text = value if isinstance(value, str) else "" if value is None else as_json(value)
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
        return text.encode(errors="surrogatepass")


def as_tagged(value: Any) -> bytes:
    if value is None:
        return tagged.NULL
    return (tagged.TEXT if type(value) is str else tagged.LITERAL) + as_field(value)


def as_json(value: Any) -> str:
    """The compact JSON of a value that `parsed` gave."""
    if isinstance(value, Number):
        return value
    if isinstance(value, list):
        return f"[{','.join(map(as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(key)}:{as_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
