"""Globs that mean the same on every file system: `{a,b}` and `**`, beside what each has itself."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Callable, Iterator, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import Entry, Files, is_uri, side_by_side

_MOST_ALTERNATIVES = 10_000
_INNERMOST_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def matches(files: Files, pattern: str) -> list[Entry]:
    """Each once, without hidden names. Under `**` they are all files."""
    found = (entry for each in alternatives(pattern) for entry in _matches(files, each))
    return list({entry.path: entry for entry in found if not entry.hidden}.values())


def _is_visible(entry: Entry) -> bool:
    return not entry.hidden


def below(files: Files, directory: Entry, takes: Callable[[Entry], bool] = _is_visible) -> list[Entry]:
    """The files at any depth, in order. `takes` chooses among files and directories."""
    found: list[tuple[Entry, Sequence[str]]] = [(directory, ())]  # each with the directories above it

    def opened(item: tuple[Entry, Sequence[str]]) -> list[tuple[Entry, Sequence[str]]]:
        entry, above = item
        if not entry.is_dir:
            return [item]
        real = entry.path if is_uri(entry.path) else os.path.realpath(entry.path)
        if real in above:
            raise LELBError(f"{entry.path}: a link to a directory above it")
        return [(child, (*above, real)) for child in files.children(entry.path) if takes(child)]

    while any(entry.is_dir for entry, _ in found):
        found = [item for items in side_by_side(opened, found, is_uri(directory.path)) for item in items]
    return [entry for entry, _ in found]


def alternatives(pattern: str) -> list[str]:
    done: list[str] = []
    waiting = [pattern]
    while waiting:
        text = waiting.pop()
        braces = _INNERMOST_BRACES.search(text)
        if braces:
            choices = reversed(braces[1].split(","))
            waiting += [text[: braces.start()] + choice + text[braces.end() :] for choice in choices]
        else:
            done.append(text)
        if len(done) > _MOST_ALTERNATIVES:
            raise LELBError(f"{pattern}: its braces give more than {_MOST_ALTERNATIVES:,} patterns")
    return done


def _matches(files: Files, pattern: str) -> Iterator[Entry]:
    names = pattern.rstrip("/").split("/")
    if "**" not in names:
        yield from files.glob(pattern)
        return
    depth = names.index("**")
    top = "/".join(names[:depth]) + "/" if depth else "./"
    literal = files.stat(top)
    for directory in [literal] if literal else files.glob(top):
        if directory.is_dir:
            for entry in below(files, directory):
                relative = entry.path[len(directory.path) :].strip("/")
                if _fits(relative.split("/"), names[depth:]):
                    yield entry


def _fits(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Whether the patterns match a file, or a directory that it is in."""
    if not patterns:
        return True
    if patterns[0] == "**":
        return any(_fits(names[skipped:], patterns[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatch.fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])
