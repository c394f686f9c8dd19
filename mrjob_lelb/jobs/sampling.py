"""The sampling job: it counts another job's shuffle keys by node, for `mrjob-lelb plan`."""

from __future__ import annotations

import argparse
import os
import random
import shlex
import socket
from collections import Counter
from typing import Any, Iterable, Iterator, Sequence

from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.registry import KINDS, load
from mrjob_lelb._text.wordcount.kind import WordCountKind
from mrjob_lelb.jobs.wordcount import WordCount

# isort: split
from mrjob.step import MRStep

__all__ = ["Sampling"]

_OWN_OPTIONS: dict[str, dict[str, Any]] = {
    "--job": {"default": "wordcount", "help": "A command, such as sort, or a job's file."},
    "--job-args": {"default": "", "help": "That job's own options, as one argument."},
    "--share": {"default": 0.05, "type": float, "help": "Of the lines, under a stock runner."},
}


class Sampling(WordCount):
    """Runs the first mapper of `--job`, by default WordCount, on a share of the lines.

    The driver runs it before each planned step, and `sample` runs it alone. Its kernel reads windows and
    writes a counts file. Record by record, it picks random lines and prints a bare table.
    """

    _KIND = WordCountKind
    _ONLY_SAMPLES = True

    def configure_args(self) -> None:
        super().configure_args()
        for name, how in _OWN_OPTIONS.items():
            self.add_passthru_arg(name, **how)

    def load_args(self, args: Sequence[str]) -> None:
        super().load_args(args)
        own = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for name, how in _OWN_OPTIONS.items():
            own.add_argument(name, **how)
        self._args_of_job = [*own.parse_known_args(args)[1], *shlex.split(self.options.job_args)]

    def files(self) -> list[str]:
        return [*super().files(), *([] if self.options.job in KINDS else [self.options.job])]

    def steps(self) -> list[Any]:
        if self._first_step()["mapper_raw"]:
            return [MRStep(mapper_raw=self._count_file, reducer=self._tabulate)]
        mapper = {"mapper_init": self._start, "mapper": self._count_line, "mapper_final": self._emit}
        return [MRStep(**mapper, reducer=self._tabulate)]

    def _stands_for(self) -> Any:
        if not hasattr(self, "_job"):
            self._job = self._job_class()(self._args_of_job)
        return self._job

    def _job_class(self) -> Any:
        if self.options.job in KINDS:
            return load(load(KINDS[self.options.job]).definition)
        from mrjob_lelb._user.loading.finding import class_in

        return class_in(os.path.basename(self.options.job) if self.is_task() else self.options.job)

    def _first_step(self) -> Any:
        return self._stands_for().steps()[0]

    def _start(self) -> None:
        self._chance = random.Random(self.options.lelb_seed or 0)
        self._seen: Counter[bytes] = Counter()
        self._step = self._first_step()
        self._read, self._write = self._job.pick_protocols(0, "mapper")
        self._count(self._step["mapper_init"] and self._step["mapper_init"]())

    def _count_line(self, _: None, line: bytes) -> None:
        if self._chance.random() < self.options.share:
            self._count(self._step["mapper"](*self._read(line)))

    def _count_file(self, path: str, uri: str) -> Iterator[tuple[None, tuple[str, str, int]]]:
        self._start()
        pairs = self._step["mapper_raw"](path, uri) or ()
        self._count(pair for pair in pairs if self._chance.random() < self.options.share)
        return self._emit()

    def _count(self, pairs: Iterable[tuple[Any, Any]] | None) -> None:
        for key, value in pairs or ():
            if not isinstance(self._job, Definition):
                self._seen[self._write(key, value).partition(b"\t")[0]] += 1
            elif (shuffle_key := self._job._shuffle_key(key, value)) is not None:
                self._seen[shuffle_key] += 1

    def _emit(self) -> Iterator[tuple[None, tuple[str, str, int]]]:
        self._count(self._step["mapper_final"] and self._step["mapper_final"]())
        for key, count in self._seen.items():
            yield None, (socket.gethostname(), key.hex(), round(count / self.options.share))

    def _tabulate(self, _: None, cells: Iterable[tuple[str, str, int]]) -> Iterator[tuple[None, bytes]]:
        yield None, b"node\tkey\tcount"
        for node, spelled, count in cells:
            key = bytes.fromhex(spelled)
            # A word stands as it is. Other keys may hold tabs and line ends.
            shown = key if isinstance(self._stands_for(), WordCount) else escape(key).encode()
            yield None, b"%b\t%b\t%d" % (node.encode(), shown, count)


if __name__ == "__main__":
    Sampling.run()
