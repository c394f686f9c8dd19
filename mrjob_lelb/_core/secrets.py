"""Keeping passwords and keys out of what we print."""

from __future__ import annotations

import re

_SECRET_NAME = r"[\w.-]*(?:secret|password|token|access[._]?key|encryption\.key)[\w.-]*"


def redacted(text: str) -> str:
    """A URI, or one argument of a command."""
    if "=" not in text and "@" not in text:  # every task comes here, and the patterns are slow to compile
        return text
    text = re.sub(r"([?&]password=)[^&]*", r"\1***", text)
    text = re.sub(rf"(?is)^((?:-D)?{_SECRET_NAME}=).*", r"\1***", text)
    return re.sub(r"(?s)^([^:/]*:/*[^:/@]*:).*@", r"\1***@", text)


def is_secret(name: str) -> bool:
    return bool(re.fullmatch(_SECRET_NAME, name, re.IGNORECASE))
