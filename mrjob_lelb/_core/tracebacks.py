"""Showing a user's error without our frames."""

from __future__ import annotations

import os
import traceback

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


def users_traceback(error: BaseException, script: str = "") -> str:
    """`script` is where the user keeps the file that a task ran a copy of."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(_OURS)]
    text = "".join(shown.format()).rstrip()
    return text.replace(os.path.abspath(os.path.basename(script)), script) if script else text
