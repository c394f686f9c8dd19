"""The options that say how any input is read, as sources carry them to the tasks."""

from __future__ import annotations

import codecs
import os

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import Options
from mrjob_lelb._io.splits import Reading


def reading_of(options: Options) -> Reading:
    escape, comment = options.escape_char, options.comment
    if escape is not None and (len(os.fsencode(escape)) != 1 or escape.isspace() or escape.isalnum()):
        raise UsageError(f"--escape-char {escape!r}: give one sign, such as \\")
    if comment is not None and (not comment or set(comment) & set("\r\n")):
        raise UsageError(f"--comment {comment!r}: give what such lines start with, such as #")
    return Reading(
        jsonl=bool(options.jsonl),
        encoding="" if options.encoding is None else _codec_name(options.encoding),
        escape_char=escape or "",
        comment=comment or "",
        max_bad_records=options.max_bad_records or 0,
    )


def _codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)  # the registry also has codecs that are not for text
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {encoding!r}: use a name such as utf-16, latin-1 or cp1252") from None
