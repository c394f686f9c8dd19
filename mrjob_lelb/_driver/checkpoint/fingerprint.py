"""All that a step's result depends on, so that a checkpoint can tell what has changed."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Iterable, Sequence

from mrjob_lelb._core.options import SHARED_FLAGS
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.files import Entry, Files, is_uri, read_slices
from mrjob_lelb._io.splits import Source

Fingerprint = dict[str, str]  # a digest for each thing, by the words that a message names it with

INPUT = "the input"
_MRJOB_SETTINGS = (
    "jobconf",
    "cmdenv",
    "setup",
    "python_bin",
    "task_python_bin",
    "libjars",
    "hadoop_extra_args",
)
# These cannot change what an earlier step writes, and some are what one changes to get past a failure.
_HARMLESS = {
    *("output_file", "output_format", "output_compression", "partition_by", "overwrite", "limit", "offset"),
    *("workers", "memory", "kernel", "in_process", "shuffle", "no_overlap", "compress", "sample_on"),
    "fixed_tasks",
    *("report", "profile", "save_plan", "dry_run", "checkpoint", "resume_from"),
    "max_errors",  # what kept work has skipped is held against it anew
    "max_bad_files",  # the files that are skipped count
    *("requirements", "target_python"),  # the packages that they give count as a file or a variable
    "hive",  # what it changes is a part of the input
}


def fingerprint_of(run: Run, entries: Sequence[Entry], sources: Sequence[Source]) -> Fingerprint:
    runner = run.runner
    things: dict[str, Any] = {
        INPUT: _identities(run.files, entries, sources),
        "the job's class": run.kind.name,
        "the job's steps": runner.steps,
        "the job's own options": runner.script_in_tasks()[1],
        **run.kind.fingerprint(),
    }
    things.update((f"--{name}", value) for name, value in run.kind.reading.items())
    things.update((f"mrjob's {name}", runner.option(name)) for name in _MRJOB_SETTINGS)
    things.update((f.long, getattr(run.options, f.name)) for f in SHARED_FLAGS if f.name not in _HARMLESS)
    if run.record.bad_files:
        things["the files that are skipped"] = [file["file"] for file in run.record.bad_files]
    for name, path in _files_of_job(run):
        things.setdefault(f"the file {name}", []).append(_content(run.files, path))
    return {
        name: digest([json.dumps(thing, sort_keys=True, default=str).encode()])
        for name, thing in things.items()
    }


def differences(old: Fingerprint, new: Fingerprint) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def checksum(files: Files, entry: Entry) -> str:
    """Of a local file's bytes. A cluster checks its own, and there a replaced file has a new time."""
    return f"{entry.size} {entry.modified}" if is_uri(entry.path) else digest(read_slices(files, entry.path))


def _identities(files: Files, entries: Sequence[Entry], sources: Sequence[Source]) -> list[Any]:
    identities: list[Any] = []
    for entry in entries:
        if is_uri(entry.path):
            identities.append(entry)
        elif os.path.isfile(entry.path) and not entry.path.startswith(("/dev/", "/proc/")):
            # Unlike the time of the last change, no tool can set this one back.
            identities.append([os.path.realpath(entry.path), entry.size, os.stat(entry.path).st_ctime_ns])
    if len(identities) < len(entries):  # a pipe is known only by what came through it
        identities += [digest(read_slices(files, s.path)) for s in sources if os.path.isfile(s.path)]
    return identities + [source.partition for source in sources if source.partition]


def _files_of_job(run: Run) -> list[tuple[str, str]]:
    """What is sent to the tasks, each by the name that it has there."""
    from mrjob_lelb._backends.bundle import siblings_of

    runner = run.runner
    programs = [step[name] for step in runner.steps for name in ("jar", "script") if name in step]
    unnamed = [*(runner.option("py_files") or ()), *(runner.option("libjars") or ()), *programs]
    named = [
        *runner.shipped_by_name().items(),
        *((name, str(path)) for name, path in siblings_of(Path(runner.script).resolve()).items()),
        *((os.path.basename(path), path) for path in unnamed),
    ]
    return [(name, path.removeprefix("file://")) for name, path in named]


def _content(files: Files, path: str) -> Any:
    entry = files.stat(path)
    if entry is None or not entry.is_dir:
        return entry and checksum(files, entry)
    below = [child for child in files.children(path) if child.name != "__pycache__"]
    return {child.name: _content(files, child.path) for child in below}


def digest(data: Iterable[bytes]) -> str:
    summed = hashlib.sha256()
    for some in data:
        summed.update(some)
    return summed.hexdigest()[:24]
