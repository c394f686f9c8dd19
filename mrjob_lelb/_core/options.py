"""The options that all jobs share."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import Sequence

from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_NODES, MAX_REDUCERS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import check_flags, choice, flags_of, numbers, option, size, switch
from mrjob_lelb._core.mlsr import COMBINE_MODES, cost_function
from mrjob_lelb._core.registry import BACKENDS

# An LELBJob reads these fields on its workers too, whose Python may be too old for `kw_only`.
_BY_KEYWORD = {"kw_only": True} if sys.version_info >= (3, 10) else {}
_PLAN, _SAMPLE, _BOTH = ["plan"], ["sample"], ["plan", "sample"]


class _NotGiven(int):
    """A default that can be told from the same number, given."""


_NO_SEED = _NotGiven(0)


@dataclass(frozen=True, **_BY_KEYWORD)
class Options:
    """Each field is the command-line option of that name. Sizes are bytes."""

    # mrjob declares these three itself: -r, -o and the rest of its own options.
    runner: str = "inline"
    output: str | None = None
    mrjob_args: Sequence[str] = ()

    # The input
    jsonl: bool = switch("Each line is a JSON object, whatever the file's suffix.", also_for=_SAMPLE)
    encoding: str | None = option(
        None, str, "NAME", "Such as utf-16 or latin-1. Default: bytes as they are.", also_for=_SAMPLE
    )
    escape_char: str | None = option(
        None, str, "C", "In CSV, the character that escapes a quote, such as \\.", also_for=_SAMPLE
    )
    comment: str | None = option(None, str, "C", "Leave out lines that start with this.", also_for=_SAMPLE)
    recursive: bool = switch("Read the directories inside input directories too.", also_for=_SAMPLE)
    hive: bool = switch("Read directories such as year=2013 as columns.", also_for=_SAMPLE)
    max_bad_records: int = option(
        0, int, "N", "Skip up to N rows that cannot be read.", least=0, also_for=_SAMPLE
    )
    max_bad_files: int = option(
        0, int, "N", "Skip up to N files that cannot be read whole.", least=0, also_for=_SAMPLE
    )
    max_errors: int = option(
        0, int, "N", "Skip up to N rows or keys on which the job's code raises.", least=0, also_for=_SAMPLE
    )

    # The result
    output_file: str | None = option(
        None, str, "FILE", "Write one file. Its suffix gives the format and the compression."
    )
    output_format: str | None = choice(
        None,
        ("csv", "tsv", "jsonl", "parquet"),
        "The format. Each part then stands alone, with its own header.",
    )
    output_compression: str | None = choice(None, ("gzip", "bzip2", "zstd"), "Compress the parts.")
    partition_by: Sequence[str] = option(
        (), str, "FIELD", "Write DIR/FIELD=VALUE/part-*. Repeat it for several.", repeats=True
    )
    overwrite: bool = switch("Replace an earlier job's output, once this one has succeeded.")
    limit: int | None = option(None, int, "K", "Only the first K results in key order.", least=0)
    offset: int = option(0, int, "J", "Skip the first J results.", least=0)

    checkpoint: str | None = option(
        None, str, "DIR", "Keep finished work here, and skip it when the job is run again."
    )
    resume_from: int | None = option(
        None, int, "STEP", "Use the checkpoint's earlier steps, although the job has changed.", least=1
    )

    # Tasks
    reducers: int | None = option(
        None,
        int,
        "R",
        "Reduce tasks. Default: the plan's, else a multiple of the nodes.",
        least=1,
        most=MAX_REDUCERS,
        also_for=_BOTH,
    )
    maps: int | None = option(None, int, "M", "Map tasks.", least=1, most=MAX_MAPS, also_for=_SAMPLE)
    nodes: int = option(
        1,
        int,
        "N",
        "Off a cluster: simulate N nodes, each with a share of the input.",
        least=1,
        most=MAX_NODES,
        also_for=_SAMPLE,
    )
    workers: int | None = option(
        None, int, "W", "Tasks at once on this machine. Default: its cores.", least=1, also_for=_SAMPLE
    )
    memory: int | None = option(
        None,
        size,
        "SIZE",
        "Budget of the local run (default 1G) or of one cluster task (256M).",
        least=1024,
        also_for=_SAMPLE,
    )
    kernel: str = choice(
        "auto", ("auto", "arrow", "stdlib"), "Default: the fastest that is installed, of C, Arrow and Python."
    )
    requirements: str | None = option(
        None, str, "FILE", "Give the tasks the packages of this requirements file.", also_for=_SAMPLE
    )
    target_python: str | None = option(
        None,
        str,
        "VERSION",
        "The cluster's Python, for --requirements. Default: as on this machine.",
        also_for=_SAMPLE,
    )
    fixed_tasks: bool = switch("Never divide a running task.")
    in_process: bool = switch("Run the tasks in the calling process, for tests and debuggers.")

    # Sampling and planning
    algorithm: str | None = choice(
        None,
        ("refined", "lelb", "hash"),
        "The planner. Default: refined, where planning can pay.",
        also_for=_PLAN,
    )
    ltv: float | None = option(
        None,
        float,
        "N",
        "LELB's load threshold. Default: a twentieth of the average load.",
        least=0,
        also_for=_PLAN,
    )
    tolerance: float = option(
        0.05,
        float,
        "X",
        "How far a load may exceed the best possible. Default: 0.05.",
        least=0,
        most=1000,
        also_for=_BOTH,
    )
    combine: str = choice("auto", COMBINE_MODES, "When maps run the combiner. Default: auto.", also_for=_BOTH)
    complexity: str | None = option(
        None,
        str,
        "1|logn|n|nlogn|n^K",
        "What reducing n records costs. Default: n; nlogn for sort and group.",
        also_for=_PLAN,
    )
    balance: str | None = choice(
        None,
        ("records", "bytes", "complexity"),
        "What a load counts. Default: records, or the complexity if one is stated.",
        also_for=_PLAN,
    )
    capacities: Sequence[float] | None = option(
        None, numbers, "A,B,...", "The nodes' relative capacities. Default: their reducers.", also_for=_PLAN
    )
    learn_from: str | None = option(
        None, str, "REPORT", "Plan by the times that an earlier run measured.", also_for=_PLAN
    )
    plan: str | None = option(None, str, "FILE", "Use this stored plan, a partition file.")
    save_plan: str | None = option(None, str, "FILE", "Store the plan that this run makes.")
    seed: int = option(
        _NO_SEED, int, "S", "The sample's seed. It also lifts the sample's time limit.", also_for=_SAMPLE
    )
    sample_bytes: int | None = option(
        None, size, "SIZE", "About how much sampling may read. Default: 32M.", least=1, also_for=_SAMPLE
    )
    sample_on: str | None = choice(
        None,
        ("driver", "cluster"),
        "Where to sample. Default: driver, unless tasks need set-up or the sample is large on Spark.",
        also_for=_SAMPLE,
    )

    # The shuffle
    shuffle: str | None = option(
        None,
        str,
        "URI",
        "Shuffle through a store: file://, s3://, redis://, or a Hadoop file system.",
        secret=True,
    )
    no_overlap: bool = switch("Under --shuffle, do not send while the map computes.")
    compress: bool = switch("Compress what crosses the network. It pays for text on slow links.")

    # Seeing what happens
    report: str | None = option(None, str, "FILE", "Write a JSON report, on failure too.")
    profile: str | None = option(None, str, "DIR", "Keep a cProfile file for each task.")
    dry_run: bool = switch("Print the plan and the Hadoop command, and run nothing.")

    @property
    def _is_repeatable(self) -> bool:
        """Whether the sample must not depend on how long the job's code takes."""
        return bool(self.save_plan) or not isinstance(self.seed, _NotGiven)

    def __post_init__(self) -> None:
        if self.runner not in (*BACKENDS, None):
            raise UsageError(f"--runner {self.runner!r}: use one of {', '.join(BACKENDS)}")
        for name, value in vars(self).items():
            if isinstance(value, os.PathLike):
                object.__setattr__(self, name, os.fspath(value))
        fields = [self.partition_by] if isinstance(self.partition_by, (str, int)) else self.partition_by
        object.__setattr__(self, "partition_by", tuple(map(str, fields or ())))
        check_flags(self)
        if self.output == "":
            raise UsageError("--output: the name is empty")
        if self.resume_from and not self.checkpoint:
            raise UsageError("--resume-from needs --checkpoint")
        if self.target_python and not self.requirements:
            raise UsageError("--target-python needs --requirements")
        cost_function(self.complexity or "n")
        if self.plan and (self.algorithm or self.learn_from):
            other = "--algorithm" if self.algorithm else "--learn-from"
            raise UsageError(f"--plan and {other} contradict each other: a partition file is planned already")
        if self.learn_from and (self.balance or self.complexity or self.algorithm == "hash"):
            raise UsageError(
                "--learn-from balances by time, and contradicts --balance, --complexity and hashing"
            )


SHARED_FLAGS = flags_of(Options)
