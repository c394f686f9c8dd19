"""A look at both tables before the join: how large they are, which keys are hot, and which nearly match."""

from __future__ import annotations

import heapq
import random
import re
from collections import Counter
from decimal import Decimal
from typing import Iterator, Sequence

from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Source, Span, Split, batches
from mrjob_lelb._io.windows import windows_of
from mrjob_lelb._tables.join.stdlib import Reader
from mrjob_lelb._tables.keys import key_of, texts_in
from mrjob_lelb._tables.numbers import is_within_limits, spelled

_LEAST_BYTES, _MOST_BYTES, _SHARE = 1 << 20, 16 << 20, 0.01  # of a table that is read
_WINDOWS = 256
_WINDOW_BYTES = _MOST_BYTES // _WINDOWS
# Rows of one key often stand together. Only a key that is in this many windows is surely elsewhere too.
_WIDESPREAD = 3
_MOST_HOT_KEYS = 2000
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]{1,3})?")
_TIME = re.compile(r"(.*:[0-9]{2})(?:(\.[0-9]*[1-9])0*|\.0*)?z?")  # Parquet's units differ in their zeros
# Any key that `_plain` would change matches this, which spares the others that work.
_MAY_BE_ODD = re.compile(
    rb"[A-Z\x80-\xff]|[0-9]e[-+]?[0-9]|(?:^|\x01)(?:[ +\x0b]|-?0)|(?:[ .\r]|\x0b.|\.[0-9]*0)[\x01\x02]"
)


def rows_out_per_row(left: float, right: float) -> float:
    """Of a key with so many rows on each side. Taking a row in is work too, so it is never below 1."""
    return max(left * right / (left + right), 1)


class Survey:
    """Windows of one side. Its figures are estimates for the whole table."""

    def __init__(
        self, reader: Reader, side: int, sources: Sequence[Source], files: Files, most: int | None, seed: int
    ) -> None:
        whole = Split(0, [Span(number, source.skip, source.size) for number, source in enumerate(sources)])
        wanted = min(max(whole.size * _SHARE, _LEAST_BYTES), most or _MOST_BYTES, _MOST_BYTES)
        chance = random.Random(2 * seed + side)  # the same windows would make a self-join look larger
        windows = windows_of(sources, whole, wanted / max(whole.size, 1), _WINDOWS, chance)
        self._scale = whole.size / windows.size if windows.size else 1.0
        self._rows: Counter[bytes] = Counter()
        self._windows: Counter[bytes] = Counter()
        rows = size = 0
        for window in batches(read_spans(files, sources, windows.spans, _WINDOW_BYTES, sampled=True), 1):
            found = reader.sampled(window)
            keys = [key for key, _, can_match in found if can_match]
            self._rows.update(keys)
            self._windows.update(set(keys))
            rows += len(found)
            size += sum(own for _, own, _ in found)
        self.keys = self._rows.keys()
        self.rows = rows * self._scale
        self.size = size * self._scale

    def repeated_keys(self) -> Iterator[bytes]:
        return (key for key, rows in self._rows.items() if rows > 1)

    def rows_of(self, key: bytes) -> float:
        """Rather too few than too many."""
        return self._rows[key] * (self._scale if self._windows[key] >= _WIDESPREAD else 1)


def hot_keys(left: Survey, right: Survey) -> dict[bytes, tuple[float, float]]:
    """The keys that are most work, heaviest first, with their rows on each side."""
    repeated = {*left.repeated_keys(), *right.repeated_keys()}
    rows = {key: (left.rows_of(key), right.rows_of(key)) for key in sorted(repeated)}
    heaviest = heapq.nlargest(_MOST_HOT_KEYS, rows, lambda key: sum(rows[key]) * rows_out_per_row(*rows[key]))
    return {key: rows[key] for key in heaviest}


def pairs_out(left: Survey, right: Survey) -> float:
    return sum(left.rows_of(key) * right.rows_of(key) for key in left.keys & right.keys)


def near_miss(left: Survey, right: Survey) -> tuple[bytes, bytes] | None:
    """Keys of the two sides that differ only in spaces, case or needless digits, where one has no match."""
    spellings = [
        {_plain(key): key for key in filter(_MAY_BE_ODD.search, each.keys)} for each in (left, right)
    ]
    for plain in sorted({*spellings[0], *spellings[1]}):
        one, other = (spelled.get(plain, plain) for spelled in spellings)
        if one in left.keys and other in right.keys and not (one in right.keys and other in left.keys):
            return one, other
    return None


def _plain(key: bytes) -> bytes:
    if key[:-1].isdigit():  # the usual case, and many times quicker
        return (key[:-1].lstrip(b"0") or b"0") + key[-1:]
    return key_of(_plain_text(text.decode(errors="replace").strip().casefold()) for text in texts_in(key))


def _plain_text(text: str) -> bytes:
    if _NUMBER.fullmatch(text) and is_within_limits(Decimal(text)):
        return spelled(Decimal(text))
    time = _TIME.fullmatch(text)
    return ("".join(time.groups("")) if time else text).encode()
