"""--max-bad-records in the driver: counting the skipped rows over all maps, and keeping them."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from itertools import groupby
from operator import itemgetter
from typing import Any, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import DataError, LELBError, cause_of
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.bad_records import too_many, without_advice
from mrjob_lelb._io.files import copy_file
from mrjob_lelb._io.formats import format_of
from mrjob_lelb._io.splits import Source

FILE_NAME = "_bad_records.jsonl"


def gather_bad_records(run: Run, sources: Sequence[Source], tasks: Sequence[Mapping[str, Any]]) -> int:
    """Return how many rows a step's winning attempts skipped. Raise if that is too many."""
    paths = [task["bad_records"] for task in sorted(tasks, key=itemgetter("number")) if "bad_records" in task]
    if not paths:
        return 0
    most = run.options.max_bad_records
    causes: dict[tuple[int, int], str] = {}  # by place, since every map may read a join's small side
    for source, offset, _, cause in _records(run, paths):
        causes[source, offset] = cause
        if len(causes) > most:
            (place,) = named_places(run, sources, [(source, offset)]).values()
            raise DataError(f"{place}: {too_many(cause, most)}")
    places = named_places(run, sources, sorted(causes))
    first = min(causes)
    with naming_faults():
        _write(run, paths, dict(places))
        _tell(run, len(causes), places[first], without_advice(causes[first]))
    return len(causes)


def warn_of_wide_rows(run: Run, sources: Sequence[Source], tasks: Sequence[Mapping[str, Any]]) -> None:
    found = [task["wide_rows"] for task in tasks if "wide_rows" in task]
    if found:
        count = sum(each for each, _, _ in found)
        (place,) = named_places(run, sources, [min((source, offset) for _, source, offset in found)]).values()
        rows = "this row has" if count == 1 else f"{count:,} rows, of which this is the first, have"
        warning = (
            f"{place}: {rows} more fields than the header; "
            "a value that holds the separator needs quotes, and --csv"
        )
        run.backend.caller.warn(warning)
        run.record.notes.append(warning)


def put_bad_records(run: Run, directory: str, more: Sequence[str] = ()) -> None:
    """Into the directory that is about to be published, followed by the lines of `more` local files."""
    if paths := list(filter(os.path.exists, [_waiting(run), *more])):
        with run.files.create(f"{directory}/{FILE_NAME}") as kept:
            for path in paths:
                with open(path, "rb") as file:
                    shutil.copyfileobj(file, kept)


def restore_bad_records(run: Run, directory: str, count: int) -> None:
    """From a checkpoint, whose step still lacks those rows."""
    if not run.files.stat(f"{directory}/{FILE_NAME}"):
        run.record.notes.append(f"{_skipped(count)}, which the release that made the checkpoint did not keep")
        return
    with naming_faults():
        copy_file(run.files, f"{directory}/{FILE_NAME}", _waiting(run))
        with open(_waiting(run)) as file:
            first = json.loads(file.readline())
        _tell(run, count, first["file"] + (f":{first['line']}" if "line" in first else ""), first["cause"])


def _waiting(run: Run) -> str:
    return f"{run.runner.local_scratch}/{FILE_NAME}"


def _records(run: Run, paths: Sequence[str]) -> Iterator[list[Any]]:
    for path in paths:
        with run.files.open(path) as stream:
            yield from map(json.loads, stream)


def named_places(
    run: Run, sources: Sequence[Source], places: Sequence[tuple[int, int]]
) -> dict[tuple[int, int], str]:
    names: list[str] = []
    for number, own in groupby(places, lambda place: place[0]):
        source = sources[number]
        names += format_of(source).places(run.files, source, [offset for _, offset in own])
    return dict(zip(places, names))


def where(place: str) -> dict[str, Any]:
    name, _, line = place.rpartition(":")
    return {"file": name, "line": int(line)} if line.isdigit() else {"file": place}


def _write(run: Run, paths: Sequence[str], unwritten: dict[tuple[int, int], str]) -> None:
    with open(_waiting(run), "w") as file:
        for source, offset, row, cause in _records(run, paths):
            if place := unwritten.pop((source, offset), None):
                text = row.encode("latin-1").decode(errors="surrogateescape")
                print(json.dumps({**where(place), "cause": without_advice(cause), "row": text}), file=file)


def _tell(run: Run, count: int, first: str, cause: str) -> None:
    """Say where the user will find them. A run with no output directory leaves a file of its own."""
    if run.options.output:
        kept = f"{run.options.output.rstrip('/')}/{FILE_NAME}"
    else:
        descriptor, kept = tempfile.mkstemp(".jsonl", "mrjob-lelb-bad-records-")
        os.close(descriptor)
        shutil.copyfile(_waiting(run), kept)
    run.record.notes.append(f"{_skipped(count)}, kept in {kept}; the first is {first}: {cause}")


def _skipped(count: int) -> str:
    return f"skipped {count:,} row{'s' * (count > 1)} that could not be read"


@contextlib.contextmanager
def naming_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LELBError(f"cannot keep the rows that were skipped: {cause_of(error)}") from None
