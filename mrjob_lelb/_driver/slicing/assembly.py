"""Putting a divided step back together: its parts and figures as if the planned tasks had done it all."""

from __future__ import annotations

import contextlib
from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.frames import next_frame
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.kernel import TOP_KEYS
from mrjob_lelb._engine.parts import Part, lay_out, part_name
from mrjob_lelb._engine.slices import Segment
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import TRANSFER_BYTES, Files
from mrjob_lelb._io.writing.rows import Piece

Figures = Mapping[str, Any]

_SLOWEST_KEYS = 64


def check_each_once(tasks: Sequence[tuple[str, tuple[str, int], Figures]]) -> None:
    """What the job's code got, in a task and all its slices, must be what the task was given."""
    processed: Counter[tuple[str, int]] = Counter()
    for phase, _, task in tasks:
        processed.update({(phase, int(number)): count for number, count in task.get("processed", {}).items()})
    for phase, (_, number), task in tasks:
        if "given" in task and task["given"] != processed[phase, number]:
            raise LELBError(
                f"{phase} task {number} had {task['given']:,} records, but the job's code got "
                f"{processed[phase, number]:,} of them; --fixed-tasks avoids dividing its work"
            )


def add_segments(run: Run, spec: Spec, directory: str, tasks: Iterable[Figures]) -> None:
    """Each part gets its slices' rows added, in the order of its task's work."""
    segments = sorted(Segment(*segment) for task in tasks for segment in task.get("segments", ()))
    if not segments:
        return
    writers = range(len(spec.splits)) if spec.map_only else lay_out(spec.plan, spec.output.ordered)[1]
    rows = spec.output.load_rows()
    read = _whole_lines if isinstance(rows.empty, bytes) else _table
    for task, own in groupby(segments, lambda segment: segment.task):
        path = f"{directory}/parts/{part_name(writers.index(task))}{spec.output.suffix}"
        part = Part(run.files, path, spec.output, rows, spec.budget, run.runner.local_scratch)
        with part.continued() as writer:
            for piece in _contents(run.files, own, read):
                writer.write(piece)


def with_slices_figures(reducer: Figures, slices: Sequence[Figures]) -> Figures:
    """A reducer's keys and units, whoever reduced them."""
    number = str(reducer["number"])
    others = [task["of_reducers"][number] for task in slices if number in task.get("of_reducers", ())]
    if not others:
        return reducer

    def top(name: str, measure: str, count: int) -> list[Any]:
        keys = [key for task in (reducer, *others) for key in task[name]]
        return sorted(keys, key=itemgetter(measure), reverse=True)[:count]

    units = {
        unit: [records, *map(sum, zip(times, *(task["units"].get(unit, (0, 0)) for task in others)))]
        for unit, (records, *times) in reducer["units"].items()
    }
    slowest = top("slowest_keys", "seconds", _SLOWEST_KEYS)
    for key in slowest:
        for task in others:
            for clock, seconds in task["times_of_pieces"].get(key["key"], {}).items():
                key[clock] += seconds
    slowest.sort(key=itemgetter("seconds"), reverse=True)
    return {
        **reducer,
        "top_keys": top("top_keys", "records", TOP_KEYS),
        "slowest_keys": slowest,
        "units": units,
    }


def _contents(
    files: Files, segments: Iterable[Segment], read: Callable[[BinaryIO, int], Piece]
) -> Iterator[Piece]:
    streams: dict[str, BinaryIO] = {}
    with contextlib.ExitStack() as opened:
        for _, _, path, start, end in segments:
            if path not in streams:
                streams[path] = opened.enter_context(files.open(path))
            stream = streams[path]
            stream.seek(start)
            while start < end:
                yield read(stream, end - start)
                if stream.tell() == start:
                    raise LELBError(f"{path}: a slice's output is cut short")
                start = stream.tell()


def _whole_lines(stream: BinaryIO, most: int) -> bytes:
    data = stream.read(min(TRANSFER_BYTES, most))
    return data if data.endswith(b"\n") else data + stream.readline()


def _table(stream: BinaryIO, most: int) -> Piece:
    from mrjob_lelb._io.arrow.arrays import unpacked

    return unpacked(next_frame(stream))
