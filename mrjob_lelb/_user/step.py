"""One step of a user's job: instances of the job, its protocols, and its functions."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence

from mrjob import protocol

from mrjob_lelb._core.reads import watch_reads
from mrjob_lelb._user.phase import Phase, class_of
from mrjob_lelb._user.process.streams import Input, Output, Streams
from mrjob_lelb._user.records import quick_json
from mrjob_lelb._user.records.codec import Codec, Packing, Pair, Read
from mrjob_lelb._user.records.json_codec import JSONCodec
from mrjob_lelb._user.records.natural import NATURAL, naturally
from mrjob_lelb._user.records.protocol_codec import BytesCodec, ProtocolCodec
from mrjob_lelb._user.skipping import guard_combiner

_JSON = (protocol.JSONProtocol, protocol.StandardJSONProtocol)
_KEYED_BY_BYTES = (protocol.BytesProtocol, protocol.TextProtocol)
#: The names from `shuffle_protocol` under which a text key has one spelling.
PLAIN_PROTOCOLS = ("json", *(kind.__name__ for kind in _KEYED_BY_BYTES))


def shuffle_protocol(job: Any, step: int) -> str:
    """The name of the protocol that a step's reducer reads."""
    kind = class_of(job.pick_protocols(step, "reducer")[0])
    return "json" if kind in _JSON else kind.__name__


def quickest_json_codec(native: bool) -> type[JSONCodec]:
    if native:
        with contextlib.suppress(ImportError):  # built without a compiler, or shipped to a worker
            from mrjob_lelb._user.records.native import NativeJSONCodec

            return NativeJSONCodec
    return JSONCodec


def task_args(step: int, phase: str, own: Sequence[str]) -> list[str]:
    """The command line that mrjob gives a task."""
    return [f"--step-num={step}", f"--{phase}", *own]


class JobStep:
    """One step as a task runs it. It is made from the instance that the job's script started."""

    def __init__(
        self,
        job: Any,
        args: Sequence[str],
        number: int,
        streams: Streams,
        json_codec: type[JSONCodec],
        skips_errors: bool = False,
    ) -> None:
        watch_reads()  # for a task that has not started the script itself
        self.job = job.sandbox(streams.stdin, streams.stdout, streams.stderr)
        self.number = number
        self.skips_errors = skips_errors  # under --max-errors
        self.streams = streams
        self.has = set(job.steps()[number].description(number))
        self.natural = job.sort_values() == NATURAL
        self._args, self._json_codec = args, json_codec
        self._protocols = {
            name: job.pick_protocols(number, name) for name in self.has & {"mapper", "reducer"}
        }
        self._attributes = dict(vars(job))

    def started(self, name: str) -> Phase:
        """The phase that the task was started for."""
        return self._phase(self.job, name)

    def another(self, name: str, stdin: Input | None = None) -> Phase:
        """A phase in a new instance, with a standard output of its own."""
        job = type(self.job)(task_args(self.number, name, self._args))
        # What the script gave its instance before starting it.
        for attribute, value in self._attributes.items():
            vars(job).setdefault(attribute, value)
        job = job.sandbox(stdin or Input(), Output(), self.streams.stderr)
        return self._phase(job, name)

    def _phase(self, job: Any, name: str) -> Phase:
        phase = Phase(job, self.number, name, self._json_codec.write_pair)
        if self.skips_errors and name == "combiner":
            guard_combiner(phase)
        return phase

    def codec(self) -> Codec:
        sort_values = bool(self.job.sort_values())
        read = self._protocols["reducer"][0]
        write = self._protocols["mapper"][1] if "mapper" in self.has else _same_line
        if self._is_json():
            is_standard = class_of(write) is protocol.StandardJSONProtocol
            return self._json_codec(sort_values, None if is_standard else getattr(write, "__self__", None))
        if class_of(read) in _KEYED_BY_BYTES:
            return BytesCodec(sort_values, write, read)
        return ProtocolCodec(
            sort_values, write, read, getattr(getattr(read, "__self__", None), "write", write)
        )

    def packing(self) -> Packing:
        """For the values of a key that is reduced in pieces."""
        if self._is_json():
            return Packing(
                lambda *pair: quick_json.dumps(pair).encode(), lambda data: quick_json.loads(data.decode())
            )
        read = self._protocols["reducer"][0]
        write = getattr(getattr(read, "__self__", None), "write", None) or self._protocols["mapper"][1]

        def unpack(data: bytes) -> Pair:
            keys, values = zip(*map(read, data.split(b"\n")))
            return keys[0], list(values)

        return Packing(lambda key, values: b"\n".join(write(key, value) for value in values), unpack)

    def reader(self, job: Any) -> Read:
        """From a line of the step's input to the arguments of its mapper."""
        if "mapper" not in self.has and not self._is_json():
            return lambda line: (None, line)  # as through `cat`
        name = "mapper" if "mapper" in self.has else "reducer"
        read: Read = (self._protocols[name] if job is self.job else job.pick_protocols(self.number, name))[0]
        codec = self._json_codec
        quick = {
            protocol.StandardJSONProtocol: codec.read_pair,
            protocol.StandardJSONValueProtocol: codec.read_value,
        }
        return quick.get(class_of(read), read)

    @staticmethod
    def is_plain_text(read: Read) -> bool:
        """Whether a reader only decodes its line, as mrjob's default does."""
        return class_of(read) is protocol.TextValueProtocol

    def has_own_input_protocol(self) -> bool:
        return type(self.job.input_protocol()) is not protocol.RawValueProtocol

    def in_order(self, codec: Codec, common: bytes, records: list[Any]) -> list[Any]:
        """One key's held records, in the order in which its reducer would see them."""
        if self.natural:
            return naturally(codec, common, records)
        return sorted(records, key=codec.encoded) if codec.sort_values else records

    def _is_json(self) -> bool:
        ends = [self._protocols["reducer"][0]]
        if "mapper" in self.has:
            ends.append(self._protocols["mapper"][1])
        return all(class_of(end) in _JSON for end in ends)


def _same_line(_: None, line: bytes) -> bytes:
    return line
