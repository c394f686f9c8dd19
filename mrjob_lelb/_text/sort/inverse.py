"""The table for `bytes.translate` that reverses the order of keys, if none of them starts another."""

INVERSE = bytes(range(255, -1, -1))
