"""Which wheels a Python can use, written as `3.11-x86_64-manylinux_2_28`: a version, and uv's platform.

This file also runs alone, on any Python 3.8. Without arguments it prints that Python's target. A worker gives
it the target of the packages that it has got, and it fails if they do not fit.
"""

import os
import platform
import sys

_OLD_LINUX, _NEW_LINUX = "manylinux_2_17", "manylinux_2_28"  # the two that wheels are commonly built for


def this_target() -> str:
    machine = platform.machine().replace("arm64", "aarch64")
    return f"{sys.version_info[0]}.{sys.version_info[1]}-{machine}-{_system()}"


def _system() -> str:
    if sys.platform == "darwin":
        return "apple-darwin"
    try:
        glibc = str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1]
    except (ValueError, OSError, IndexError):
        return "unknown-linux-musl"
    return _NEW_LINUX if tuple(map(int, glibc.split(".")[:2])) >= (2, 28) else _OLD_LINUX


if __name__ == "__main__":
    own = this_target()
    if len(sys.argv) == 1:
        print(own)
    elif sys.argv[1] not in (own, own.replace(_NEW_LINUX, _OLD_LINUX)):
        sys.exit(
            f"the packages of --requirements are for Python {sys.argv[1]}, but {sys.executable} on "
            f"{platform.node()} is {own}; run again with --target-python {own}"
        )
