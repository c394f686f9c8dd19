"""Jobs built at random from parts give the rows that stock mrjob's `-r local` does.

The parts vary its state, its steps, how its script starts it, and its files. Set LELB_SEEDS to try more.
"""

import bz2
import gzip
import json
import os
import random
import subprocess
import sys

import pytest

from tests.support import stock_rows
from tests.user_support import rows_of, script

# Where a mapper keeps its counts. mapper_final emits them, so any that outlive their file count twice.
STATES = {
    "instance": ("self.state", "self.state = collections.Counter()"),
    "class": ("self.STATE", "pass"),
    "module": ("STATE", "pass"),
    "helper": ("helper.STATE", "pass"),
    "standard library": ("collections.STATE", "vars(collections).setdefault('STATE', collections.Counter())"),
}
KEYS = ["word", "len(word)", "(word[:1], len(word) / 2)", "[len(word), None, word[-1:]]"]
PROTOCOLS = ["JSONProtocol", "JSONProtocol", "ReprProtocol", "PickleProtocol"]
WORDS = ["the", "cat", "é", "a\\b", 'say"', "x" * 40, "1", "1.0", *(f"w{n}" for n in range(40))]
SOURCE = """
import helper
from mrjob_lelb import LELBJob
STATE, STOP, FACTOR = collections.Counter(), set(), 1

class J(LELBJob if os.environ.get("ADOPTED") else MRJob):
    STATE = collections.Counter()
    INTERNAL_PROTOCOL = {protocol}
    SORT_VALUES = {sort_values}

    def steps(self):
        first = dict(mapper_init=self.start, mapper=self.read, mapper_final=self.finish, **{combiner})
        return [MRStep(reducer=self.add, **first), *{later}]

    def start(self):
        {set_up}
        # Only a compressed file is sure to start with its first line.
        self.skips = os.environ["map_input_file"].endswith((".gz", ".bz2"))
        self.source = int(os.path.basename(os.environ["map_input_file"])[2])

    def read(self, _, line):
        if self.skips:
            self.skips = False
            return
        for word in set(line.split()) - STOP:
            {state}[word] += 1
            yield {key}, len(line) * FACTOR + self.source

    def finish(self):
        for word, count in {state}.items():
            yield {key}, 1000 * count

    def add(self, key, numbers):
        yield key, sum(numbers) + len(STATE) + len(self.STATE) + len(helper.STATE)

    def combine(self, key, numbers):
        yield key, sum(numbers)

    def keep(self, key, numbers):
        self.STATE[repr(key)] += sum(numbers)

    def let_go(self):
        return ((eval(key), total) for key, total in self.STATE.items())

    def swap(self, key, total):
        yield len(repr(total)), repr(key)

    def listed(self, key, values):
        values = list(map(repr, values))
        yield repr(key), values if self.SORT_VALUES else sorted(values)

class Later(MRJob):
    def steps(self):
        return [MRStep(mapper=self.count, reducer=self.add)]

    def count(self, key, value):
        yield len(repr(key)) * FACTOR, len(repr(value))

    def add(self, key, numbers):
        yield key, sum(numbers)

class Composed(J):
    def steps(self):
        return {composed}

def main(cls):
    global FACTOR
    FACTOR = 3
    {start}

if __name__ == "__main__":
    STOP.update({stop})
    {main}
"""
COMPOSED = ["super().steps()", "J().steps() + Later().steps()", "super().steps() + Later(args=[]).steps()"]
STARTS = ["cls.run()", "cls().execute()", "cls(args=sys.argv[1:]).execute()", "helper.start(cls)"]
MAINS = ["Composed.run()", "main(Composed)", "sys.exit(main(Composed))", "main(globals()['Composed'])"]
COMBINERS = ["{}", "dict(combiner=self.combine)", "dict(combiner=self.keep, combiner_final=self.let_go)"]
LATER_STEPS = [
    "[]",
    "[MRStep(mapper=self.swap)]",
    "[MRStep(mapper=self.swap, reducer=self.listed)]",
    "[MRStep(mapper=self.swap), MRStep(reducer=self.listed)]",
    "[MRStep(reducer=self.keep, reducer_final=self.let_go)]",
]


def some_job(directory, chance):
    state, set_up = STATES[chance.choice(sorted(STATES))]
    script(directory / "helper.py", "STATE = collections.Counter()\nstart = lambda cls: cls.run()")
    source = SOURCE.format(
        state=state,
        set_up=set_up,
        key=chance.choice(KEYS),
        protocol=chance.choice(PROTOCOLS),
        sort_values=chance.choice([True, False]),
        combiner=chance.choice(COMBINERS),
        later=chance.choice(LATER_STEPS),
        composed=chance.choice(COMPOSED),
        start=chance.choice(STARTS),
        main=chance.choice(MAINS),
        stop=chance.sample(WORDS[:8], 2),
    )
    return script(directory / "job.py", source)


def some_files(directory, chance):
    for number in range(chance.randint(1, 5)):
        lines = (
            " ".join(chance.choices(WORDS, k=chance.randrange(6))) for _ in range(chance.choice([2, 300]))
        )
        suffix, pack = chance.choice(
            [("", bytes), ("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress)]
        )
        path = directory / f"in{number}{suffix}"
        path.write_bytes(pack(chance.choice(["\n", "\r\n"]).join(lines).encode()))
        yield path


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("LELB_SEEDS", 2))))
def test_a_job_built_from_parts(tmp_path, seed):
    chance = random.Random(seed)
    job, files = some_job(tmp_path, chance), list(some_files(tmp_path, chance))
    due = stock_rows(job, *files, "-r", "local", "--num-cores", 1, "--files", tmp_path / "helper.py")
    options = {
        "runner": chance.choice(["inline", "inline", "local"]),
        "maps": chance.randint(1, 3),
        "reducers": chance.randint(1, 3),
        "memory": chance.choice([1 << 20, 1 << 28]),
        "algorithm": chance.choice(["hash", "refined"]),
        "combine": chance.choice(["auto", "always", "never"]),
        "kernel": ["auto", "stdlib"][seed % 2],
    }
    rows = rows_of(job, *files, **options)
    assert sorted(row.encode() for row in rows) == due != [], json.dumps(options)
    flags = [f"--{name}={value}" for name, value in options.items()]
    adopted = subprocess.run(
        [sys.executable, job, *files, "-q", *flags],
        env={**os.environ, "ADOPTED": "1"},
        stdout=subprocess.PIPE,
    )
    assert adopted.stdout.decode().splitlines() == rows
