"""One of a step's functions, with its init, its final and its protocols."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator

from mrjob import protocol

from mrjob_lelb._user.process.streams import Output
from mrjob_lelb._user.records import quick_json
from mrjob_lelb._user.records.codec import Pair, Read, Write
from mrjob_lelb._user.tables.result import output_schema


class Phase:
    """A mapper, combiner or reducer, in an instance of the job that nothing else has touched."""

    def __init__(self, job: Any, step: int, name: str, write_json: Write) -> None:
        self.job, self.name, self._step, self._write_json = job, name, step, write_json
        self.output: Output = job.stdout
        functions = job.steps()[step]
        self.call: Callable[..., Iterable[Pair] | None] = functions[name]
        self._init, self._final = functions[f"{name}_init"], functions[f"{name}_final"]
        self.has_final = self._final is not None

    def init(self) -> Iterable[Pair]:
        return (self._init and self._init()) or ()

    def final(self) -> Iterable[Pair]:
        return (self._final and self._final()) or ()

    def writer(self) -> Write:
        if (schema := output_schema(self.job)) is not None and self._is_last():
            from mrjob_lelb._user.tables.schema import row_writer

            return row_writer(schema)
        write: Write = self.job.pick_protocols(self._step, self.name)[1]
        return self._write_json if class_of(write) is protocol.StandardJSONProtocol else write

    def _is_last(self) -> bool:
        steps = self.job.steps()
        last = "reducer" if "reducer" in steps[self._step].description(self._step) else "mapper"
        return (self._step, self.name) == (len(steps) - 1, last)

    def written(self, finished: bool = False) -> Iterator[Pair]:
        """What a mapper or combiner has lately written to `self.stdout`, as if it had yielded it."""
        if finished:
            self.output.finish()
        if self.output.pending:
            read = self.shuffle_reader()
            for line in self.output.take_lines():
                yield read(line)

    def shuffle_reader(self) -> Read:
        read: Read = self.job.pick_protocols(self._step, "reducer")[0]
        return quick_json.read_pair if class_of(read) is protocol.StandardJSONProtocol else read


def class_of(method: Any) -> type:
    """The protocol that a `read` or a `write` belongs to."""
    return type(getattr(method, "__self__", None))
