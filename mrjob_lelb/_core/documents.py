"""The envelope of the JSON files that users keep: a format name, a version and a checksum."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any, Mapping

from mrjob_lelb._core.ceilings import MAX_DOCUMENT_BYTES, MAX_DOCUMENT_DEPTH
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.whole_files import write_whole

VERSIONS = {"plan": 2, "report": 1}
_PREFIX = "mrjob-lelb "


def seal(kind: str, body: Mapping[str, Any]) -> dict[str, Any]:
    document = {"format": _PREFIX + kind, "version": VERSIONS[kind], **body}
    return {**document, "checksum": _checksum(document)}


def write_document(path: str, document: Mapping[str, Any]) -> None:
    write_whole(path, (_render(document, "") + "\n").encode("utf-8", "backslashreplace"))


def read_document(path: str, *kinds: str) -> tuple[str, dict[str, Any]]:
    """Return the kind and content of a file, which must be whole and of one of `kinds`."""
    wanted = " or ".join(kinds)
    document = _parse(path, wanted)
    name = document.get("format") if isinstance(document, dict) else None
    kind = next((known for known in VERSIONS if name == _PREFIX + known), None)
    if kind not in kinds or kind is None:
        raise LELBError(f"{path}: not a {wanted}" + (f", but a {kind}" if kind else " of mrjob-lelb"))
    version = document.get("version")
    if isinstance(version, int) and version > VERSIONS[kind]:
        raise LELBError(
            f"{path}: {kind} format {version} is newer than this release reads; upgrade mrjob-lelb"
        )
    if document.pop("checksum", None) != _checksum(document):
        raise LELBError(f"{path}: the {kind} was edited or damaged: its checksum does not match")
    return kind, document


def _parse(path: str, wanted: str) -> Any:
    too_deep = LELBError(f"{path}: nested deeper than the limit of {MAX_DOCUMENT_DEPTH} levels")
    try:
        with open(path, "rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > MAX_DOCUMENT_BYTES
            content = b"" if too_large else stream.read(MAX_DOCUMENT_BYTES + 1)
        if too_large or len(content) > MAX_DOCUMENT_BYTES:
            raise LELBError(f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for a {wanted}")
        document = json.loads(content)
    except OSError as error:
        raise LELBError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise LELBError(f"{path}: not a {wanted}, or cut short: {error}") from None
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(MAX_DOCUMENT_DEPTH):
        level = [child for value in level for child in _children(value)]
    if level:
        raise too_deep
    return document


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _checksum(document: Mapping[str, Any]) -> str:
    """Over the content, so that line ends and indentation may change."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]


def _render(value: Any, indent: str) -> str:
    """JSON with each innermost object on one line: a plan then reads as a table of units."""
    if not any(isinstance(child, (dict, list)) for child in _children(value)):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + " "
    if isinstance(value, dict):
        items = [f"{_render(name, '')}: {_render(child, inner)}" for name, child in value.items()]
    else:
        items = [_render(child, inner) for child in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"
