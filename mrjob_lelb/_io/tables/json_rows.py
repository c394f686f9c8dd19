"""The fields of a line of JSON. A number keeps its digits, which a float would round."""

from __future__ import annotations

import json
from typing import Any, Sequence

from mrjob_lelb._io.splits import BadRow


class Number(str):
    """A JSON number, as it was written."""


_decode = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number).decode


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


def fields(line: bytes, names: Sequence[str], paths: Sequence[str], most: int) -> list[bytes]:
    row = parsed(line)
    if most >= 0:
        return [as_field(at_path(row, path)) for path in [*names, *paths][:most]]
    unknown = row.keys() - set(names)
    if unknown:  # whoever wants all fields would lose this one
        raise BadRow(
            line, f"the key {min(unknown)!r} is in none of the first rows, which give the table its columns"
        )
    return [as_field(row.get(name)) for name in names]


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
    text = value if isinstance(value, str) else "" if value is None else as_json(value)
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
        return text.encode(errors="surrogatepass")


def as_json(value: Any) -> str:
    """The compact JSON of a value that `parsed` gave."""
    if isinstance(value, Number):
        return value
    if isinstance(value, list):
        return f"[{','.join(map(as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(key)}:{as_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
