"""From a requirements file to a directory of installed wheels, in the user's cache. uv does the work.

pip would judge a requirement's markers by the Python that runs it, and not by the workers'.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from mrjob_lelb._backends.packages import target as target_script
from mrjob_lelb._core.errors import LELBError, cause_of

#: The directory of the packages. Its name is how a task tells a library from a module of the job's.
PACKAGES = "site-packages"
#: Beside it, the script that checks a worker's Python.
CHECK = "check_python.py"


def built(requirements: str, target: str, python: str | None) -> Path:
    """The directory that holds PACKAGES and CHECK. `python` is of the target's version, if there is one here.

    The file is resolved each time, so that a change in it, or in a file or wheel that it names, is noticed.
    """
    if not os.path.isfile(requirements):
        raise LELBError(f"--requirements {requirements}: no such file")
    version, _, platform = target.partition("-")
    common = [
        "--python",
        python or sys.executable,
        "--python-version",
        version,
        "--python-platform",
        platform,
    ]

    def uv(*args: str) -> bytes:
        problem = f"--requirements {requirements}: cannot get wheels for Python {target}"
        return _uv([*args, *common, "--only-binary", ":all:"], problem)

    pins = uv("compile", os.path.abspath(requirements), "--generate-hashes", "--no-header", "--no-annotate")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mrjob-lelb", "packages")
    check = Path(target_script.__file__).read_bytes()
    home = cache.absolute() / f"{target}-{hashlib.sha256(pins + check).hexdigest()[:20]}"
    if home.exists():
        return home
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache, prefix=".building-") as temporary:
            new = Path(temporary, "new")
            (new / PACKAGES).mkdir(parents=True)
            (new / CHECK).write_bytes(check)
            (new / "pins.txt").write_bytes(pins)
            uv(
                *("install", "-r", os.path.abspath(requirements), "--constraint", f"{new}/pins.txt"),
                *("--target", f"{new}/{PACKAGES}", "--link-mode", "copy", "--refresh"),
                *["--compile-bytecode"] * bool(python),
            )
            with contextlib.suppress(OSError):  # another run was quicker
                new.rename(home)
        home.stat()
    except OSError as error:
        raise LELBError(f"{cache}: {cause_of(error)}; set XDG_CACHE_HOME to another place") from None
    return home


def packed(home: Path) -> Path:
    """The same as an archive."""
    archive = home.with_name(f"{home.name}.tar.gz")
    if not archive.exists():
        with tempfile.TemporaryDirectory(dir=home.parent, prefix=".packing-") as temporary:
            # The tar of Hadoop 0.20 knows long names only in GNU's form.
            with tarfile.open(f"{temporary}/new", "w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as tar:
                for name in (PACKAGES, CHECK):
                    tar.add(home / name, name)
            shutil.move(f"{temporary}/new", archive)
    return archive


def _uv(args: list[str], problem: str) -> bytes:
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", *args, "--quiet", "--color", "never", "--no-python-downloads"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise LELBError(f"{problem}:\n{done.stderr.decode(errors='replace').strip()}")
    return done.stdout
