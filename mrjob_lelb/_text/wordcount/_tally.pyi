from typing_extensions import Buffer

# The distinct words as offsets and bytes in Arrow's layout, and their counts in 64 bits each.
_Tally = tuple[bytes, bytes, bytes]

def of_text(text: bytes, /) -> _Tally:
    """The words are those of `bytes.split`."""

def of_words(most: int, offsets: Buffer, words: Buffer, /, *counts: Buffer) -> _Tally | None:
    """Without `counts`, each is 1. None if more than `most` words are distinct."""

def count_lines(text: bytes, /) -> int: ...
