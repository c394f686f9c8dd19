"""Keys are bytes. This is how files and messages spell them."""

from __future__ import annotations

import re
from functools import lru_cache

_ESCAPE = re.compile(rb"\\(?:\\|x([0-9a-f]{2}))")


def escape(key: bytes) -> str:
    """Spell a key as printable text, with ``\\xNN`` for every other byte. `unescape` undoes it."""
    return printable(key.replace(b"\\", b"\\\\").decode("utf-8", "backslashreplace"))


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or hide."""
    return text if text.isprintable() else "".join(map(_spell, text))


def printable_lines(text: str) -> str:
    """The same for a message that keeps its line breaks, such as a user's traceback."""
    return "\n".join(map(printable, text.split("\n")))


@lru_cache(maxsize=4096)
def _spell(character: str) -> str:
    if character.isprintable():
        return character
    is_a_byte = "\udc80" <= character <= "\udcff"  # of a file's name that is not UTF-8
    encoded = character.encode(errors="surrogateescape" if is_a_byte else "surrogatepass")
    return "".join(f"\\x{byte:02x}" for byte in encoded)


def unescape(text: str) -> bytes:
    return _ESCAPE.sub(lambda found: bytes([int(found[1], 16)]) if found[1] else b"\\", text.encode())


def shorten(key: bytes, length: int = 60) -> str:
    """Spell a key for a message or a report."""
    return escape(key[:length]) + ("…" if len(key) > length else "")
