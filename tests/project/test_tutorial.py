"""The tutorial's commands work, and print what it shows but for the figures."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support import EXAMPLES, LELB, ROOT

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def test_its_commands_in_order(tmp_path):
    shutil.copytree(EXAMPLES / "tutorial", tmp_path, dirs_exist_ok=True)
    environment = {**os.environ, "PATH": f"{Path(LELB).parent}:{os.environ['PATH']}"}
    how = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    printed, shown = [], []
    for commands, output in re.findall(r"(?s)```sh\n(.*?)```\s+```text\n(.*?)```", TUTORIAL):
        printed.append(subprocess.run(["bash", "-ec", commands], check=True, text=True, **how).stdout)
        shown.append(output)

    first_run, explained, second_run, compared = zip(printed, shown)
    assert all('key "crawler"' in text for text in first_run)
    assert all("@splittable(merge=" in text for text in explained)
    assert all('split keys: "crawler" (2 pieces)' in text for text in second_run)
    assert compared[0] == compared[1]


def test_its_code_is_that_of_the_examples():
    source = (EXAMPLES / "tutorial" / "audit_split.py").read_text().splitlines()
    quoted = "".join(re.findall(r"(?s)```python\n(.*?)```", TUTORIAL)).splitlines()
    assert quoted and [line for line in quoted if line not in source] == ["    ..."]
