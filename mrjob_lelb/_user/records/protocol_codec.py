"""Any protocol but the default: each record is the line that the job's protocol writes."""

from __future__ import annotations

from itertools import groupby
from typing import Any, Iterable, Iterator

from mrjob_lelb._user.records.codec import (
    KEY_OVERHEAD,
    VALUE_OVERHEAD,
    Codec,
    Group,
    Held,
    Pair,
    Read,
    Write,
    key_of,
)

_WRAPPED = b"\t\0"  # stands between a common spelling and a whole line that has its own


class BytesCodec(Codec):
    """For the protocols whose key is simply the bytes before the first tab."""

    def __init__(self, sort_values: bool, write: Write, read: Read) -> None:
        super().__init__(sort_values)
        self._write = write
        self._read = read
        self.sort_key = self.spelling_key = (lambda line: line.partition(b"\t")) if sort_values else key_of

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        held: Held = {}
        size = 0
        for key, value in pairs:
            for line in self._write(key, value).split(b"\n"):
                own = line.partition(b"\t")[0]
                if own not in held:
                    held[own] = []
                    size += len(own) + KEY_OVERHEAD
                held[own].append(line)
                size += len(line) + VALUE_OVERHEAD
            if size >= limit:
                return held, True
        return held, False

    def encoded(self, record: bytes) -> bytes:
        return record.partition(b"\t")[2]

    def values(self, records: list[bytes]) -> Iterator[Any]:
        return (self._read(line.rstrip(b"\r"))[1] for line in records)

    def key(self, common: bytes, records: list[bytes]) -> Any:
        return self._read(records[0].rstrip(b"\r"))[0]

    def lines(self, held: Held) -> Iterator[tuple[bytes, int]]:
        return ((line, 1) for lines in held.values() for line in lines)

    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        for encoded, same in groupby(lines, key_of):
            pairs = (self._read(self.record_in(line).rstrip(b"\r")) for line in same)
            for key, equal in groupby(pairs, lambda pair: pair[0]):  # as mrjob does
                yield encoded, key, ([value] for _, value in equal)

    def record_in(self, line: bytes) -> bytes:
        return line

    def own_spelling(self, line: bytes) -> bytes:
        return key_of(self.record_in(line))

    def under(self, spelling: bytes, line: bytes) -> bytes:
        return line


class ProtocolCodec(BytesCodec):
    """For a protocol that may spell equal keys differently, as pickles do, or put no tab after the key.

    mrjob groups such keys only where they happen to be neighbours. Here each is read back in the map and
    written again in one form, and a line that differs from that form travels wrapped.
    """

    def __init__(self, sort_values: bool, write: Write, read: Read, respell: Write) -> None:
        """`write` gives a pair's line. With no mapper, it differs from the protocol's own, `respell`."""
        super().__init__(sort_values, write, read)
        self._respell = respell
        self.sort_key = self.spelling_key = self._by_key_and_value if sort_values else self._by_key

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        held: Held = {}
        by_spelling: Held = {}  # the lists of `held`
        size = 0
        for key, value in pairs:
            for line in self._write(key, value).split(b"\n"):
                own, tab, _ = line.partition(b"\t")
                if own not in by_spelling:
                    common = self._common(line)
                    self.respelled |= common != own or not tab
                    by_spelling[own] = held.setdefault(common, [])
                    size += len(own) + len(common) + KEY_OVERHEAD
                by_spelling[own].append(line)
                size += len(line) + VALUE_OVERHEAD
            if size >= limit:
                return held, True
        return held, False

    def encoded(self, record: bytes) -> bytes:
        return record.partition(b"\t")[2] or record

    def lines(self, held: Held) -> Iterator[tuple[bytes, int]]:
        for common, lines in held.items():
            plain, wrapped = common + b"\t", common + _WRAPPED
            for line in lines:
                yield line if line.startswith(plain) and not line.startswith(wrapped) else wrapped + line, 1

    def record_in(self, line: bytes) -> bytes:
        tab = line.index(b"\t")
        return line[tab + len(_WRAPPED) :] if line.startswith(_WRAPPED, tab) else line

    def under(self, spelling: bytes, line: bytes) -> bytes:
        return spelling + _WRAPPED + self.record_in(line)

    def has_one_spelling(self, common: bytes) -> bool:
        return False

    def _by_key(self, line: bytes) -> tuple[bytes, bytes]:
        return key_of(line), self.own_spelling(line)

    def _by_key_and_value(self, line: bytes) -> tuple[bytes, bytes, bytes]:
        return key_of(line), self.encoded(self.record_in(line)), self.own_spelling(line)

    def _common(self, line: bytes) -> bytes:
        key, value = self._read(line.rstrip(b"\r"))
        if key is None:  # as from a protocol for values alone
            return b""
        key = _in_one_form(key, {})
        if b"\t" not in line:
            return ascii(getattr(key, "__dict__", key)).encode()
        try:
            return key_of(self._respell(key, value))
        except Exception:  # the protocol cannot write what it reads, so its own bytes must do
            return key_of(line)


def _in_one_form(key: Any, seen: dict[Any, Any]) -> Any:
    """The same for all equal keys, down to which strings are one object, since a pickle shows that."""
    kind = type(key)
    if kind is float and key.is_integer():
        return int(key)
    if kind in (str, bytes):
        return seen.setdefault(key, key)
    if kind in (list, tuple):
        return kind([_in_one_form(item, seen) for item in key])
    if kind is dict:
        return {_in_one_form(name, seen): _in_one_form(key[name], seen) for name in sorted(key, key=repr)}
    return key
