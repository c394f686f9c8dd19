"""`--checkpoint` within a step: its tasks' finished work, with the plan and the splits that it rests on.

Tasks write journals into the step's directory. Only the driver knows whether the files that they read are
still the same, so a journal counts once the driver has listed it in a manifest, with those files' states.
"""

from __future__ import annotations

import contextlib
import json
import threading
import time
import zlib
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, Iterator, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._driver.checkpoint.fingerprint import Fingerprint, differences
from mrjob_lelb._driver.checkpoint.lease import Lease
from mrjob_lelb._driver.checkpoint.read_files import ReadFiles
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.kept import INDEX_SUFFIX, Keeping, Stretch
from mrjob_lelb._engine.slices import MAP, REDUCE
from mrjob_lelb._io.files import is_uri, read_file, read_slices, side_by_side, write_file
from mrjob_lelb._io.splits import Span, Split
from mrjob_lelb._report.numbers import counted

_VERSION = 1
_MANIFEST = "_slices-"  # and a number: the last one that is whole counts
_LISTING_SECONDS = 1.0
_TASK_NUMBERS_PER_RUN = 10_000_000


class KeptSlices:
    """The checkpoint of an unfinished step. Call `resumed` before planning, and run in `keeping`."""

    def __init__(
        self, run: Run, directory: str, fingerprint: Fingerprint, read: ReadFiles, lease: Lease, step: Step
    ) -> None:
        self._run, self._files, self._directory, self._read = run, run.files, directory, read
        self._lease, self._journals = lease, f"{directory}/journals"
        spec = step.spec
        shape = [spec.limit, spec.output.ordered, step.work.traits, [source.size for source in spec.sources]]
        shape += ["whole keys"] if step.work.settings.get("whole_keys") else []
        self._fingerprint = {**fingerprint, "the limit or the order of the result": json.dumps(shape)}
        self._manifest: dict[str, Any] = {"runs": 0, "number": 0, "read": {}, "indexes": []}
        self._stretches: list[Stretch] = []

    def resumed(self, step: Step) -> Step | None:
        """The step as an earlier run planned it, if that left work which can be used."""
        manifest = self._usable_manifest(step.spec.step)
        if manifest:
            self._stretches = _without_overlaps(self._stretches_in(manifest["indexes"], step.spec.step))
        if not manifest or not self._stretches:
            self._files.delete(self._directory)
            return None
        self._manifest, spec = manifest, step.spec
        self._read.adopt(manifest["read"])
        items: Counter[str] = Counter()
        for stretch in self._stretches:
            items[stretch.phase] += stretch.items
        found = [
            counted(items[phase], noun) for phase, noun in ((MAP, "row"), (REDUCE, "key")) if items[phase]
        ]
        self._run.note(spec.step, f"the work of {' and '.join(found) or 'no rows'} came from the checkpoint")
        splits = [
            Split(node % len(spec.hosts), [Span(*s) for s in spans]) for node, spans in manifest["splits"]
        ]
        shuffle = spec.shuffle._replace(untried=manifest["untried"])
        return step._replace(
            spec=replace(spec, plan=Plan.from_json(manifest["plan"]), splits=splits, shuffle=shuffle)
        )

    @contextlib.contextmanager
    def keeping(self, step: Step) -> Iterator[Step]:
        spec = step.spec
        lists = f"{self._run.backend.scratch}/kept-{spec.job_id}"
        first_instance = self._manifest["runs"] * _TASK_NUMBERS_PER_RUN
        keeping = Keeping(
            self._journals, self._lease.run_id, time.time(), first_instance, lists, len(self._stretches)
        )
        self._write_lists(keeping)
        self._manifest.update(
            version=_VERSION,
            runs=self._manifest["runs"] + 1,
            fingerprint=self._fingerprint,
            plan=spec.plan.to_json(),
            splits=list(spec.splits),
            untried=spec.shuffle.untried,
        )
        self._files.mkdir(self._journals)
        over = threading.Event()

        def keep_listing() -> None:
            while not over.wait(_LISTING_SECONDS):
                self._list_new_journals()

        thread = threading.Thread(target=keep_listing, daemon=True)
        thread.start()
        try:
            yield step._replace(spec=replace(spec, keeping=keeping))
        finally:
            over.set()
            with uninterrupted():
                thread.join()
                self._list_new_journals()

    def _list_new_journals(self) -> None:
        """Only this run's: another's tasks may still write there, even if their driver is dead."""
        listed = set(self._manifest["indexes"])
        with contextlib.suppress(OSError, LELBError):  # the next listing may do, and the job goes on
            indexes = [
                entry.name
                for entry in self._files.children(self._journals)
                if entry.name.endswith(INDEX_SUFFIX)
                and (entry.name in listed or entry.name.startswith(self._lease.run_id))
            ]
            if indexes == self._manifest["indexes"] or not self._lease.is_held():
                return
            number = self._manifest["number"] + 1
            manifest = {**self._manifest, "number": number, "indexes": indexes, "read": self._read.so_far()}
            write_file(
                self._files, f"{self._directory}/{_MANIFEST}{number:09d}", json.dumps(manifest).encode()
            )
            self._manifest = manifest
            self._files.delete(f"{self._directory}/{_MANIFEST}{number - 1:09d}")

    def _usable_manifest(self, number: int) -> dict[str, Any] | None:
        entries = self._files.children(self._directory) if self._files.stat(self._directory) else []
        if strange := [entry.name for entry in entries if entry.name != "journals" and not entry.hidden]:
            raise LELBError(f"{self._directory}: it is no checkpoint: it holds {strange[0]}")
        for path in sorted(
            (entry.path for entry in entries if entry.name.startswith(_MANIFEST)), reverse=True
        ):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # a crash cut it short
                manifest: dict[str, Any] = json.loads(read_file(self._files, path))
                changed = ["the release"] * (manifest["version"] != _VERSION)
                changed = changed or differences(manifest["fingerprint"], self._fingerprint)
                changed += [f"the file {name}" for name in self._read.changed(manifest["read"])]
                if not changed:
                    return manifest
                self._warn(
                    f"step {number + 1} starts anew, since {', '.join(dict.fromkeys(changed))} changed"
                )
                return None
        return None

    def _stretches_in(self, indexes: Sequence[str], number: int) -> list[Stretch]:
        def read(name: str) -> list[Stretch] | None:
            """A cluster checks its own files, but for their length."""
            journal = f"{self._journals}/{name.removesuffix(INDEX_SUFFIX)}"
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                index, entry = (
                    json.loads(read_file(self._files, journal + INDEX_SUFFIX)),
                    self._files.stat(journal),
                )
                if (
                    entry
                    and entry.size == index["size"]
                    and (is_uri(journal) or self._crc(journal) == index["checksum"])
                ):
                    return [Stretch(*fields) for fields in index["stretches"]]
            return None

        found = side_by_side(read, indexes, is_uri(self._journals))
        if None in found:
            self._warn(f"the checkpoint of step {number + 1} is not whole, so some work is done again")
        return [stretch for some in found for stretch in some or ()]

    def _crc(self, path: str) -> int:
        checksum = 0
        for data in read_slices(self._files, path):
            checksum = zlib.crc32(data, checksum)
        return checksum

    def _write_lists(self, keeping: Keeping) -> None:
        by_task: dict[str, list[Stretch]] = defaultdict(list)
        for stretch in self._stretches:
            by_task[keeping.list_of(stretch.phase, stretch.task)].append(stretch)
        side_by_side(
            lambda path: write_file(self._files, path, json.dumps(by_task[path]).encode()), list(by_task)
        )

    def _warn(self, text: str) -> None:
        self._run.backend.caller.warn(text)
        self._run.record.notes.append(text)


def _without_overlaps(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Two attempts may both have kept some rows. All that an instance did goes before a part of it."""
    chosen: list[Stretch] = []
    for stretch in sorted(
        stretches, key=lambda each: (each.phase, each.task, each.first, not each.is_whole, -each.items)
    ):
        last = chosen[-1] if chosen and chosen[-1][:2] == stretch[:2] else None
        if not last or (stretch.first > last.last and not (last.is_whole and last.file == stretch.file)):
            chosen.append(stretch)
    return chosen
