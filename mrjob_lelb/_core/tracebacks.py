"""Showing a user's error without our frames."""

from __future__ import annotations

import os
import traceback

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


def users_traceback(error: BaseException) -> str:
    shown = traceback.TracebackException.from_exception(error)
    part: traceback.TracebackException | None = shown
    while part is not None:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_OURS)]
        part = part.__cause__ or part.__context__
    return "".join(shown.format()).rstrip()
