"""S3A's keys travel among a job's credentials. As properties they would stand on its pages and in `ps`."""

from __future__ import annotations

import os
import re
from typing import Mapping

#: With this among the providers, S3A looks for its keys in the credentials too.
PROVIDERS, FROM_CREDENTIALS = "hadoop.security.credential.provider.path", "user:///"
S3A_SECRET = re.compile(r"fs\.s3a\.(.+\.)?(access\.key|secret\.key|session\.token|encryption\.key|password)")
_VARIABLE = "HADOOP_TOKEN_FILE_LOCATION"


def environment_with(secrets: Mapping[str, str], path: str) -> dict[str, str]:
    """Write them to `path`. A JVM with this environment hands them to the jobs that it submits."""
    if not secrets:
        return {}
    fields = [text.encode() for pair in secrets.items() for text in pair]
    with open(path, "wb") as stream:  # Hadoop's token storage, version 0, with no tokens
        stream.write(
            b"HDTS\0\0" + _vint(len(secrets)) + b"".join(_vint(len(field)) + field for field in fields)
        )
    return {_VARIABLE: ",".join(filter(None, [os.environ.get(_VARIABLE), path]))}


def _vint(number: int) -> bytes:
    if number < 128:
        return bytes([number])
    digits = number.to_bytes((number.bit_length() + 7) // 8, "big")
    return bytes([0x90 - len(digits)]) + digits
