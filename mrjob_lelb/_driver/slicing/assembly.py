"""Putting a divided step back together: its parts and figures as if the planned tasks had done it all."""

from __future__ import annotations

import contextlib
from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.kernel import TOP_KEYS
from mrjob_lelb._engine.parts import lay_out, part_name
from mrjob_lelb._engine.slices import Segment
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import TRANSFER_BYTES, Files, read_slices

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
    """Text can be put end to end, even where it is compressed. So each part gets its slices' rows added."""
    segments = sorted(Segment(*segment) for task in tasks for segment in task.get("segments", ()))
    if not segments:
        return
    writers = range(len(spec.splits)) if spec.map_only else lay_out(spec.plan, spec.output.ordered)[1]
    output = spec.output._replace(header="", every_header="")
    for task, own in groupby(segments, lambda segment: segment.task):
        part = f"{directory}/parts/{part_name(writers.index(task))}{output.suffix}"
        stream = run.files.create(f"{directory}/_longer-part")
        with contextlib.closing(stream):
            stream.writelines(read_slices(run.files, part))
            with contextlib.closing(
                output.open(stream, output.load_rows(), False, spec.budget.total)
            ) as writer:
                for data in _contents(run.files, own):
                    writer.write(data)
        run.files.delete(part)
        run.files.rename(f"{directory}/_longer-part", part)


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


def _contents(files: Files, segments: Iterable[Segment]) -> Iterator[bytes]:
    """Whole lines."""
    streams: dict[str, BinaryIO] = {}
    with contextlib.ExitStack() as opened:
        for _, _, path, start, end in segments:
            if path not in streams:
                streams[path] = opened.enter_context(files.open(path))
            streams[path].seek(start)
            while start < end:
                data = streams[path].read(min(TRANSFER_BYTES, end - start))
                data += b"" if data.endswith(b"\n") else streams[path].readline()
                if not data:
                    raise LELBError(f"{path}: a slice's output is cut short")
                start += len(data)
                yield data
