"""Writing a report, a plan or counts, so that a failure leaves the old file."""

from __future__ import annotations

import os
import re
import shutil

from mrjob_lelb._core.errors import LELBError

_NAMED_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}


def descriptor_named_by(path: str) -> int | None:
    """The open file that a path such as /dev/stderr or /dev/fd/3 stands for."""
    path = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path)
    return int(numbered[1]) if numbered else _NAMED_DESCRIPTORS.get(path)


def write_whole(path: str, content: bytes) -> None:
    descriptor = descriptor_named_by(path)
    try:
        if descriptor is not None:  # it may be a log, so the content goes where that stands
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
        elif os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "wb") as stream:
                stream.write(content)
        else:
            _replace(os.path.realpath(path), content)
    except OSError as error:
        raise LELBError(f"{path}: cannot write: {error.strerror}") from None


def _replace(target: str, content: bytes) -> None:
    staged = f"{target}.{os.getpid()}.tmp"
    try:
        with open(staged, "wb") as stream:
            if os.path.exists(target):
                shutil.copymode(target, staged)
            stream.write(content)
        os.replace(staged, target)
    finally:
        if os.path.exists(staged):
            os.remove(staged)
