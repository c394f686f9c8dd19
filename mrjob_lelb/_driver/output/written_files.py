"""Checking the files that a run will write against all that its job reads."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from mrjob_lelb._driver.output.side_files import check_distinct, check_side_file
from mrjob_lelb._driver.run import Run


def check_written_files(run: Run, paths: Sequence[str], counts: str | None) -> None:
    options, runner = run.options, run.runner
    written = {
        "-o": counts or options.output,
        "--output-file": options.output_file,
        "--save-plan": options.save_plan,
        "--report": options.report,
    }
    check_distinct(written)
    files = [path for path in (counts, options.save_plan, options.report) if path]
    if options.output_file and os.path.isfile(options.output_file):
        files.append(options.output_file)
    read = [
        *paths,
        *runner.shipped_paths,
        *filter(None, [options.plan, options.learn_from, options.requirements]),
    ]
    if any(map(os.path.isfile, files)):  # only then is it worth finding the modules that the job imports
        from mrjob_lelb._backends.bundle import siblings_of

        read += map(str, siblings_of(Path(runner.script).resolve()).values() if runner.script else ())
        read += [*(runner.option("py_files") or ()), *(runner.option("upload_dirs") or ())]
    for path in files:
        check_side_file(path, read)
