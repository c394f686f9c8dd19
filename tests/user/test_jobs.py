import json
import subprocess
import sys
from pathlib import Path

import mrjob
import pytest

from tests.support import (
    FLIGHTS,
    JOBS,
    WORDNET,
    joined,
    lelb,
    parts,
    refusal,
    reported,
    skew,
    stock_rows,
    write,
)

OF_MRJOB = Path(mrjob.__file__).parent / "examples"
RUNNERS = pytest.mark.parametrize("runner", ["inline", "local"])


def rows(*args, **how):
    return sorted(lelb("run", *args, **how).stdout.splitlines())


@pytest.fixture
def text(tmp_path):
    return write(tmp_path / "text", WORDNET.read_bytes()[:40_000])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "word_freq_count",
        "most_used_word",
        "next_word_stats",
        "wc",
        "count_lines_by_file",
        "count_lines_right",
    ],
)
def test_mrjobs_examples_give_stock_mrjobs_rows(name, text):
    example = OF_MRJOB / f"mr_{name}.py"
    assert rows(example, text, "--maps", 3, "--reducers", 3, "--algorithm", "refined") == stock_rows(
        example, text
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "args", "why"),
    [
        ("grep", ("-e", "ing"), "it runs a command"),
        ("words_containing_u_freq_count", (), "it runs a command"),
    ],
)
def test_a_step_that_cannot_be_planned_runs_as_stock(name, args, why, text):
    example = OF_MRJOB / f"mr_{name}.py"
    done = lelb("run", example, text, "-r", "local", "--", *args)
    assert sorted(done.stdout.splitlines()) == stock_rows(example, text, "-r", "local", *args) != []
    assert f"step 1 runs as stock mrjob runs it: {why}" in done.stderr.decode()
    assert "try -r local" in refusal("run", example, text, "--", *args, code=2)


@pytest.mark.slow
@RUNNERS
def test_stock_and_planned_steps_mix(job, text, runner):
    mixed = job(
        """
        def steps(self):
            last = MRStep(mapper=self.swap, combiner=self.keep)
            return [MRStep(mapper_raw=self.read), MRStep(reducer=self.add), last]
        def read(self, path, uri):
            return ((len(line), 1) for line in open(path))
        def add(self, length, ones):
            yield length, sum(ones)
        def swap(self, length, count):
            yield count, length
        def keep(self, count, lengths):
            return ((count, length) for length in lengths)
        """
    )
    assert rows(mixed, text, "-r", runner) == stock_rows(mixed, text)


@pytest.mark.slow
@RUNNERS
def test_files_siblings_options_counters_and_a_steps_own_jobconf(tmp_path, runner):
    args = (JOBS / "frequencies.py", WORDNET, "--shortest", 3)
    found, report = reported(tmp_path, "run", *args, "-r", runner, "--reducers", 3)
    assert sorted(found.splitlines()) == stock_rows(*args)
    assert report["counters"] == [{"input": {"lines": 9000}}, {"output": {"counts": len(found.splitlines())}}]
    assert [len(step["reducers"]) for step in report["steps"]] == [3, 2]


def test_the_flag_beats_the_jobs_jobconf(tmp_path, text):
    run = ("run", JOBS / "pausing.py", text, "--jobconf", "mapred.reduce.tasks=3")
    assert [len(reported(tmp_path, *run, *flag)[1]["reducers"]) for flag in ((), ("--reducers", 2))] == [3, 2]


def test_dirs_setup_cmdenv_and_mrjob_conf(tmp_path, job):
    (tmp_path / "shelf").mkdir()
    write(tmp_path / "shelf" / "book", "shelved")
    conf = write(
        tmp_path / "conf",
        json.dumps({"runners": {"local": {"setup": ["export A=set"], "cmdenv": {"B": "given"}}}}),
    )
    reading = job(
        """
        DIRS = ["shelf"]
        def mapper(self, _, line):
            yield open("shelf/book").read(), os.environ["A"] + " " + os.environ["B"]
        """
    )
    assert rows(reading, "-r", "local", "-c", conf, stdin=b"x") == [b'"shelved"\t"set given"']


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["JSONProtocol", "ReprProtocol", "PickleProtocol"])
@pytest.mark.parametrize("sort_values", [False, True])
def test_values_are_what_the_protocol_makes_of_them(job, text, protocol, sort_values):
    reusing = job(
        f"""
        INTERNAL_PROTOCOL = {protocol}
        SORT_VALUES = {sort_values}
        def mapper_init(self):
            self.reused = []
        def mapper(self, _, line):
            for word in line.split():
                self.reused[:] = [(word,)]
                yield len(word), self.reused
                yield (len(word), None), word + '\\t"]\\r['
                yield word[0], len(line) / 2
        def reducer(self, key, values):
            yield repr(key), repr(list(values))
        """
    )
    assert rows(reusing, text, "--maps", 3, "--reducers", 2, "--memory", "256K") == stock_rows(reusing, text)


def test_equal_keys_are_one_group_and_keys_come_in_order(job):
    watching = job(
        """
        def mapper(self, _, line):
            yield eval(line), 1
        def reducer_init(self):
            self.seen = []
        def reducer(self, key, ones):
            self.seen.append([key, sum(ones)])
        def reducer_final(self):
            yield None, self.seen
        """
    )
    keys = ["{'b': 1, 'a': 2}", "2.0", "'é/'", "(1, 2)", "20", "{'a': 2, 'b': 1}", "[1, 2.0]", "2"]
    (row,) = rows(watching, "--maps", 4, "--reducers", 1, stdin="\n".join(keys).encode())
    assert row == rb'null	[["\u00e9/", 1], [2.0, 2], [20, 1], [[1, 2], 2], [{"b": 1, "a": 2}, 2]]'


def test_a_mapper_sees_one_file(tmp_path, job):
    counting = job(
        """
        lines = 0
        def mapper(self, _, line):
            self.lines += 1
        def mapper_final(self):
            yield jobconf_from_env("map.input.file"), self.lines
        """
    )
    files = [write(tmp_path / str(count), b"x\n" * count) for count in (2, 0, 3)]
    assert rows(counting, *files, "--maps", 1) == sorted(
        f'"file://{file}"\t{file.name}'.encode() for file in files
    )


def test_flights_by_destination_are_balanced(tmp_path, job):
    by_destination = job(
        """
        def mapper(self, _, line):
            yield line.split(",")[13], line
        def reducer(self, key, lines):
            yield key, len(list(lines))
        """
    )
    report = reported(tmp_path, "run", by_destination, FLIGHTS, "--reducers", 8)[1]
    assert skew(report) <= 1.10
    assert max((key["records"], key["key"]) for r in report["reducers"] for key in r["top_keys"])[1] in (
        '"ATL"',
        '"ORD"',
        '"LAX"',
    )


@pytest.mark.slow
@RUNNERS
def test_a_stray_print_never_gets_into_the_results(job, runner):
    chatty = job(
        """
        print("loading")
        def mapper(self, _, line):
            print("mapping")
            os.system("echo from a child")
            yield line, 1
        def reducer(self, key, ones):
            print("reducing")
            yield key, sum(ones)
        """
    )
    assert lelb("run", chatty, "-r", runner, stdin=b"a\na\n").stdout == b'"a"\t2\n'


@pytest.mark.slow
@RUNNERS
@pytest.mark.parametrize("line", [1, 4000, 9000])
def test_an_error_shows_the_users_traceback_with_the_input_line(tmp_path, job, runner, line):
    failing = job(
        """
        def mapper(self, _, line):
            yield None, 1 / len(line)
        """
    )
    file = write(tmp_path / "in", joined(b"" if n == line else b"x" * 40 for n in range(1, 9001)))
    said = lelb("run", failing, file, "-r", runner, code=1).stderr.decode()
    assert said.startswith(f"mrjob-lelb: {file}:{line}: the mapper failed:\nTraceback")
    assert said.count("File ") == said.count(f'File "{failing}"') == 1
    assert said.endswith("ZeroDivisionError: division by zero\n")


def test_a_reducers_error_names_the_key(job):
    failing = job("def reducer(self, key, values):\n    raise KeyError(next(values))")
    assert b"the reducer failed on key null:" in lelb("run", failing, stdin=b"x", code=1).stderr


def test_a_file_that_is_no_job(tmp_path):
    assert "defines no MRJob" in refusal("run", write(tmp_path / "empty.py", ""), WORDNET)
    assert b"SyntaxError" in lelb("run", write(tmp_path / "broken.py", "def"), WORDNET, code=1).stderr


OWN_LIMIT = """
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--limit", type=int, default=99)
    def mapper(self, _, line):
        self.increment_counter("input", "lines")
        yield line[:self.options.limit], 1
    def reducer(self, key, ones):
        yield key, sum(ones)
"""


@pytest.mark.slow
@RUNNERS
def test_lelbjob_as_a_script_keeps_its_own_options(tmp_path, job, runner):
    flags = [
        "--limit",
        "1",
        "--lelb-limit",
        "2",
        "--reducers",
        "3",
        "--report",
        tmp_path / "report",
        "-r",
        runner,
    ]
    done = subprocess.run(
        [sys.executable, job(OWN_LIMIT, "LELBJob"), *flags], input=b"cd\nab\nb\nax\n", capture_output=True
    )
    assert done.stdout == b'"a"\t2\n"b"\t1\n'
    assert len(json.loads((tmp_path / "report").read_text())["reducers"]) == 3


def test_lelbjob_through_make_runner(tmp_path):
    from tests.jobs.grouping import Groups

    job = Groups(
        [str(write(tmp_path / "in", "b\t1\na\t2\nb\t3\n")), "--reducers", "2", "--algorithm", "lelb"]
    )
    with job.make_runner() as runner:
        runner.run()
        assert list(job.parse_output(runner.cat_output())) == [("a", "2\n"), ("b", "1 3\n")]
        assert runner.counters() == [{}]
        output = Path(runner.get_output_dir())
        assert len(list(output.glob("part-*"))) == 2
    assert not output.exists()


@pytest.mark.slow
def test_a_mapper_that_cannot_skip_lines_survives_sampling(tmp_path, job):
    counting = job(
        """
        last = None
        def mapper(self, _, line):
            assert self.last in (None, int(line) - 1)
            self.last = int(line)
            yield int(line) % 2, 1
        def reducer(self, key, ones):
            yield key, sum(ones)
        """
    )
    file = write(tmp_path / "in", joined(b"%d" % n for n in range(60_000)))
    done = lelb("run", counting, file, "--sample-bytes", "20K")
    assert done.stdout == b"0\t30000\n1\t30000\n"
    assert b"only the start of each split was sampled" in done.stderr


def test_step_output_dir_keeps_earlier_steps(tmp_path, text):
    lelb("run", JOBS / "frequencies.py", text, "--step-output-dir", tmp_path / "steps")
    assert b'\t"and"\n' in parts(tmp_path / "steps" / "0000")


def test_a_subclass_of_our_job_runs_its_own_code(tmp_path):
    source = """
from mrjob_lelb.jobs.wordcount import WordCount
class Letters(WordCount):
    def mapper(self, _, line):
        return ((letter, 1) for letter in line.decode())
"""
    assert rows(write(tmp_path / "letters.py", source), stdin=b"aba") == [b"a\t2", b"b\t1"]
