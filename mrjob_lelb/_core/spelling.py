"""Suggestions for a word that was mistyped."""

from __future__ import annotations

from typing import Iterable


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing where no known word is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""
