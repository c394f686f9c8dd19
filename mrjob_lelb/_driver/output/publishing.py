"""Safe output: it is staged beside its destination, and published by one rename."""

from __future__ import annotations

import contextlib
import os
import re
from abc import ABC, abstractmethod
from typing import Iterator, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError, cause_of
from mrjob_lelb._core.interrupts import too_late_to_interrupt, uninterrupted
from mrjob_lelb._core.whole_files import descriptor_named_by
from mrjob_lelb._driver.inputs import bad_files, bad_records, raised
from mrjob_lelb._driver.inputs.listing import Inputs
from mrjob_lelb._driver.output.form import asked_form, note_plain_steps
from mrjob_lelb._driver.output.object_stage import ObjectPlace
from mrjob_lelb._driver.output.stage import SUCCESS, Place
from mrjob_lelb._driver.output.task_files import copy_hidden_task_files
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.files import (
    Entry,
    copy_file,
    copy_parts,
    files_below,
    is_uri,
    renames_by_copying,
    resolved,
    visible_files,
)

_OF_A_JOB = re.compile(
    rf"\.?(part-([mr]-)?\d+(-[0-9a-f-]{{36}}[-.]c\d+)?(\.\w+){{0,2}}|{SUCCESS}"
    rf"|{bad_records.FILE_NAME}|{bad_files.FILE_NAME})(\.crc)?|_logs|\.DS_Store"
)


class Stage:
    """Where a step writes. This one is scratch space, for a result that has no destination."""

    def __init__(self, directory: str) -> None:
        self.directory = directory

    def publish(self, parts: str) -> str:
        """Make a directory of parts the result, and return where it is now."""
        return parts


def result_staging(run: Run, inputs: Inputs, stdout: object) -> contextlib.AbstractContextManager[Stage]:
    """The stage of the run's result. Whatever is wrong with the options for it is refused here."""
    options = run.options
    if options.partition_by and stdout is not None and options.output:
        raise UsageError("partitions cannot be printed; leave --cat-output out")
    if not asked_form(run).file_format.is_text and stdout is not None:
        if options.output:
            raise UsageError("Parquet parts cannot be printed one after the other; leave --cat-output out")
        if not options.output_file and (hasattr(stdout, "encoding") or _is_terminal(stdout)):
            raise UsageError("Parquet is not text; write it with -o or --output-file")
    note_plain_steps(run)
    if options.output_file:
        return _prepared(run, _File(run, options.output_file, inputs, is_result=True))
    return staging(run, options.output, inputs, is_result=True)


def staging(
    run: Run, output: str | None, inputs: Inputs, is_result: bool = False
) -> contextlib.AbstractContextManager[Stage]:
    """A stage for what will be published as the directory `output`."""
    if not output:
        return contextlib.nullcontext(Stage(run.backend.scratch))
    return _prepared(run, _Directory(run, output, inputs, is_result))


@contextlib.contextmanager
def _prepared(run: Run, destination: _Destination) -> Iterator[Stage]:
    try:
        destination.prepare()
        yield destination
    finally:
        with uninterrupted(), contextlib.suppress(OSError):
            destination.place.discard()


class _Destination(Stage, ABC):
    """The stage of something that the user has named."""

    def __init__(self, run: Run, given: str, inputs: Inputs, is_result: bool) -> None:
        super().__init__(run.backend.scratch)
        self._run = run
        self._files = run.files
        self._given = given
        self._inputs = inputs
        self._is_result = is_result
        path = resolved(run.backend.locate(given, output=True))
        if is_uri(path) and path.count("/") == 2:
            raise UsageError(
                f"{given}: the output is staged beside its place, so name a directory inside this one"
            )
        self.place = (ObjectPlace if renames_by_copying(path) else Place)(run.files, path)

    def prepare(self) -> None:
        """The step writes beside the destination, if its tasks can reach that."""
        run, path = self._run, self.place.path
        with self._naming_faults():
            if not run.options.dry_run and (repaired := self.place.repair()):
                run.record.notes.append(f"{self._given}: {repaired}")
            if self._replaces():
                self._check_not_read([resolved(entry.path) for entry in self._inputs.entries])
            if run.options.dry_run:
                return
            self.place.make_stage()
        if run.tasks_reach(path):
            self.directory = self.place.stage

    def publish(self, parts: str) -> str:
        with self._naming_faults():
            staged = self._staged(parts)
            with uninterrupted():
                self.place.put(staged, self._replaces())
                if self._is_result:
                    self._run.record.published = True
                    too_late_to_interrupt()
        return self.place.path

    @abstractmethod
    def _staged(self, parts: str) -> str:
        """What is to be renamed, inside the stage."""

    @abstractmethod
    def _check_replaceable(self, found: Entry) -> None: ...

    @abstractmethod
    def _check_not_read(self, inputs: Sequence[str]) -> None: ...

    def _replaces(self) -> bool:
        found = self._files.stat(self.place.path or "/")
        if found:
            self._check_replaceable(found)
        return bool(found)

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LELBError(f"{self._given}: cannot write the output: {cause_of(error)}") from None


class _Directory(_Destination):
    """The directory that `-o` names."""

    def _staged(self, parts: str) -> str:
        staged = parts if parts.startswith(self.place.stage) else f"{self.place.stage}/copy"
        if staged != parts:
            copy_parts(self._files, parts, staged)
            copy_hidden_task_files(self._files, parts, staged)
        if self._is_result:
            bad_records.put_bad_records(self._run, staged, raised.waiting_errors(self._run))
            bad_files.put_bad_files(self._run, staged)
        return staged

    def _check_replaceable(self, found: Entry) -> None:
        if not found.is_dir:
            raise LELBError(f"{self._given}: the output exists, and is no directory")
        entries = self._files.children(found.path)
        if renames_by_copying(found.path):  # an empty directory there is only a mark that its files have left
            entries = [entry for entry in entries if not entry.is_dir or files_below(self._files, entry.path)]
        if entries and not self._run.options.overwrite:
            raise LELBError(f"{self._given}: the output directory exists; add --overwrite to replace it")
        may_nest = any(entry.name == SUCCESS for entry in entries)
        for name in self._strangers(entries, may_nest):
            raise LELBError(f"{self._given}: not overwritten, since it is no job's output: it holds {name}")
        if is_uri(found.path):
            return
        if os.path.ismount(found.path) or (not entries and os.path.samefile(found.path, ".")):
            raise LELBError(
                f"{self._given}: a mount point or the working directory cannot be replaced by a rename; "
                "name a directory inside it"
            )

    def _strangers(self, entries: Sequence[Entry], may_nest: bool) -> Iterator[str]:
        """What no job has written. A directory with a `_SUCCESS` of its own is the output of another."""
        for entry in entries:
            if entry.is_dir and may_nest and not entry.hidden and not os.path.islink(entry.path):
                inside = self._files.children(entry.path)
                names = (
                    [SUCCESS]
                    if any(each.name == SUCCESS for each in inside)
                    else self._strangers(inside, True)
                )
                yield from (f"{entry.name}/{name}" for name in names)
            elif not _OF_A_JOB.fullmatch(entry.name) or (entry.is_dir and entry.name != "_logs"):
                yield entry.name

    def _check_not_read(self, inputs: Sequence[str]) -> None:
        if any(path.startswith(f"{self.place.path}/") for path in inputs):
            raise LELBError(f"{self._given}: the output directory holds this run's input")


class _File(_Destination):
    """The file that `--output-file` names. When it is published, the result has one part."""

    def _staged(self, parts: str) -> str:
        (part,) = visible_files(self._files, parts)
        if parts.startswith(self.place.stage):
            return f"{parts}/{part.name}"
        copy_file(self._files, part.path, f"{self.place.stage}/copy")
        return f"{self.place.stage}/copy"

    def _replaces(self) -> bool:
        special = os.path.exists(self._given) and not (
            os.path.isfile(self._given) or os.path.isdir(self._given)
        )
        if special or descriptor_named_by(self._given) is not None:
            raise UsageError(f"{self._given}: a stream cannot be replaced by a rename; write to stdout")
        if self._given.endswith("/"):
            raise UsageError(f"{self._given}: this names a directory; use -o")
        return super()._replaces()

    def _check_replaceable(self, found: Entry) -> None:
        if found.is_dir:
            raise LELBError(f"{self._given}: the output exists, and is a directory; use -o")
        if found.size and not self._run.options.overwrite:
            raise LELBError(f"{self._given}: the output file exists; add --overwrite to replace it")

    def _check_not_read(self, inputs: Sequence[str]) -> None:
        if self.place.path in inputs:
            raise LELBError(f"{self._given}: not written, since it is this run's input")


def _is_terminal(stream: object) -> bool:
    return bool(getattr(stream, "isatty", bool)())
