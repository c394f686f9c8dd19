"""Globs that mean the same on every file system: `{a,b}` and `**`, beside what each has itself."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Iterator, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import Entry, Files, is_uri

_MOST_ALTERNATIVES = 10_000
_INNERMOST_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def matches(files: Files, pattern: str) -> list[Entry]:
    """Each once, without hidden names. Under `**` they are all files."""
    found = (entry for each in alternatives(pattern) for entry in _matches(files, each))
    return list({entry.path: entry for entry in found if not entry.hidden}.values())


def below(files: Files, directory: Entry, above: Sequence[str] = ()) -> Iterator[Entry]:
    """The visible files at any depth."""
    real = directory.path if is_uri(directory.path) else os.path.realpath(directory.path)
    if real in above:
        raise LELBError(f"{directory.path}: a link to a directory above it")
    for entry in files.children(directory.path):
        if not entry.hidden:
            yield from below(files, entry, [*above, real]) if entry.is_dir else [entry]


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
