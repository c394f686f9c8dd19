"""What a user's code is given, in which order, and what becomes of all that it writes."""

import itertools
import json
import subprocess
import sys

import pytest

from tests.support import LELB, lelb, refusal
from tests.user_support import RUNNERS, error_of, ran, rows_of, script, text_file


@RUNNERS
def test_the_jobs_own_streams(tmp_path, job, runner):
    streaming = job(
        """
        def mapper_init(self):
            self.header = next(self.stdin).decode().strip()
        def mapper(self, _, line):
            self.stdout.write(b'"%b"\\t1\\n' % line.encode())
            yield self.header, 1
        def reducer_init(self):
            self.text = __import__("io").TextIOWrapper(self.stdout)
        def reducer(self, key, ones):
            print("a stray line")
            sys.stdout.buffer.write(b"%b=%d\\n" % (key.encode(), sum(ones)))
        def reducer_final(self):
            self.text.write("the end")
        """
    )
    file = text_file(tmp_path / "in", ["name", "b", "a", "b"])
    assert rows_of(streaming, file, runner=runner) == ["a=1", "b=2", "name=3", "the end"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"runner": "local"}, {"reducers": 3, "algorithm": "hash"}, {"reducers": 3, "algorithm": "refined"}],
)
def test_keys_come_in_the_order_of_their_own_bytes(tmp_path, job, options):
    keys = [("a", n / 2) for n in range(2, 24)] + [("b", n) for n in range(12)] + [{"z": 1, "a": 2}, {"b": 1}]
    by_key = job(
        """
        REDUCER_ROWS = "per_key"
        def mapper(self, _, line):
            yield eval(line), 1
        def reducer(self, key, ones):
            yield -sum(ones), key
        """
    )
    file = text_file(tmp_path / "in", [*keys, ("a", 3), ("b", 2.0)])
    twice = (["a", 3.0], ["b", 2])
    due = [f"{-1 - (json.loads(key) in twice)}\t{key}" for key in sorted(map(json.dumps, keys))]
    assert rows_of(by_key, file, maps=2, **options) == due
    if "algorithm" in options:
        assert rows_of(by_key, file, maps=2, limit=4, offset=1, **options) == due[1:5]


def test_a_limit_that_ends_on_a_whole_float_keeps_that_key(tmp_path, job):
    halves = job(
        """
        REDUCER_ROWS = "per_key"
        def mapper(self, _, line):
            yield int(line) / 2, 1
        def reducer(self, key, ones):
            yield key, sum(ones)
        """
    )
    assert rows_of(halves, text_file(tmp_path / "in", range(2, 9)), limit=3) == ["1.0\t1", "1.5\t1", "2.0\t1"]


@pytest.mark.slow
@RUNNERS
def test_a_step_with_no_records_runs_one_reducer(tmp_path, job, runner):
    counting = job(
        """
        count = 0
        def mapper(self, _, line):
            pass
        def reducer_final(self):
            yield "count", self.count
        """
    )
    file = text_file(tmp_path / "in", range(60_000))
    assert rows_of(counting, file, reducers=3, runner=runner) == ['"count"\t0']


COMMAS = """
class Commas:
    def write(self, key, value):
        return f"{key},{value}".encode()
    def read(self, line):
        return tuple(line.decode().split(","))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "key", "groups"),
    [
        ("ReprProtocol", "(n % 50, float(n % 50))[n % 3 == 0]", 50),
        ("PickleProtocol", "(word, word if n % 3 else ''.join(word))", 50),
        ("Commas", "word", 50),
        ("JSONValueProtocol", "word", 1),
    ],
)
def test_groups_depend_on_neither_memory_nor_plan(tmp_path, protocol, key, groups):
    source = f"""
class J(MRJob):
    INTERNAL_PROTOCOL = {protocol}
    def mapper(self, _, line):
        n = int(line)
        word = f"w{{n % 50}}"
        yield {key}, n
    def reducer(self, key, values):
        yield None, len(list(values))
"""
    job, file = script(tmp_path / "job.py", COMMAS + source), text_file(tmp_path / "in", range(3000))
    found = rows_of(job, file, memory=1 << 16, reducers=3, maps=2, algorithm="refined")
    assert found == [f"null\t{3000 // groups}"] * groups


PEAK = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pair", "sort_values"),
    [("'k', line + 'x' * 21_000", False), ("line + '\\x01😀' * 1200, 1", True)],
)
def test_the_budget_holds_for_large_keys_and_values(tmp_path, job, pair, sort_values):
    large = job(
        f"""
        SORT_VALUES = {sort_values}
        def mapper(self, _, line):
            yield {pair}
        def reducer(self, key, values):
            self.increment_counter("values", "seen", sum(1 for _ in values))
        """
    )

    def peak_megabytes(lines):
        file = text_file(tmp_path / "in", range(lines))
        command = [LELB, "run", large, file, "--memory", "16M", "--workers", "1"]
        done = subprocess.run([sys.executable, "-S", "-c", PEAK, *command], capture_output=True, text=True)
        assert f"seen={lines}" in done.stderr
        return int(done.stdout) / 1024

    assert peak_megabytes(3000) < peak_megabytes(1) + 16  # the records take 63 MB


OWN_LIMIT = """
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg({flag}, default="unset")
    def mapper(self, _, line):
        yield line, self.options.limit
"""


def test_an_option_that_has_one_of_our_names_is_the_jobs(job):
    limited = job(OWN_LIMIT.format(flag="'--limit'"))
    assert lelb("run", limited, "--limit", "few", stdin=b"a\nb\n").stdout == b'"a"\t"few"\n"b"\t"few"\n'
    assert lelb("run", limited, "--limit", 1, "--", "--limit", 3, stdin=b"a\nb\n").stdout == b'"a"\t"3"\n'
    hidden = job(OWN_LIMIT.format(flag="'--' + 'limit'"))
    assert "--lelb-limit" in refusal("run", hidden, "--limit", 7, code=2)


@pytest.mark.parametrize(
    "args", [["-D", "textinputformat.record.delimiter=;"], ["-D", "mapred.textoutputformat.separator=,"]]
)
def test_a_setting_that_changes_hadoops_records_makes_the_step_stock(tmp_path, job, args):
    passing = job("def mapper(self, _, line):\n    yield line, 1")
    result = ran(passing, text_file(tmp_path / "in", "a"), args=args, dry_run=True)[1]
    assert f"runs as stock mrjob runs it: it sets {args[1].partition('=')[0]}" in result.summary


def sorting(job, mode, value="eval(line)"):
    return job(
        f"""
        SORT_VALUES = {mode!r}
        def mapper(self, _, line):
            yield "k", {value}
        def reducer(self, key, values):
            return ((key, value) for value in values)
        """
    )


@pytest.mark.parametrize(
    "values",
    [
        [(n * 7919 % 3001 - 1500) / (1 + n % 2) for n in range(3001)] + [10**30, -(10**30)],
        [list(pair) for pair in itertools.product(["é", "a b", "a", "Z", 'a"', ""], [10, 9, -1.5])],
    ],
)
def test_natural_order_is_pythons_in_groups_of_any_size(tmp_path, job, values):
    rows = rows_of(
        sorting(job, "natural"), text_file(tmp_path / "in", map(ascii, values)), maps=2, memory=1 << 17
    )
    assert [json.loads(row.split("\t")[1]) for row in rows] == sorted(values)


@pytest.mark.parametrize("values", [[1, "'a'"], [1, "float('nan')", 2]])
def test_values_that_cannot_be_ordered_fail_by_their_key(tmp_path, job, values):
    said = error_of(sorting(job, "natural"), text_file(tmp_path / "in", values))
    assert 'the values of key "k" cannot be ordered' in said


def test_natural_order_is_refused_where_a_step_runs_as_stock(tmp_path, job):
    args = ["-D", "stream.num.map.output.key.fields=2"]
    assert "must run as stock" in error_of(
        sorting(job, "natural"), text_file(tmp_path / "in", [1]), args=args
    )


@pytest.mark.parametrize(
    ("value", "warns"), [("[int(line), 'url']", True), ("['%03d' % int(line), 5]", False)]
)
def test_numbers_that_are_sorted_as_text_get_a_warning(tmp_path, job, value, warns):
    summary = ran(sorting(job, True, value), text_file(tmp_path / "in", [9, 10]))[1].summary
    assert ('the number 10 came before 9; for numeric order, use SORT_VALUES = "natural"' in summary) == warns


def test_a_mapper_that_emits_many_keys_does_not_fool_the_sample(tmp_path, job):
    fanning = job(
        """
        def mapper(self, _, line):
            return ((f"{line}-{n}", 1) for n in range(100))
        def reducer(self, key, ones):
            pass
        """
    )
    file = text_file(tmp_path / "in", (f"{n:05d}" for n in range(600)))
    report = ran(fanning, file, reducers=4, memory=1 << 21, algorithm="refined")[1].report
    assert max(reducer["records"] for reducer in report["reducers"]) <= 1.1 * 60_000 / 4


def test_reducers_name_their_slowest_keys(tmp_path, job):
    costly = job(
        """
        def mapper(self, _, line):
            yield line, 1
        def reducer(self, key, ones):
            import time
            until = time.process_time() + {"77": 0.1, "500": 0.05}.get(key, 0)
            time.sleep(0.2 if key == "3" else 0)
            while time.process_time() < until:
                pass
        """
    )
    (reducer,) = ran(costly, text_file(tmp_path / "in", range(1000)))[1].report["reducers"]
    slowest = {slow["key"]: slow for slow in reducer["slowest_keys"]}
    assert 0.045 < slowest['"500"']["cpu_seconds"] < 0.095 < slowest['"77"']["cpu_seconds"]
    assert slowest['"3"']["cpu_seconds"] < 0.045 and slowest['"3"']["seconds"] >= 0.2
