"""A new kind or format needs no change to the package, and a task needs no process of its own."""

import csv
import gc
import io
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

import mrjob_lelb
from mrjob_lelb._backends.backend import Outcome
from mrjob_lelb._backends.fork.inline import InlineBackend
from mrjob_lelb._core.registry import BACKENDS
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.task import run_map, run_reduce
from tests.support import FLIGHTS, ROOT, WORDNET, coreutils_counts, gnu_sort, shell, write


def with_toys(*args):
    command = [sys.executable, "-c", "import tests.toy, mrjob_lelb.__main__", *map(str, args)]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout


def test_a_toy_kind_reads_a_toy_format(tmp_path):
    words = [word[:8] for word in WORDNET.read_bytes().split()[:2000]]
    cards = write(tmp_path / "words.cards", b"".join(word.ljust(8) for word in words))
    tasks = ("--maps", 3, "--reducers", 3, "--nodes", 2, "--save-plan", tmp_path / "plan")

    counts = sorted(Counter(word[:2] for word in words).items())
    assert with_toys("initials", cards, "--letters", 2, *tasks) == b"".join(b"%b %d\n" % c for c in counts)
    assert "initials" in mrjob_lelb.explain(tmp_path / "plan", form="json")
    assert with_toys("sort", cards, *tasks).splitlines() == sorted(words)


def global_state():
    return {
        "streams": (sys.stdin, sys.stdout, sys.stderr, [os.fstat(fd).st_ino for fd in range(3)]),
        "open files": sorted(fd.resolve() for fd in Path("/proc/self/fd").iterdir() if fd.is_file()),
        "environment": dict(os.environ),
        "directory": os.getcwd(),
        "imports": (list(sys.path), list(sys.meta_path), [n for n, m in sys.modules.items() if m is None]),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)],
        "threads": threading.active_count(),
        "random": random.getstate(),
        "csv": csv.field_size_limit(),
    }


class CallingBackend(InlineBackend):
    """Calls each task twice, as a reused worker would after a lost attempt, and keeps the second."""

    def run(self, spec, directory):
        shutil.copy(self.runner.script, self.scratch)  # a task finds the job's files in its directory
        gc.collect()  # or files that earlier tests dropped might close meanwhile
        before = global_state()
        for output in (f"{directory}-lost", directory):
            outbox = io.BytesIO()
            for split in range(len(spec.splits)):
                run_map(spec, split, TaskContext("map", output, self.scratch, outbox))
            lines = sorted(outbox.getvalue().splitlines(keepends=True))
            for reducer in range(spec.reducers):
                inbox = [line for line in lines if int(line[:5]) == reducer]
                run_reduce(spec, TaskContext("reduce", output, self.scratch, io.BytesIO(), inbox))
        assert global_state() == before
        return Outcome()


@pytest.fixture
def calling(monkeypatch):
    monkeypatch.setitem(BACKENDS, "inline", f"{__name__}:CallingBackend")

    def printed(function, *args, **settings):
        stdout = io.BytesIO()
        function(*args, **settings, options=mrjob_lelb.Options(maps=2, reducers=2), stdout=stdout)
        return stdout.getvalue()

    return printed


@pytest.mark.slow
def test_tasks_run_twice_in_one_process_and_leave_it_as_it_was(calling, job):
    gc.unfreeze()  # or the count of frozen objects would fall as they are freed
    assert calling(mrjob_lelb.wordcount, WORDNET) == coreutils_counts(WORDNET)
    assert calling(mrjob_lelb.sort, FLIGHTS, csv=True, keys=["10"]) == gnu_sort("-t,", "-k10,10", FLIGHTS)
    lengths = job(
        """
        def mapper(self, _, line):
            os.environ["SEEN"] = "yes"
            yield "lines", 1
        def reducer(self, key, ones):
            yield key, sum(ones)
        """
    )
    assert calling(mrjob_lelb.run, lengths, WORDNET) == b'"lines"\t' + shell('wc -l < "$1"', WORDNET)
