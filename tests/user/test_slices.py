"""A slow task hands back its work, and the job cannot tell."""

import gzip
import json
import os
import random
import subprocess
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import lelb, reported, stock_rows, write

SEEDS = range(int(os.environ.get("LELB_SEEDS", "1")))
EAGER = Path(__file__).with_name("eager.py")
PAUSE = "import time\ndef pause(self): self.time.sleep(0.002)\n"

VALUES_IN_ORDER = """
def mapper(self, _, line):
    self.pause()
    self.increment_counter("rows", "mapped")
    for word in line.split():
        yield word, line
def reducer(self, word, lines):
    self.pause()
    yield word, list(lines)
"""
MAP_ONLY = """
def mapper(self, _, line):
    self.pause()
    yield os.path.basename(jobconf_from_env("mapreduce.map.input.file")), line
"""
TWO_STEPS = """
SORT_VALUES = "natural"
def steps(self):
    counting = MRStep(mapper=self.words, combiner=self.add, reducer=self.add)
    return [counting, MRStep(mapper=self.flip, reducer=self.list)]
def words(self, _, line):
    self.pause()
    yield from ((word, 1) for word in line.split())
def add(self, word, counts):
    yield word, sum(counts)
def flip(self, word, count):
    self.pause()
    yield (float(count) if len(word) % 2 else count, word[-2:]), int(word[1:])
def list(self, key, numbers):
    self.pause()
    yield str(key[1]), list(numbers)
"""
PICKLED_AND_SPLIT = """
from mrjob_lelb import splittable
INTERNAL_PROTOCOL = PickleProtocol
SORT_VALUES = True
def mapper(self, _, line):
    for word in line.split():
        yield (word,), line
        yield ("hot",), word + line
@splittable(merge=lambda key, outputs: [(key, sum(count for own in outputs for _, count in own))])
def reducer(self, key, lines):
    self.pause()
    yield key, sum(1 for _ in lines)
"""
ALL_PAIRS = """
from mrjob_lelb import pairwise
SORT_VALUES = "natural"
def mapper(self, _, line):
    if line:
        yield len(line.split()) ** 2 % 5, [len(line), line]
@pairwise
def reducer(self, key, left, right):
    if hash((left[0], right[0])) % 40 == 0:
        self.pause()
    yield key, [left, right]
"""
JOINED = """
from mrjob_lelb import splittable
def mapper(self, _, line):
    yield len(line) % 3, ["small" if len(line) == 4 else "large", line]
@splittable(shared=lambda value: value[0] == "small")
def reducer(self, key, values):
    values = list(values)
    small = [value.pop() for value in values if value[0] == "small"]
    for value in values:
        if value[0] == "large":
            self.pause()
            yield key, [value[1], small]
"""
MERGED = """
from mrjob_lelb import splittable
def steps(self):
    return [MRStep(mapper=self.lengths, reducer=self.mean), MRStep(reducer=self.gather)]
def lengths(self, _, line):
    yield len(line.split()) // 2, len(line) / 7
@splittable(merge=lambda key, outputs: [(None, [key, sum(total for own in outputs for _, total in own)])])
def mean(self, key, lengths):
    yield key, sum(self.pause() or length for length in lengths)
def gather(self, _, sums):
    yield "all", list(sums)
"""
PAIRS_OF_NUMBERS = """
from mrjob_lelb import pairwise
SORT_VALUES = True
def mapper(self, _, line):
    key, number = line.split()
    yield key, number.zfill(4)
@pairwise
def reducer(self, key, left, right):
    if int(right) - int(left) < 3:
        self.pause()
    yield key, [int(left), int(right)]
"""
FIRST_KEYS = "REDUCER_ROWS = 'per_key'" + VALUES_IN_ORDER
SHAPES = {
    "values in order": (VALUES_IN_ORDER, []),
    "spilled": (VALUES_IN_ORDER, ["--reducers", 2, "--memory", "256K"]),
    "map only": (MAP_ONLY, ["--maps", 2]),
    "two steps": (TWO_STEPS, []),
    "pickled and split": (PICKLED_AND_SPLIT, ["--reducers", 3, "--algorithm", "refined", "--seed", 1]),
    "all pairs": (ALL_PAIRS, []),
    "all pairs, planned": (
        ALL_PAIRS,
        ["--reducers", 3, "--algorithm", "refined", "--seed", 1, "--memory", "256K"],
    ),
    "joined": (JOINED, []),
    "merged": (MERGED, []),
    "limit": (FIRST_KEYS, ["--limit", 120, "--offset", 7]),
}


def some_files(directory, seed):
    chance = random.Random(seed)

    def line():
        return " ".join(f"w{int(chance.paretovariate(0.3)) % 700}" for _ in range(chance.randrange(6))) + "\n"

    sizes = [chance.randint(150, 200), 0, 1, chance.randint(2, 30), chance.randint(60, 100)]
    return [write(directory / f"in{n}", "".join(line() for _ in range(rows))) for n, rows in enumerate(sizes)]


def eagerly(tmp_path, *args, seed=0, mode="at-once", code=0, command="run"):
    store = ["--shuffle", f"file://{tmp_path}/store"] if mode == "in-rounds" else []
    options = ["--workers", 4, "--report", tmp_path / "report.json", *store]
    line = [sys.executable, EAGER, seed, mode, command, *args, *options]
    done = subprocess.run(list(map(str, line)), capture_output=True)
    assert done.returncode == code, done.stderr.decode()
    done.report = json.loads((tmp_path / "report.json").read_text())
    done.slices = [task for step in done.report["steps"] for task in step["slices"]]
    return done


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("shape", "mode"),
    [(shape, "at-once") for shape in SHAPES]
    + [("values in order", "in-rounds"), ("map only", "in-rounds"), ("merged", "in-rounds")],
)
def test_tasks_that_hand_back_at_random_give_the_same_bytes(tmp_path, job, shape, mode, seed):
    body, options = SHAPES[shape]
    args = job(PAUSE + body), *some_files(tmp_path, seed), *options
    expected, whole = reported(tmp_path, "run", *args, "--workers", 4, "--fixed-tasks")
    divided = eagerly(tmp_path, *args, seed=seed, mode=mode)
    assert expected
    assert divided.stdout == expected
    assert divided.slices
    assert not any(step["slices"] for step in whole["steps"])
    assert divided.report["counters"] == whole["counters"]
    for name in ("input_records", "map_output_records"):
        assert [step[name] for step in divided.report["steps"]] == [step[name] for step in whole["steps"]]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_pair_is_seen_once_whatever_the_tasks_and_the_timing(tmp_path, job, seed):
    chance = random.Random(seed)
    keys = [key for key, count in enumerate([1, 2, 3, 9, chance.randint(33, 90)]) for _ in range(count)]
    chance.shuffle(keys)
    rows = write(tmp_path / "rows", "".join(f"{key} {number}\n" for number, key in enumerate(keys)))
    script = job(PAUSE + PAIRS_OF_NUMBERS)
    tasks = ["--maps", chance.randint(2, 4), "--reducers", chance.randint(2, 5), "--algorithm", "refined"]
    printed = eagerly(tmp_path, script, rows, *tasks, seed=seed).stdout
    assert printed == lelb("run", script, rows, "--fixed-tasks").stdout
    assert sorted(printed.splitlines()) == stock_rows(script, rows)
    seen = Counter(tuple(json.loads(row.split(b"\t")[1])) for row in printed.splitlines())
    due = {(left, right) for left, right in combinations(range(len(keys)), 2) if keys[left] == keys[right]}
    assert seen == dict.fromkeys(due, 1)
    assert lelb("run", script, rows, "--limit", 60).stdout.splitlines() == printed.splitlines()[:60]


@pytest.mark.slow
def test_rows_of_parquet_are_handed_back_as_batches(tmp_path, job):
    pq.write_table(pa.table({"n": range(300), "text": ["a", None, ""] * 100}), tmp_path / "in.parquet")
    script = job(PAUSE + "def mapper(self, _, row):\n    self.pause()\n    yield row['n'], row['text']\n")
    divided = eagerly(tmp_path, script, tmp_path / "in.parquet")
    assert divided.slices
    assert divided.stdout == b"".join(b"%d\t%b\n" % (n, [b'"a"', b"null", b'""'][n % 3]) for n in range(300))


def test_a_short_list_is_shared_with_no_flag_and_each_row_is_mapped_once(tmp_path, job):
    script = job(
        f"""
        import time
        def mapper(self, _, line):
            with open({str(tmp_path / "seen")!r}, "a") as seen:
                print(line, file=seen)
            self.time.sleep(0.2)
            yield int(line) % 3, 1
        def combiner(self, key, counts):
            yield key, sum(counts)
        reducer = combiner
        """
    )
    rows = write(tmp_path / "rows", "".join(f"{number}\n" for number in range(30)))
    printed, report = reported(tmp_path, "run", script, rows, "--workers", 6)
    assert printed == b"0\t10\n1\t10\n2\t10\n"
    assert sorted((tmp_path / "seen").read_text().split()) == sorted(rows.read_text().split())
    assert report["rounds"] > 1
    handed_back = report["maps"][0]["handed_back"]
    assert sum(task["done"] for task in report["slices"]) == handed_back > 0


@pytest.mark.slow
def test_the_number_of_parts_is_the_users_and_compressed_parts_are_whole(tmp_path, job):
    script, files = job(PAUSE + VALUES_IN_ORDER), some_files(tmp_path, 0)
    options = "--reducers", 2, "-o", tmp_path / "out", "--output-compression", "gzip"
    assert "reduce" in {task["phase"] for task in eagerly(tmp_path, script, *files, *options).slices}
    parts = sorted((tmp_path / "out").glob("part-*"))
    rows = [row for part in parts for row in gzip.decompress(part.read_bytes()).splitlines()]
    assert len(parts) == 2
    assert sorted(rows) == sorted(lelb("run", script, *files, "--fixed-tasks").stdout.splitlines())


def test_one_map_and_one_reducer_that_were_asked_for_stay_whole(tmp_path, job):
    args = job(PAUSE + VALUES_IN_ORDER), *some_files(tmp_path, 0), "--maps", 1, "--reducers", 1
    assert not eagerly(tmp_path, *args).slices


NUMBERING = "def mapper(self, _, line):\n    self.pause()\n    {}\n    yield line, {}\n"
WHOLE = {
    "self.count": "def mapper_init(self): self.count = 0\n"
    + NUMBERING.format("self.count += 1", "self.count"),
    "Job.seen": "seen = []\n" + NUMBERING.format("self.seen.append(line)", "len(self.seen)"),
    "Job.ids": "import itertools\nids = itertools.count()\n" + NUMBERING.format("", "next(self.ids)"),
    "the seeded random": "import random\nrandom.seed(1)\n" + NUMBERING.format("", "self.random.random()"),
    "mapper_final": "def mapper_final(self): yield 'end', 1\n" + NUMBERING.format("", 1),
    "mapper_init yields": "def mapper_init(self): yield 'start', 1\n" + NUMBERING.format("", 1),
    "self.stdin": NUMBERING.format("", "self.stdin.readline().decode()"),
}


@pytest.fixture
def numbers(tmp_path):
    return write(tmp_path / "numbers", "".join(f"{number}\n" for number in range(150)))


@pytest.mark.slow
@pytest.mark.parametrize("reason", WHOLE)
def test_a_job_that_could_tell_is_left_whole_and_told_why(tmp_path, job, numbers, reason):
    script = job(PAUSE + WHOLE[reason])
    done = eagerly(tmp_path, script, numbers)
    assert not done.slices
    assert reason in done.stderr.decode()
    assert b"DIVISIBLE = True" in done.stderr
    if "stdin" not in reason:  # stock mrjob's own loop has read ahead
        assert sorted(done.stdout.splitlines()) == stock_rows(script, "--num-cores=1", gzipped(numbers))


def gzipped(file):
    return write(file.with_suffix(".gz"), gzip.compress(file.read_bytes()))


def test_a_compressed_file_is_left_whole_but_later_files_are_shared(tmp_path, job, numbers):
    args = job(PAUSE + MAP_ONLY), gzipped(numbers), write(tmp_path / "later", "1\n2\n")
    done = eagerly(tmp_path, *args)
    assert b"numbers.gz is compressed" in done.stderr
    assert sum(task["done"] for task in done.slices) == 2
    assert done.stdout == lelb("run", *args, "--fixed-tasks").stdout


def test_a_job_that_declares_itself_divisible_has_a_final_and_a_number_for_each_instance(
    tmp_path, job, numbers
):
    body = """
DIVISIBLE = True
def mapper(self, _, line):
    yield line, 1
def reducer_init(self):
    self.keys = 0
def reducer(self, key, ones):
    self.pause()
    self.keys += 1
    yield key, 1
def reducer_final(self):
    yield "instance " + jobconf_from_env("mapreduce.task.partition"), self.keys
"""
    done = eagerly(tmp_path, job(PAUSE + body), numbers)
    pairs = [list(map(json.loads, row.split(b"\t"))) for row in done.stdout.splitlines()]
    assert [key for key, _ in pairs[:150]] == sorted(numbers.read_text().split(), key=lambda key: key + '"')
    assert len(dict(pairs[150:])) == len(done.slices) + 1 > 1
    assert sum(dict(pairs[150:]).values()) == 150


@pytest.mark.slow
@pytest.mark.parametrize("use", ["self.unit", "self.unit.upper() if int(line) > 120 else None"])
def test_state_that_shows_only_after_dividing_has_the_work_done_again_in_order(tmp_path, job, numbers, use):
    script = job(PAUSE + "unit = None\n" + NUMBERING.format("if line == '120': self.unit = 'kg'", use))
    done = eagerly(tmp_path, script, numbers)
    assert sorted(done.stdout.splitlines()) == stock_rows(script, "--num-cores=1", gzipped(numbers))
    assert b"step 1 runs again" in done.stderr


@pytest.mark.slow
def test_an_error_in_a_slice_names_its_line(tmp_path, job, numbers):
    script = job(PAUSE + "DIVISIBLE = True\n" + NUMBERING.format("assert line != '140'", 1))
    assert f"{numbers}:141: the mapper failed".encode() in eagerly(tmp_path, script, numbers, code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--fixed-tasks"], ["--fixed-tasks", "--maps", 2, "-r", "local"], []])
def test_every_instance_of_a_mapper_has_a_number_and_an_id_of_its_own(tmp_path, job, options):
    body = """
DIVISIBLE = True
def mapper_init(self):
    for name in "partition", "id", "attempt.id":
        yield name, jobconf_from_env("mapreduce.task." + name)
def mapper(self, _, line):
    self.pause()
"""
    rows = eagerly(tmp_path, job(PAUSE + body), *some_files(tmp_path, 0), *options).stdout.splitlines()
    assert len(rows) >= 15
    assert Counter(rows).most_common(1)[0][1] == 1


@pytest.mark.slow
def test_a_slow_mapper_is_not_sampled_for_long_unless_the_sample_must_be_repeatable(tmp_path, job):
    script = job(
        """
        import time
        def mapper(self, _, line):
            if line.startswith("0 "):
                self.time.sleep(2.5)
            yield line[-1], 1
        def reducer(self, key, ones):
            yield key, sum(ones)
        """
    )
    rows = write(tmp_path / "rows", "".join(f"{number} {'.' * 90}{number % 2}\n" for number in range(3000)))
    printed, report = reported(tmp_path, "run", script, rows, "--workers", 2)
    assert printed == b'"0"\t1500\n"1"\t1500\n'
    assert report["algorithm"] == "hash"
    assert "too slow" in " ".join(report["notes"])
    assert reported(tmp_path, "run", script, rows, "--dry-run", "--seed", 0)[1]["seconds"]["sample"] > 2.5


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["at-once", pytest.param("in-rounds", marks=pytest.mark.tools)])
def test_groups_of_apply_are_handed_back_whole(tmp_path, mode):
    chance = random.Random(mode)
    keys = chance.choices(range(150), [1 + 60 * (key % 10 == 0) for key in range(150)], k=9000)
    pq.write_table(pa.table({"k": keys, "n": range(len(keys))}), tmp_path / "in.parquet")
    script = "import time\ndef f(rows):\n    time.sleep(0.004)\n    return rows\n"
    function = f"{write(tmp_path / 'f.py', script)}:f"
    # With so little memory, a large group comes in many portions.
    args = [tmp_path / "in.parquet", "-k", "k", "--reducers", 2, "--memory", "2M"]
    divided = eagerly(tmp_path, function, *args, mode=mode, command="apply")
    assert divided.slices
    rows = sorted((str(key), n) for n, key in enumerate(keys))
    assert divided.stdout.decode().splitlines() == ["k,n", *(f"{key},{n}" for key, n in rows)]
