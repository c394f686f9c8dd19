"""The shim's own claiming code on a board in memory. It needs a JDK, and no Hadoop."""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

ROOT = Path(__file__).parents[2]
JAR = ROOT / "mrjob_lelb" / "_backends" / "hadoop" / "shim.jar"
_QUICK = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


class Claimed(NamedTuple):
    """How a trial ended."""

    pieces: list[tuple[int, int | None]]  # each attempt's task and piece, or None if it was refused
    calls: int  # to the board


class Trials:
    """shim/trial/lelb/Trial.java, compiled against the jar that ships."""

    def __init__(self, directory: Path) -> None:
        source = ROOT / "shim" / "trial" / "lelb" / "Trial.java"
        flags = [f"-J{flag}" for flag in _QUICK]
        subprocess.run(["javac", *flags, "-cp", JAR, "-d", directory, source], check=True)
        self._classpath = f"{JAR}:{directory}"

    def run(
        self,
        racks: Mapping[str, str],
        pieces: Sequence[Sequence[int]],
        spares: int,
        attempts: Sequence[tuple[int, str]],
        at_once: int = 1,
        mortality: float = 0,
    ) -> Claimed:
        """A piece is the numbers of its home and its other holders. An attempt is a task and a host."""
        lines = [
            *(f"host {host} {rack}" for host, rack in racks.items()),
            *("piece " + " ".join(map(str, hosts)) for hosts in pieces),
            f"spares {spares}",
            *(f"attempt {task} {host}" for task, host in attempts),
        ]
        command = ["java", *_QUICK, "-cp", self._classpath, "lelb.Trial", str(at_once), str(mortality)]
        done = subprocess.run(command, input="\n".join(lines), stdout=subprocess.PIPE, text=True, check=True)
        *results, calls = done.stdout.splitlines()
        pairs = map(str.split, results)
        return Claimed(
            [(int(task), int(got) if got.isdecimal() else None) for task, got in pairs], int(calls)
        )
