"""The options that say how any input is read, as sources carry them to the tasks."""

from __future__ import annotations

import codecs
import os
from typing import Any

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import Options


def reading_details(options: Options) -> dict[str, Any]:
    """Only those that were given."""
    escape, comment = options.escape_char, options.comment
    if escape is not None and (len(os.fsencode(escape)) != 1 or escape.isspace() or escape.isalnum()):
        raise UsageError(f"--escape-char {escape!r}: give one sign, such as \\")
    if comment is not None and (not comment or set(comment) & set("\r\n")):
        raise UsageError(f"--comment {comment!r}: give what such lines start with, such as #")
    details = {
        "jsonl": options.jsonl,
        "encoding": options.encoding is not None and _codec_name(options.encoding),
        "escape_char": escape,
        "comment": comment,
        "max_bad_records": options.max_bad_records,
    }
    return {name: value for name, value in details.items() if value}


def _codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)  # the registry also has codecs that are not for text
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {encoding!r}: use a name such as utf-16, latin-1 or cp1252") from None
