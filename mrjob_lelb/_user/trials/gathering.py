"""The records that a map keeps for the trials: in the sampling job, or else in the step itself."""

from __future__ import annotations

from typing import Iterable

from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._user.records.codec import Codec, Held
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.splitting import splitting_of
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.trial_rows import trial_rows

MOST_TRIAL_ROWS = 1000
HEAVY_ONE_IN = 2000
_VALUE_BYTES = 1 << 20  # of the heavy keys' values, from one task
_OF_A_GROUP = 0  # in place of a row's weight


class Gathering:
    """Keeps a few small groups, and values of the heavy keys, each with how many it stands for."""

    def __init__(self, spec: Spec, step: JobStep, codec: Codec, settings: Settings) -> None:
        self._codec, self._splits = codec, settings.splits and not spec.plan.traits.pairwise
        self._splitting = splitting_of(step.job.steps()[step.number]["reducer"])
        self._wants_groups = spec.shuffle.combine != "never" or self._splits
        self._seed = spec.sample.seed if spec.sample else 0
        self._groups: list[bytes] = []
        self._heavy: list[tuple[int, bytes]] = []

    def look_at(self, held: Held) -> None:
        if self._wants_groups and len(self._groups) < MOST_TRIAL_ROWS:
            self._groups += trial_rows(self._codec, held, self._seed)
        if self._splits:
            self._pick_values(held)

    def take_rows(self) -> list[bytes]:
        """Each is a weight, a space and a line."""
        weighted = [*self._heavy, *((_OF_A_GROUP, line) for line in self._groups)]
        self._heavy, self._groups = [], []
        return [b"%d %b" % pair for pair in weighted]

    def _pick_values(self, held: Held) -> None:
        """One value in so many, of each key that is heavy enough to be cut or tried."""
        shared = self._splitting.shared if self._splitting else None
        size = sum(estimated_bytes(key, records) + 32 * len(records) for key, records in held.items())
        one_in = size // _VALUE_BYTES + 1
        least = max(sum(map(len, held.values())) // (HEAVY_ONE_IN if self._codec.sort_values else 100), 2)
        for key, records in held.items():
            if len(records) >= least:
                picked = records[::one_in]
                if shared:
                    values = self._codec.values(picked)
                    picked = [each for each, value in zip(picked, values) if not shared(value)]
                self._heavy += [(one_in, line) for line in self._codec.plain_lines({key: picked})]
        while len(self._heavy) > 64 and sum(len(line) for _, line in self._heavy) > 2 * _VALUE_BYTES:
            self._heavy = [(2 * weight, line) for weight, line in self._heavy[::2]]


def estimated_bytes(key: bytes, records: list[object]) -> int:
    return len(key) + len(records) * (len(records[0]) if type(records[0]) is bytes else 4)


def within_bounds(rows: Iterable[bytes], gathered: Iterable[bytes]) -> list[bytes]:
    """Those of an instance's `rows` that a task still takes, when it has `gathered` others."""
    of_a_group = b"%d " % _OF_A_GROUP
    has_enough = sum(row.startswith(of_a_group) for row in gathered) >= MOST_TRIAL_ROWS
    return [row for row in rows if not (has_enough and row.startswith(of_a_group))]


def groups_and_heavy(rows: Iterable[bytes]) -> tuple[list[bytes], list[tuple[int, bytes]]]:
    weighted = [(int(weight), line) for weight, _, line in (row.partition(b" ") for row in rows)]
    groups = [line for weight, line in weighted if weight == _OF_A_GROUP]
    return groups, [pair for pair in weighted if pair[0] != _OF_A_GROUP]
