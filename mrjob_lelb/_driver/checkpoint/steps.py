"""`--checkpoint`: finished steps are kept, and skipped while nothing that they depend on has changed."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any, ContextManager, Iterator, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._driver.checkpoint.fingerprint import (
    INPUT,
    Fingerprint,
    checksum,
    differences,
    fingerprint_of,
)
from mrjob_lelb._driver.checkpoint.lease import Lease
from mrjob_lelb._driver.checkpoint.read_files import ReadFiles
from mrjob_lelb._driver.checkpoint.slices import KeptSlices
from mrjob_lelb._driver.inputs import bad_records, raised
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._io.files import (
    Entry,
    copy_parts,
    is_uri,
    named_parts,
    read_file,
    resolved,
    write_file,
)
from mrjob_lelb._io.splits import Source

_MANIFEST = "_checkpoint.json"
_VERSION = 2  # the first did not record what the job read, nor keep the rows that were skipped


class Checkpoint:
    """Where finished steps are kept. This one, for a run without `--checkpoint`, keeps nothing."""

    plans: Sequence[Plan] = ()  # of the steps that are skipped

    def finished(self, number: int) -> str | None:
        """The parts of a step that need not run."""
        return None

    def keep(self, number: int, parts: str, plans: Sequence[Plan], may_move: bool) -> str:
        """Keep the step that has just run, and return where its parts are now."""
        return parts

    def resumed(self, step: Step) -> Step | None:
        """The step as an earlier run planned it, if that has finished some of its work."""
        return None

    def keeping(self, step: Step) -> ContextManager[Step]:
        """Around the step, which then keeps its work as it goes."""
        return contextlib.nullcontext(step)

    def release(self) -> None:
        """The result is published, so the last step's work is needed no more."""


@contextlib.contextmanager
def checkpointing(run: Run, entries: Sequence[Entry], sources: Sequence[Source]) -> Iterator[Checkpoint]:
    given, resume_from = run.options.checkpoint, run.options.resume_from
    if resume_from and resume_from > len(run.steps):
        raise UsageError(f"--resume-from {resume_from}: the job's last step is {len(run.steps)}")
    if given and not run.runner.script:
        raise UsageError("--checkpoint cannot tell whether a job's code has changed unless it is in a file")
    if given and not run.kind.ships_job:
        run.record.notes.append(
            "--checkpoint keeps only the work of your own code, so there is nothing to keep"
        )
    if not given or not run.kind.ships_job or run.options.dry_run:
        yield Checkpoint()
        return
    directory = _Directory(
        run, given, fingerprint_of(run, entries, sources), [entry.path for entry in entries]
    )
    directory.resume()
    try:
        yield directory
    except Exception:
        directory.check_steps()  # the likelier cause
        directory.offer_to_resume()
        raise
    directory.check_steps()


class _Directory(Checkpoint):
    """A directory with `step-1`, `step-2` and so on. Each has a step's parts and a manifest.

    The manifest is written last, since an object store has no rename. Before that, all later steps are
    removed, so the steps in the directory always follow from each other.
    """

    def __init__(self, run: Run, given: str, fingerprint: Fingerprint, inputs: Sequence[str]) -> None:
        self._run = run
        self._files = run.files
        self._given = given
        self._path = run.backend.locate(given, output=True).rstrip("/")
        self._fingerprint = fingerprint
        self._kept = self._notes_before = 0
        self._check_directory()
        self._lease = Lease(self._files, self._path, given)
        self._read = ReadFiles(run, ignored=[*inputs, self._path])

    def resume(self) -> None:
        """Find the steps that can be skipped, and put them on record."""
        run = self._run
        for number in range((run.options.resume_from or len(run.steps)) - 1):
            manifest = self._usable_manifest(number)
            if manifest is None:
                break
            run.record.steps.append({**manifest["measured"], "resumed": True})
            run.runner.step_counters.append(manifest["counters"])
            self.plans = [*self.plans, *map(Plan.from_json, manifest["plans"])]
            run.record.notes += manifest.get("notes", ())
            if skipped := manifest["measured"].get("bad_records"):
                bad_records.restore_bad_records(run, self._directory_of(number), skipped)
            raised.restore_errors(run, number, self._directory_of(number))
            self._kept = number + 1
        if self._kept:
            unseen = ", which cannot tell if data that this process read before the run has changed"
            run.record.notes.append(
                f"{_first_steps(self._kept)} came from the checkpoint {self._given}"
                + unseen * self._read.shares_driver
            )
        self._notes_before = len(run.record.notes)

    def finished(self, number: int) -> str | None:
        return self._directory_of(number) if number < self._kept else None

    def keep(self, number: int, parts: str, plans: Sequence[Plan], may_move: bool) -> str:
        self._lease.check()
        directory = self._directory_of(number)
        for outdated in reversed(self._step_numbers(number)):
            self._files.delete(f"{self._directory_of(outdated)}/{_MANIFEST}")
            self._files.delete(self._directory_of(outdated))
        for later in self._run.steps[number + 1 :]:
            self._files.delete(self._slices_of(later))
        self._fill(directory, parts, may_move)
        measured, notes = self._run.record.steps[-1], self._run.record.notes[self._notes_before :]
        if measured.get("bad_records"):
            bad_records.put_bad_records(self._run, directory)
        raised.keep_errors(self._run, number, directory)
        manifest = {
            "version": _VERSION,
            "fingerprint": self._fingerprint,
            "parts": self._checksums(directory),
            "read": self._read.of_latest_step(),
            "measured": measured,
            "notes": [note for note in notes if note.startswith(f"step {number + 1}: ")],
            "counters": self._run.runner.step_counters[-1],
            "plans": [plan.to_json() for plan in plans],
        }
        self._lease.check()  # again, since a copy may take long, and the parts may be the other run's by now
        with uninterrupted():
            write_file(self._files, f"{directory}/{_MANIFEST}", json.dumps(manifest).encode())
            self._kept = number + 1
        self._files.delete(self._slices_of(number))
        return directory

    def resumed(self, step: Step) -> Step | None:
        directory = self._slices_of(step.spec.step)
        self._slices = KeptSlices(self._run, directory, self._fingerprint, self._read, self._lease, step)
        return self._slices.resumed(step)

    def keeping(self, step: Step) -> ContextManager[Step]:
        return self._slices.keeping(step)

    def release(self) -> None:
        with contextlib.suppress(OSError):  # the run has succeeded
            if self._lease.is_held():
                self._files.delete(self._slices_of(self._run.steps[-1]))
                self._lease.give_up()

    def check_steps(self) -> None:
        """A later run may have replaced the kept step that this one has read."""
        if self._kept:
            self._lease.check()

    def offer_to_resume(self) -> None:
        """After a failure."""
        if self._kept:
            self._run.backend.caller.warn(
                f"the checkpoint {self._given} has {_first_steps(self._kept)}; "
                f"to use it after a change to the job, add --resume-from {self._kept + 1}"
            )

    def _directory_of(self, number: int) -> str:
        return f"{self._path}/step-{number + 1}"

    def _slices_of(self, number: int) -> str:
        """Tasks write there, each from a working directory of its own."""
        return f"{resolved(self._path)}/slices-{number + 1}"

    def _usable_manifest(self, number: int) -> dict[str, Any] | None:
        directory, step = self._directory_of(number), f"step {number + 1}"
        excused = bool(self._run.options.resume_from)
        if not self._files.stat(directory):
            if excused:
                self._warn(f"{step} runs again: the checkpoint {self._given} does not have it")
            return None
        try:
            manifest: dict[str, Any] = json.loads(read_file(self._files, f"{directory}/{_MANIFEST}"))
            whole = manifest["version"] in (1, _VERSION) and manifest["parts"] == self._checksums(directory)
            changed = differences(manifest["fingerprint"], self._fingerprint)
            if manifest["version"] == _VERSION:
                changed += [f"the file {name}" for name in self._read.changed(manifest["read"])]
        except (OSError, ValueError, LookupError, TypeError):
            whole = False
        if not whole:
            self._warn(f"{step} runs again: its checkpoint is damaged")
            return None
        if INPUT in changed:
            self._warn(f"{step} runs again: the input has changed")
            return None
        cause = changed and f"{', '.join(dict.fromkeys(changed))} changed"
        if manifest["version"] == 1:  # nor can its other digests be compared with today's
            cause = "an earlier release kept it, and did not record all that the job read"
        if cause and not excused:
            first_missing = min(max(self._step_numbers(0)) + 2, len(self._run.steps))
            self._warn(
                f"{step} runs again, since {cause}; to keep the finished steps all the same, "
                f"stop now and add --resume-from {first_missing}"
            )
            return None
        if cause:
            self._run.record.notes.append(f"{step} was kept, although {cause}")
        return manifest

    def _fill(self, staged: str, parts: str, may_move: bool) -> None:
        if may_move and is_uri(parts) == is_uri(staged):
            with contextlib.suppress(OSError):  # they are on different file systems
                self._files.rename(parts, staged)
                return
        copy_parts(self._files, parts, staged)

    def _checksums(self, directory: str) -> dict[str, str]:
        kept = named_parts(self._files, directory)
        if skipped := self._files.stat(f"{directory}/{bad_records.FILE_NAME}"):
            kept[skipped.name] = skipped
        return {name: checksum(self._files, file) for name, file in kept.items()}

    def _step_numbers(self, first: int) -> list[int]:
        names = (re.fullmatch(r"step-([1-9]\d*)", entry.name) for entry in self._files.children(self._path))
        return sorted(int(name[1]) - 1 for name in names if name and int(name[1]) > first)

    def _check_directory(self) -> None:
        """Steps in it get removed, so it must hold nothing else under their names."""
        output = self._run.options.output and self._run.backend.locate(self._run.options.output, output=True)
        if output and f"{resolved(self._path)}/".startswith(f"{resolved(output)}/"):
            raise UsageError(f"{self._given}: the checkpoint cannot be in the output directory")
        found = self._files.stat(self._path)
        if found and not found.is_dir:
            raise LELBError(f"{self._given}: the checkpoint exists, and is no directory")
        if not found:
            self._files.mkdir(self._path)
            with contextlib.suppress(OSError):  # not every file system has permissions
                self._files.chmod(self._path, 0o700)
        for number in self._step_numbers(0):
            if self._files.stat(f"{self._directory_of(number)}/{_MANIFEST}"):  # tasks name their own files
                continue
            for name, entry in named_parts(self._files, self._directory_of(number)).items():
                if not entry.name.startswith("part-"):
                    raise LELBError(f"{self._given}: it is no checkpoint: step-{number + 1} holds {name}")

    def _warn(self, text: str) -> None:
        self._run.backend.caller.warn(text)
        self._run.record.notes.append(text)


def _first_steps(count: int) -> str:
    return "step 1" if count == 1 else f"steps 1 to {count}"
