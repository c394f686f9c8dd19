"""A user's step on the tuned path: records are gathered by key, combined in the map, and sent as blocks."""

from __future__ import annotations

import contextlib
import io
import sys
from collections import Counter, defaultdict
from itertools import chain
from typing import Iterable, Iterator

from mrjob_lelb._core.errors import DataError, JobError, LELBError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.tracebacks import users_traceback
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._io.splits import Chunk, Span
from mrjob_lelb._kinds.user.codec import KEY_OVERHEAD, VALUE_OVERHEAD, Held, Pair
from mrjob_lelb._kinds.user.loading import UserJob, load_script
from mrjob_lelb._kinds.user.reducing import Reduction, write_pairs
from mrjob_lelb._kinds.user.reporter import Reporter
from mrjob_lelb._kinds.user.safety import check_combiner, trial_rows
from mrjob_lelb._kinds.user.step import JobStep, Phase

_BLOCK_ROWS = 1 << 16
_WORTH_A_CALL = 4  # under `auto`, a key with fewer records costs more to combine than to send


class UserKernel(Kernel):
    """Runs one step of a user's job."""

    runs_users_code = True

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        job = self._job = UserJob(**spec.code.settings)
        job_class = context.job_class or getattr(load_script(job.script), job.class_name)
        self._reporter = Reporter(self.counters)
        sys.stderr = io.TextIOWrapper(self._reporter, "utf-8", "backslashreplace", line_buffering=True)
        self._where = "the job"
        self._trial: list[bytes] = []
        with self._users_code():
            self._step = JobStep(job_class, job.args, spec.step)
            if not spec.map_only:
                self._codec = self._step.codec()

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        combiner = ConditionalCombiner(self.spec)
        with self._users_code():
            pairs = self._step.mapped(chunks, self.spec.sources, self.spec.splits[sender.split].spans)
            kept: Held = {}
            more = True
            while more:
                self._where = "the mapper"
                held, more = self._codec.gather(pairs, self._buffer_bytes)
                self.tally["records"] += sum(map(len, held.values()))
                if self.spec.limit.pushed_down:
                    held = kept = self._first(kept, held)
                    if more and self._weight(kept) < self._buffer_bytes / 2:
                        continue
                self._flush(held, sender, combiner)
                held = kept = {}
        self._finish()

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        self._where = "the mapper"
        with self._users_code():
            pairs = self._step.mapped(chunks, self.spec.sources, self.spec.splits[split].spans)
            self.tally["records"] = write_pairs(pairs, self._step.map_writer(), parts)
        self._finish()

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        reduction = Reduction(
            self, self._step, self._codec, self._job.rows if self.spec.limit.pushed_down else None
        )
        self._where = "the reducer"
        with self._users_code(reduction):
            self.note_keys(reduction.run(delivery, parts))
        self._finish()

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        chunks = list(chunks)
        spans = [Span(chunk.source, chunk.offset, chunk.offset + len(chunk.data)) for chunk in chunks]
        records: Counter[bytes] = Counter()
        sizes: Counter[bytes] = Counter()
        self._where = "the mapper"
        with self._users_code():
            # One buffer's worth: a mapper that emits more than that per window has shown enough.
            held, _ = self._codec.gather(
                self._step.mapped(chunks, self.spec.sources, spans), self._buffer_bytes
            )
            for key, values in held.items():
                records[key] = len(values)
                sizes[key] = len(key) + len(values) * (
                    len(values[0]) if isinstance(values[0], (str, bytes)) else 4
                )
            if self.spec.shuffle.combine == "never":
                return Seen(records, sizes)
            if self.spec.sample and len(self._trial) < 1000:
                self._trial += trial_rows(self._codec, held, self.spec.sample.seed)
            self._where = "the combiner"
            phase = self._step.phase("combiner")
            repeated = {key: held[key] for key in sorted(held) if records[key] > 1}
            pairs = chain(phase.init(), self._combined(phase, repeated))
            left = {key: len(values) for key, values in self._codec.gather(pairs, sys.maxsize)[0].items()}
        return Seen(records, sizes, left)

    def trial_rows(self) -> list[bytes]:
        return self._trial

    def check_combiner(self, rows: list[bytes]) -> None:
        check_combiner(self._step, self._codec, rows)

    @property
    def _buffer_bytes(self) -> int:
        return self.spec.budget.object_buffer

    def _first(self, kept: Held, held: Held) -> Held:
        """The first keys, or the first rows, that the job's declaration lets the limit use."""
        for key, values in held.items():
            kept.setdefault(key, []).extend(values)
        first: Held = {}
        room = self.spec.limit.stop or 0
        for key in sorted(kept):
            first[key] = (
                self._codec.in_order(kept[key])[:room] if self._job.rows == "per_value" else kept[key]
            )
            room -= len(first[key]) if self._job.rows == "per_value" else 1
            if not room:
                self.notice["last_key"] = min(key.hex(), self.notice.get("last_key", key.hex()))
                break
        return first

    def _weight(self, held: Held) -> int:
        overhead = len(held) * KEY_OVERHEAD + sum(map(len, held.values())) * VALUE_OVERHEAD
        return overhead + sum(map(len, self._codec.lines(held)))

    def _flush(self, held: Held, sender: Sender, combiner: ConditionalCombiner) -> None:
        if self.spec.shuffle.combine == "never" or not held:
            self._send(held, sender)
            return
        self._where = "the combiner"
        phase = self._step.phase("combiner")
        self._send_combined(iter(phase.init()), {}, sender)
        units = self._by_unit(held)
        for unit in sender.remote_first(units):
            own = units.pop(unit)
            if combiner.wants(unit):
                least = _WORTH_A_CALL if self.spec.shuffle.combine == "auto" else 1
                chosen = {key: own.pop(key) for key in sorted(k for k, v in own.items() if len(v) >= least)}
                left = self._send_combined(self._combined(phase, chosen), chosen, sender)
                combiner.observe(unit, len(own) + sum(map(len, chosen.values())), len(own) + left)
            self._send_unit(unit, own, sender)
        self._send_combined(iter(phase.final()), {}, sender)
        combiner.flushed()

    def _combined(self, phase: Phase, held: Held) -> Iterator[Pair]:
        call, decode = phase.call, self._codec.decode
        for encoded, values in held.items():
            for arguments in decode(encoded, values):
                yield from call(*arguments) or ()

    def _send_combined(self, pairs: Iterator[Pair], given: Held, sender: Sender) -> int:
        combined, _ = self._codec.gather(pairs, sys.maxsize)
        if self.spec.limit.pushed_down and combined.keys() != given.keys():
            raise DataError(
                f"the job declares REDUCER_ROWS = {self._job.rows!r}, but its combiner changes the keys"
            )
        return self._send(combined, sender)

    def _by_unit(self, held: Held) -> dict[int, Held]:
        units: dict[int, Held] = defaultdict(dict)
        for (key, values), unit in zip(held.items(), map(self.spec.plan.unit_of, held)):
            units[unit][key] = values
        held.clear()
        return units

    def _send(self, held: Held, sender: Sender) -> int:
        units = self._by_unit(held)
        return sum(self._send_unit(unit, units.pop(unit), sender) for unit in sender.remote_first(units))

    def _send_unit(self, unit: int, held: Held, sender: Sender) -> int:
        total = 0
        for some in gathered(held.items(), lambda item: len(item[1]), _BLOCK_ROWS):
            rows = sum(len(values) for _, values in some)
            sender.send(Block(unit, rows, b"\n".join([*self._codec.lines(dict(some)), b""])))
            total += rows
        return total

    def _finish(self) -> None:
        sys.stderr.flush()
        self.tally["input_records"] = self._step.lines_read

    @contextlib.contextmanager
    def _users_code(self, reduction: Reduction | None = None) -> Iterator[None]:
        try:
            yield
        except LELBError:
            raise
        except (Exception, SystemExit) as error:
            place = self._step.place() if self._where == "the mapper" else None
            key = f" on key {shorten(reduction.key)}" if reduction and reduction.key is not None else ""
            trace = users_traceback(error, self._job.origin)
            raise JobError(f"{self._where} failed{key}:\n{trace}", place) from None
