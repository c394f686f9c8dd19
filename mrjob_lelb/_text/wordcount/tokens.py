"""What a word is. `--lower` and `--pattern` have Python's meaning, with or without pyarrow."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any, Mapping


class Tokens:
    """Finds the words in lines, by a key definition."""

    def __init__(self, definition: Mapping[str, Any]) -> None:
        self._lower: bool = definition["lower"]
        self._pattern = None if definition["pattern"] is None else re.compile(definition["pattern"])

    @property
    def one_per_line(self) -> bool:
        """Whether `prepare` gives a word a line, and not words between white space."""
        return self._pattern is not None

    def prepare(self, data: bytes) -> bytes:
        pattern = self._pattern
        if not self._lower and not pattern:
            return data
        text = data.decode("utf-8", "surrogateescape")
        if self._lower:
            text = text.lower()
        if pattern:
            lines = text.replace("\r\n", "\n").split("\n")
            if pattern.groups:
                found = (match[0] for line in lines for match in pattern.finditer(line))
                text = "\n".join([*filter(None, found), ""])
            else:
                text = "\n".join([*filter(None, chain.from_iterable(map(pattern.findall, lines))), ""])
        return text.encode("utf-8", "surrogateescape")

    def words(self, data: bytes) -> list[bytes]:
        prepared = self.prepare(data)
        return prepared.split(b"\n")[:-1] if self.one_per_line else prepared.split()


def word_of(line: bytes) -> bytes:
    """The sort key of an output line. A word that a pattern found may hold a tab."""
    return line[: line.rindex(b"\t")]


def rank_of(line: bytes) -> tuple[int, bytes]:
    """The sort key of an output line under `--top`."""
    word, _, count = line.rpartition(b"\t")
    return -int(count), word
