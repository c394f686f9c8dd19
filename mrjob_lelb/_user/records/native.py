"""The JSON codec with its two busiest loops in C. It gives the same records, so tasks need not agree."""

from __future__ import annotations

from typing import Iterator

from mrjob_lelb._user.records import _records
from mrjob_lelb._user.records.codec import Held, Pair
from mrjob_lelb._user.records.json_codec import JSONCodec


class NativeJSONCodec(JSONCodec):
    """Exists only where the package was built with a C compiler."""

    write_pair = staticmethod(_records.write_pair)

    def _gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        return _records.gather(pairs, limit, self._encode_key)
