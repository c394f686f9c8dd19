"""Runs the commands that a page shows. The tests compare their output, and this program puts it in the page.

    python -m docs.tools.transcripts PAGE...

A transcript is a `console` block, where a command starts with `$ ` and is followed by what it printed.
The commands of a page run in order, in a new directory with links to `examples/` and `tests/`. So does a
`python` block that starts with `import`. Commands in other blocks are not run.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Mapping

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"(?ms)^```(console|python(?=\nimport ))\n(.*?)^```")
_COMMAND_AND_OUTPUT = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*\n)(?:(?!\$ ).*\n)*")
_PROGRESS = re.compile(r"(?m)^\d+:\d\d .*\n")  # on a slow machine, every half minute
_SUMMARY = re.compile(r"(?m)^(\S.* in )[\d.]+ s\n((?:\n?  .*\n)*)")


def rerun(page: str, environment: Mapping[str, str] = os.environ) -> str:
    """The page, with what its commands print now."""
    if re.search(r"(?m)^\$ .*s3://", page) and "//127.0.0.1:" not in environment.get("AWS_ENDPOINT_URL", ""):
        raise RuntimeError("this page writes to S3: start hadoop_conf/test-s3, and set its variables")
    path = f"{Path(sys.executable).parent}:{environment['PATH']}"
    with tempfile.TemporaryDirectory() as directory:
        for name in ("examples", "tests"):
            Path(directory, name).symlink_to(ROOT / name)

        def printed(*command: str) -> str:
            how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
            done = subprocess.run(command, cwd=directory, env={**environment, "PATH": path}, **how)
            if done.returncode:
                raise RuntimeError(f"{command[-1]}ended with {done.returncode}:\n{done.stdout}")
            return _PROGRESS.sub("", done.stdout)

        def transcript(shown: re.Match[str]) -> str:
            return f"$ {shown[1]}{printed('bash', '-ec', shown[1])}"

        def block(found: re.Match[str]) -> str:
            if found[1] == "console":
                return f"```console\n{_COMMAND_AND_OUTPUT.sub(transcript, found[2])}```"
            printed(sys.executable, "-c", found[2])
            return found[0]

        return _BLOCK.sub(block, page)


def stable_part(page: str) -> str:
    """Without a summary's time and remarks, which vary. Whether it advises `@splittable` stays."""

    def headline(summary: re.Match[str]) -> str:
        return summary[1] + ("advised\n" if "  @splittable(" in summary[2] else "\n")

    return _SUMMARY.sub(headline, page)


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        file.write_text(rerun(file.read_text("utf-8")), "utf-8")
