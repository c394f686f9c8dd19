"""One piece of Snappy or LZ4, for workers that have no pyarrow.

Both are a row of literal runs and of copies from earlier output. A bad piece raises ValueError or IndexError.
"""

from __future__ import annotations


def snappy_size(piece: bytes, most: int) -> tuple[int, int]:
    """The unpacked size with which a piece starts, and where the rest follows."""
    size = 0
    for place, byte in enumerate(piece[:5]):
        size |= (byte & 127) << 7 * place
        if byte < 128 and size <= most:
            return size, place + 1
    raise ValueError("no size")


def snappy(piece: bytes, most: int) -> bytes:
    size, at = snappy_size(piece, most)
    output = bytearray()
    while at < len(piece):
        kind, length = piece[at] & 3, piece[at] >> 2
        width = (max(length - 59, 0), 1, 2, 4)[kind]  # of the number after the tag
        number = int.from_bytes(piece[at + 1 : at + 1 + width], "little")
        at += 1 + width
        if kind == 0:
            length = (number if width else length) + 1
            output += piece[at : at + length]
            at += length
        elif kind == 1:
            _copy(output, length >> 3 << 8 | number, (length & 7) + 4, size)
        else:
            _copy(output, number, length + 1, size)
    if at > len(piece) or len(output) != size:
        raise ValueError("another size")
    return bytes(output)


def lz4(piece: bytes, most: int) -> bytes:
    output = bytearray()
    at = 0
    while True:
        token = piece[at]
        length, at = _lz4_length(piece, at + 1, token >> 4)
        output += piece[at : at + length]
        at += length
        if at == len(piece):  # a piece ends with literals
            return bytes(output)
        distance = piece[at] | piece[at + 1] << 8
        length, at = _lz4_length(piece, at + 2, token & 15)
        _copy(output, distance, length + 4, most)


def _lz4_length(piece: bytes, at: int, length: int) -> tuple[int, int]:
    goes_on = length == 15
    while goes_on:
        length, goes_on, at = length + piece[at], piece[at] == 255, at + 1
    return length, at


def _copy(output: bytearray, distance: int, length: int, most: int) -> None:
    """A copy that is longer than its distance repeats itself."""
    start = len(output) - distance
    if not distance or start < 0 or len(output) + length > most:
        raise ValueError("a copy from or to nowhere")
    pattern = output[start : start + length]
    output += pattern if length <= distance else (pattern * (length // distance + 1))[:length]
