"""How a kind's lines read as a table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

JSON_ROWS = "mrjob_lelb._io.writing.records:JSONRows"
_FIELDS = "mrjob_lelb._io.writing.fields"


class Layout(NamedTuple):
    """A `Rows` as data, so that it can travel to the tasks. By default, one column that is named `line`."""

    rows: str = f"{_FIELDS}:PlainLines"  # its import path
    settings: Mapping[str, Any] = {}  # its keyword arguments, as JSON can carry them
    file_format: str = ""  # which files get where none is asked for. Default: the rows' own text.
    verbatim: bool = False  # the lines are the input's own, and any quotes in them were not read


def tab_separated(**types: str) -> Layout:
    """Lines of these columns, with no quoting. Only the first may hold a tab."""
    return Layout(f"{_FIELDS}:TabSeparated", {"names": list(types), "types": list(types.values())})


class Rows(ABC):
    """Each method takes whole lines, as the kind hands them to its parts."""

    #: The columns, or None where only a `survey` of all rows can tell.
    names: Sequence[str] | None = None
    #: False where the names are only numbers, so that CSV has no header and needs no survey.
    named = True
    #: Of the columns, where their texts stand for numbers.
    types: Sequence[str] = ()

    def own_text(self, data: bytes) -> bytes:
        """The rows as a file has them where no format is asked for."""
        return data

    def lines_of(self, slices: Iterable[bytes]) -> Iterable[bytes]:
        """Undo `own_text`. Each slice ends in LF."""
        return slices

    @abstractmethod
    def values(self, data: bytes) -> Iterable[tuple[Any, ...]]:
        """Each row as Python has it."""

    @abstractmethod
    def fields(self, data: bytes) -> Iterable[Sequence[str]]:
        """Each row as texts. Bytes that are not UTF-8 are surrogates."""

    @abstractmethod
    def json_lines(self, data: bytes) -> bytes: ...

    @abstractmethod
    def table(self, data: bytes) -> Any:
        """An Arrow table. Its schema is the same for any data, and for none."""

    def separated(self, data: bytes, separator: bytes) -> bytes | None:
        """The rows with this separator, if that takes no parsing and no quotes."""
        return None

    def survey(self, slices: Iterable[bytes]) -> None:
        """Learn `names` from all the rows."""
        raise NotImplementedError
