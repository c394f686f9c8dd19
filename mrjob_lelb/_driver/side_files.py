"""Reports, plans and counts must not replace what a command reads."""

from __future__ import annotations

import glob
import os
from typing import Sequence

from mrjob_lelb._core.errors import LELBError


def check_side_file(path: str, inputs: Sequence[str]) -> None:
    """Refuse, before any work, a file that cannot be written or would replace input."""
    directory = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        raise LELBError(f"{path}: cannot write: it is a directory")
    if not os.path.exists(path) and not os.path.isdir(directory):
        raise LELBError(f"{path}: cannot write: no such directory")
    if not os.path.isfile(path):
        return
    for given in (given.removeprefix("file://") for given in inputs):
        for found in [given] if os.path.exists(given) else glob.glob(given):
            if (os.path.realpath(path) + "/").startswith(os.path.realpath(found).rstrip("/") + "/"):
                raise LELBError(f"{path}: not written, since it is this run's input")
