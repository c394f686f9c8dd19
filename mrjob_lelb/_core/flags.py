"""An option is declared once, as a field of a dataclass. click, argparse and the API all read it there."""

from __future__ import annotations

import math
import re
from dataclasses import field, fields
from typing import Any, Callable, Collection, NamedTuple, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.spelling import suggestion


class Flag(NamedTuple):
    """How one field is given on a command line, and which values it may have."""

    help: str
    parse: Callable[[str], Any] | None = None  # None for a switch
    metavar: str = ""
    short: str = ""
    long: str = ""  # default: the field's name
    repeats: bool = False
    choices: Collection[str] = ()
    least: float | None = None
    most: float = math.inf
    also_for: Sequence[str] = ()  # of `plan` and `sample`, the commands that take it too
    name: str = ""  # the field's

    @property
    def spellings(self) -> list[str]:
        return [self.short, self.long] if self.short else [self.long]

    @property
    def attribute(self) -> str:
        """Where argparse leaves the value."""
        return self.long.lstrip("-").replace("-", "_")

    @property
    def names_a_file(self) -> bool:
        return self.metavar in ("FILE", "DIR", "REPORT", "URI")

    def as_args(self, value: Any) -> list[str]:
        if value is None or value is False:
            return []
        if value is True:
            return [self.long]
        return [f"{self.long}={each}" for each in (value if self.repeats else [value])]

    def check(self, value: Any) -> None:
        if value is None:
            return
        if self.names_a_file and value == "":
            raise UsageError(f"{self.long}: the name is empty")
        if self.choices and value not in self.choices:
            close = suggestion(str(value), self.choices)
            raise UsageError(f"{self.long} {value!r}: use one of {', '.join(self.choices)}{close}")
        if self.least is not None and isinstance(value, str):
            raise UsageError(f"{self.name}={value!r}: give a number")
        if self.least is not None and not (self.least <= value <= self.most and value < math.inf):
            upper_end = "or more" if self.most == math.inf else f"to {self.most:,}"
            raise UsageError(f"{self.long} {value}: use {self.least:,} {upper_end}")


def option(default: Any, parse: Callable[[str], Any], metavar: str, help: str, **more: Any) -> Any:
    """A field that takes a value. `more` are further members of its `Flag`."""
    shown = not more.pop("secret", False)
    return field(default=default, repr=shown, metadata={"flag": Flag(help, parse, metavar, **more)})


def choice(default: str | None, choices: Collection[str], help: str, **more: Any) -> Any:
    return option(default, str, "|".join(choices), help, choices=choices, **more)


def switch(help: str, **more: Any) -> Any:
    return field(default=False, metadata={"flag": Flag(help, **more)})


def flags_of(declaring: Any) -> list[Flag]:
    """The flags of a dataclass, in the order of its fields."""
    declared = [(each.name, each.metadata["flag"]) for each in fields(declaring) if "flag" in each.metadata]
    return [
        flag._replace(name=name, long=flag.long or "--" + name.replace("_", "-")) for name, flag in declared
    ]


def check_flags(declaring: Any) -> None:
    for flag in flags_of(declaring):
        flag.check(getattr(declaring, flag.name))


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])i?)?B?", text, re.IGNORECASE)
    if not found:
        raise ValueError(f"{text!r} is not a size such as 512K, 256M or 2G")
    number, prefix = found.groups(" ")
    return int(float(number) * 1024 ** " KMGT".index(prefix.upper()))


def numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
