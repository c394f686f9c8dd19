"""One job on the backend: its store, its progress, and the check that every task has delivered."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Iterator, Mapping

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._driver.inputs.listing import naming_places
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.watching import watching
from mrjob_lelb._engine.parts import lay_out, listed_parts
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import open_store
from mrjob_lelb._io.files import Files, is_uri, read_file, side_by_side, visible_files
from mrjob_lelb._kind import Work

Stats = Mapping[str, Any]  # what one task left: its `maps`, its `reducer` and its `output_records`


def submit(run: Run, work: Work, spec: Spec, directory: str) -> list[Stats]:
    """Run a job whose tasks are never divided."""
    places = naming_places(run.files, work.sources)
    with using_store(run, spec), places, watching(run, spec) as watcher:
        run.backend.run(watcher.watched(spec), directory)
    check_parts(run, spec, directory)
    return stats_in(run.files, directory)


def check_parts(run: Run, spec: Spec, directory: str) -> None:
    parts = len(spec.splits) if spec.map_only else len(lay_out(spec.plan, spec.output.ordered)[1])
    found = listed_parts(run.files, f"{directory}/parts")
    if len(found) != parts:
        raise LELBError(f"the job left {len(found)} of {parts} parts")


def stats_in(files: Files, directory: str) -> list[Stats]:
    """What the winning attempts measured."""
    found = visible_files(files, f"{directory}/stats")
    return side_by_side(lambda entry: json.loads(read_file(files, entry.path)), found, is_uri(directory))


@contextlib.contextmanager
def using_store(run: Run, spec: Spec) -> Iterator[None]:
    """Check the user's store before the step, and empty it afterwards."""
    if not spec.shuffle.store:
        yield
        return
    store = open_store(spec.shuffle.store, spec.job_id, run.files if run.on_cluster else None)
    hosts = [spec.address_of(reducer) for reducer in range(spec.reducers)]
    store.check(hosts)
    try:
        yield
    finally:
        try:
            with uninterrupted():
                store.clear(hosts)
        except LELBError as error:
            run.note(spec.step, f"the job's data could not be removed from {error}")
