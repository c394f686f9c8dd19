# A column is its 32-bit offsets and its bytes, as in Arrow's layout. None has nulls.

from typing_extensions import Buffer

def concatenate(rows: int, pieces: tuple[bytes | tuple[Buffer, Buffer], ...], /) -> tuple[bytes, bytes]:
    """Row by row, the pieces end to end. Each is a column, or the same bytes for every row."""

def numbers(offsets: Buffer, texts: Buffer, sortable: bool, /) -> tuple[tuple[bytes, bytes], bytes]:
    """Each plain decimal as `_tables/numbers.py` spells it, or as `sortable`. The bitmap marks the rest."""

def remainders(offsets: Buffer, keys: Buffer, divisor: int, /) -> bytes:
    """Of each key, read as one big-endian number. They are 64-bit numbers."""
