"""Naming files to a stock step. Streaming reads `-input` as globs between commas, and has room for few."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Sequence
from xml.sax.saxutils import escape

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import Files

_GLOB_CHARACTER = re.compile(r"[\[\]{}*?\\]")
_LONGEST_ON_A_COMMAND_LINE = 20_000
_LONGEST_ARGUMENT = 100_000  # Linux takes 128 KiB


def glob_for(files: Files, path: str, has_escapes: bool) -> str:
    """A glob that matches `path` and nothing else."""
    if not _GLOB_CHARACTER.search(path):
        return path
    if has_escapes:
        return _GLOB_CHARACTER.sub(r"\\\g<0>", path)
    glob = _GLOB_CHARACTER.sub("?", path)  # 0.20 takes a backslash for a slash
    if len(files.glob(glob)) != 1:
        raise LELBError(f"{path}: this Hadoop cannot tell the name from others that match {glob}; rename it")
    return glob


def fit_a_command_line(globs: Sequence[str]) -> bool:
    return sum(map(len, globs)) <= _LONGEST_ON_A_COMMAND_LINE and not any("," in glob for glob in globs)


def as_few_globs(files: Files, paths: Sequence[str]) -> list[str]:
    """For a step that takes all paths in one argument. Where they are many, globs stand for them."""
    for depth in (1, 2):  # uploaded files each have a directory of their own
        if sum(map(len, paths)) <= _LONGEST_ON_A_COMMAND_LINE:
            break
        fewer: list[str] = []
        for top, below in groupby(paths, lambda path: path.rsplit("/", depth)[0]):  # noqa: B023
            glob, named = top + "/*" * depth, list(below)
            is_exact = len(named) > 1 and sorted(named) == sorted(
                e.path for e in files.glob(glob) if not e.hidden
            )
            fewer += [glob] if is_exact else named
        paths = fewer
    if sum(map(len, paths)) > _LONGEST_ARGUMENT:
        raise LELBError(
            f"{len(paths):,} paths do not fit the command line of a stock step; name their directory"
        )
    return list(paths)


def as_conf_file(globs: Sequence[str]) -> bytes:
    """The same list for Hadoop's `-conf`, where it may be long and a comma can be escaped."""
    listed = ",".join(re.sub(r"[\\,]", r"\\\g<0>", glob) for glob in globs)
    setting = f"<property><name>mapred.input.dir</name><value>{escape(listed)}</value></property>"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<configuration>{setting}</configuration>\n'.encode()
