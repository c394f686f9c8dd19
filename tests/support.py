"""Running the command, and answers that owe nothing to the package."""

import functools
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
JOBS = ROOT / "tests" / "jobs"
EXAMPLES = ROOT / "examples"
WORDNET = EXAMPLES / "data" / "wordnet-excerpt.txt"
FLIGHTS = EXAMPLES / "data" / "flights-excerpt.csv"
AIRLINES = EXAMPLES / "data" / "airlines.csv"
LELB = str(Path(sys.executable).with_name("mrjob-lelb"))
AWKWARD = b"tab\there\n\n\nlone\rcr\nnul\0byte\ncaf\xc3\xa9 \xff\xf5\xf6 \xf6n\ncrlf\r\n\ttrailing\t\nno end"


def lelb(*args, code=0, stdin=b"", **how):
    done = subprocess.run([LELB, *map(str, args)], input=stdin, capture_output=True, **how)
    assert done.returncode == code, done.stderr.decode(errors="replace")
    return done


def refusal(*args, code=1, **how):
    """The one line that a failing command prints."""
    done = lelb(*args, code=code, **how)
    assert done.stdout == b""
    assert done.stderr.count(b"\n") == 1, done.stderr
    return done.stderr.decode()


def reported(tmp_path, *args):
    """A command's output and its report."""
    done = lelb(*args, "--report", tmp_path / "report.json")
    return done.stdout, json.loads((tmp_path / "report.json").read_text())


def shell(pipeline, *args):
    command = ["bash", "-c", f"set -o pipefail; {pipeline}", "bash", *map(str, args)]
    return subprocess.run(
        command, env={**os.environ, "LC_ALL": "C"}, stdout=subprocess.PIPE, check=True
    ).stdout


def gnu_sort(*files):
    return shell('sort "$@"', *files)


def coreutils_counts(file):
    words = r"""tr -s ' \t\r\f\v' '\n' < "$1" | sed '/^$/d' | sort | uniq -c"""
    return shell(words + r""" | sed -E 's/^ *([0-9]+) (.*)$/\2\t\1/'""", file)


def python_counts(*contents):
    counts = Counter(word for content in contents for word in content.split())
    return b"".join(b"%b\t%d\n" % pair for pair in sorted(counts.items()))


def lines_of(*contents):
    return [line for content in contents if content for line in content.removesuffix(b"\n").split(b"\n")]


def joined(lines):
    return b"".join(line + b"\n" for line in lines)


def stock_rows(job, *args):
    """What stock mrjob prints, in sorted order."""
    done = subprocess.run([sys.executable, job, "-q", *map(str, args)], stdout=subprocess.PIPE, check=True)
    return sorted(done.stdout.splitlines())


def parts(directory):
    return b"".join(part.read_bytes() for part in sorted(Path(directory).glob("part-*")))


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def skew(report):
    loads = [reducer["records"] for reducer in report["reducers"]]
    return max(loads) * len(loads) / sum(loads)


def clustered_files(directory, lines):
    """Three files, each with 80% of its lines in its own third of the keys."""
    chance = random.Random(1)
    files = []
    for third in range(3):
        firsts = chance.choices(b"abc", [8 if n == third else 1 for n in range(3)], k=lines)
        rows = (bytes([first]) + chance.randbytes(49).hex().encode() for first in firsts)
        files.append(write(directory / f"file{third}", joined(rows)))
    return files


@functools.cache
def python38():
    """The oldest Python that a worker may have, with no packages. `make test-tools` installs one."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [ROOT / "build/python3.8/bin/python3.8", *pyenv.glob("versions/3.8.*/bin/python3.8")]
    for candidate in [*candidates, shutil.which("python3.8")]:
        if candidate and os.path.exists(candidate) and not subprocess.run([candidate, "-c", ""]).returncode:
            return str(candidate)
    raise LookupError("no Python 3.8: run `make tools`")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
