"""The options that `mrjob-lelb` and an LELBJob's own command line share."""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

from mrjob_lelb._core.mlsr import COMBINE_MODES

RUNNERS = ("inline", "local", "hadoop")
CHOICES = {
    "runner": RUNNERS,
    "algorithm": ("refined", "lelb", "hash"),
    "combine": COMBINE_MODES,
    "balance": ("records", "bytes", "complexity"),
    "kernel": ("auto", "arrow", "stdlib"),
    "sample_on": ("driver", "cluster"),
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])i?)?B?", text, re.IGNORECASE)
    if not found:
        raise ValueError(f"{text!r} is not a size such as 512K, 256M or 2G")
    return int(float(found[1]) * 1024 ** " KMGT".index((found[2] or " ").upper()))


def numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


class Flag(NamedTuple):
    name: str
    parse: Callable[[str], Any] | None  # None for a switch
    metavar: str
    help: str


def _choice(name: str, text: str) -> Flag:
    return Flag(name, str, "|".join(CHOICES[name]), text)


PLANNING_FLAGS = (
    Flag("reducers", int, "R", "Reduce tasks. Default: the plan's, else a multiple of the nodes."),
    _choice("algorithm", "The planner. Default: refined, where planning can pay."),
    Flag("ltv", float, "N", "LELB's load threshold. Default: a twentieth of the average load."),
    Flag("tolerance", float, "X", "How far a load may exceed the best possible. Default: 0.05."),
    _choice("combine", "When maps reduce locally. Default: auto."),
    Flag("complexity", str, "1|logn|n|nlogn|n^K", "What reducing n records costs."),
    _choice("balance", "What a load counts. Default: records."),
    Flag("capacities", numbers, "A,B,...", "The nodes' relative capacities."),
)
RUNNING_FLAGS = (
    Flag("overwrite", None, "", "Replace an earlier job's output, once this one has succeeded."),
    Flag("maps", int, "M", "Map tasks."),
    Flag("nodes", int, "N", "Off a cluster: simulate N nodes, each with a share of the input."),
    Flag("workers", int, "W", "Cores to use. Default: all."),
    Flag("memory", size, "SIZE", "Budget of the local run (default 1G) or of one cluster task (256M)."),
    Flag("plan", str, "FILE", "Use this partition file."),
    Flag("save_plan", str, "FILE", "Keep the partition file that this run makes."),
    Flag("limit", int, "K", "Only the first K results in key order."),
    Flag("offset", int, "J", "Skip the first J results."),
    Flag("shuffle", str, "URI", "Shuffle through a store: file://, redis://, or a Hadoop file system."),
    Flag("no_overlap", None, "", "Do not send to the store while reducing locally."),
    Flag("compress", None, "", "Compress the blocks that change node."),
    _choice("kernel", "Default: Arrow where pyarrow is installed."),
    Flag("report", str, "FILE", "Write a JSON report, on failure too."),
    Flag("seed", int, "S", "Sampling seed."),
    Flag("sample_bytes", size, "SIZE", "The most that sampling reads. Default: 32M."),
    _choice("sample_on", "Where -r hadoop samples. Default: driver."),
    Flag("dry_run", None, "", "Print the plan and the Hadoop command, and run nothing."),
)
FLAGS = PLANNING_FLAGS + RUNNING_FLAGS
