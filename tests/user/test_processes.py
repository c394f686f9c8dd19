"""Each task starts a user's script as a cluster would, and says how it ended."""

import gzip
import io
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

import mrjob_lelb
from mrjob_lelb import LELBJob
from tests.support import LELB, lelb, wait_until
from tests.user_support import RUNNERS, error_of, ran, rows_of, script, text_file

# isort: split
from mrjob.step import StepFailedException

WITHOUT_STOP_WORDS = """
STOP = set()
class J({base}):
    def mapper(self, _, line):
        if line not in STOP:
            yield line, 1
"""
IDS = """
CHANCE = random.Random()
class J({base}):
    def mapper(self, _, line):
        yield CHANCE.getrandbits(64), 1
"""
LELB_JOB = "__import__('mrjob_lelb').LELBJob"


@pytest.fixture
def words(tmp_path):
    return text_file(tmp_path / "words", ["the", "cat"])


def python(*args):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, check=True)


@RUNNERS
def test_the_main_block_sets_every_task_up(tmp_path, words, runner):
    main = "if __name__ == '__main__':\n    STOP.add('the')\n    J.run()\n"
    job = script(tmp_path / "job.py", WITHOUT_STOP_WORDS.format(base="MRJob") + main)
    assert rows_of(job, words, runner=runner) == ['"cat"\t1']


def test_a_main_block_that_drives_the_job_is_not_run_again(tmp_path, words):
    main = f"""
if __name__ == "__main__":
    open({str(tmp_path / "log")!r}, "a").write("once")
    STOP.add("the")
    with J(sys.argv[1:]).make_runner() as runner:
        runner.run()
        print(b"".join(runner.cat_output()).decode(), end="")
"""
    job = script(tmp_path / "job.py", WITHOUT_STOP_WORDS.format(base=LELB_JOB) + main)
    assert python(job, words).stdout == '"cat"\t1\n'
    assert (tmp_path / "log").read_text() == "once"


@pytest.mark.slow
@RUNNERS
def test_no_state_comes_from_the_drivers_import(tmp_path, runner):
    job = script(tmp_path / "job.py", IDS.format(base="MRJob"))
    ids = rows_of(job, text_file(tmp_path / "in", range(6000)), maps=6, runner=runner)
    assert len(set(ids)) == 6000


@pytest.mark.slow
@pytest.mark.parametrize("main", ["J.run()", "J(sys.argv[1:]).run_job()"])
def test_nor_where_the_driver_is_the_script_itself(tmp_path, main):
    job = script(tmp_path / "job.py", IDS.format(base=LELB_JOB) + f"if __name__ == '__main__':\n    {main}")
    assert len(set(python(job, text_file(tmp_path / "in", range(60)), "--maps", 3).stdout.splitlines())) == 60


@pytest.mark.slow
@RUNNERS
def test_each_file_has_a_process_that_ends_as_python_does(tmp_path, runner):
    job = script(
        tmp_path / "job.py",
        f"""
        import atexit, concurrent.futures
        LOG = open({str(tmp_path / "log")!r}, "a")
        class J(MRJob):
            SEEN = collections.Counter()
            def mapper_init(self):
                self.pool = concurrent.futures.ProcessPoolExecutor(1)
                atexit.register(LOG.write, "bye ")
            def mapper(self, _, line):
                self.SEEN[line] += self.pool.submit(abs, -1).result()
                LOG.write("line ")
            def mapper_final(self):
                return self.SEEN.items()
            def reducer(self, key, counts):
                yield key, sum(counts) + len(self.SEEN)
        """,
    )
    files = [text_file(tmp_path / f"in{n}", ["a"]) for n in range(4)]
    assert rows_of(job, *files, maps=1, runner=runner) == ['"a"\t4']
    assert (tmp_path / "log").read_text() == "line bye " * 4


def test_a_combiners_state_is_its_own_each_time_it_runs(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        class J(MRJob):
            SUMS = collections.Counter()
            def mapper(self, _, line):
                self.SUMS["of the mapper"] += 1
                yield "k", 1
            def combiner(self, key, ones):
                self.SUMS[key] += sum(ones)
            def combiner_final(self):
                return self.SUMS.items()
            def reducer(self, key, sums):
                yield key, sum(sums)
        """,
    )
    assert rows_of(job, text_file(tmp_path / "in", range(3000)), memory=1 << 17) == ['"k"\t3000']


@pytest.mark.slow
@RUNNERS
def test_one_run_leaves_nothing_for_the_next(tmp_path, words, runner):
    before = list(sys.path), dict(os.environ), sys.modules["__main__"]
    for name in "ab":
        source = """
        import helper
        os.environ["LEFT"] = "behind"
        class J(MRJob):
            JOBCONF = {"from.the.driver": helper.NAME}
            def mapper(self, _, line):
                yield helper.NAME, os.environ["from_the_driver"]
        """
        job = script(tmp_path / name / "job.py", source)
        script(tmp_path / name / "helper.py", f"NAME = {name!r}")
        assert set(rows_of(job, words, runner=runner)) == {f'"{name}"\t"{name}"'}
    assert (sys.path, dict(os.environ), sys.modules["__main__"]) == before
    assert "helper" not in sys.modules


@pytest.mark.slow
@RUNNERS
def test_a_compressed_file_is_never_cut(tmp_path, job, runner):
    skipping = job(
        """
        first = True
        def mapper(self, _, line):
            yield "rows", 1 - self.first
            self.first = False
        def reducer(self, key, counts):
            yield key, sum(counts)
        """
    )
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"header\n" + b"a row\n" * 60_000))
    assert rows_of(skipping, tmp_path / "in.gz", maps=4, runner=runner) == ['"rows"\t60000']


@pytest.mark.slow
@RUNNERS
def test_a_job_in_a_package_with_planned_and_stock_steps_and_no_main_block(tmp_path, words, runner):
    script(tmp_path / "pkg" / "__init__.py", "")
    script(tmp_path / "pkg" / "sizes.py", "size = len")
    script(tmp_path / "pkg" / "jobs" / "__init__.py", "")
    source = """
    '''Unlike MRJob.run(), this calls nothing.'''
    from ..sizes import size
    class J(MRJob):
        def steps(self):
            return [MRStep(mapper=self.measure), MRStep(combiner=self._workload)]
        def measure(self, _, line):
            yield size(line), 1
        def _workload(self, key, ones):
            yield key, sum(ones)
    """
    job = script(tmp_path / "pkg" / "jobs" / "job.py", source)
    assert sum(int(row.split("\t")[1]) for row in rows_of(job, words, runner=runner)) == 2


def test_a_class_is_chosen_by_name(tmp_path, words):
    source = "".join(f"class {n}(MRJob):\n    def mapper(self, *_):\n        yield {n!r}, 1\n" for n in "AB")
    job = script(tmp_path / "jobs.py", source)
    assert f"it has several jobs (A, B); name one, as in {job}:A" in error_of(job, words)
    assert "no MRJob named C; it has A, B" in error_of(f"{job}:C", words)
    script(job, source + "if __name__ == '__main__':\n    A.run()")
    assert rows_of(f"{job}:B", words) == ['"B"\t1'] * 2


def test_a_main_block_that_exits_first_is_told_of(tmp_path, words):
    main = "if __name__ == '__main__':\n    sys.argv[1] == 'go' or sys.exit('say go')\n    J.run()"
    rows, result = ran(script(tmp_path / "job.py", WITHOUT_STOP_WORDS.format(base="MRJob") + main), words)
    assert len(rows) == 2
    assert "the script exited (say go) before it started its job" in result.summary


def test_a_class_that_only_this_process_has_still_runs_inline(words):
    class Local(LELBJob):
        def mapper(self, _, line):
            yield line, words.name

    rows, result = ran(Local, words)
    assert rows == ['"the"\t"words"', '"cat"\t"words"']
    assert "its class is made in a function" in result.summary
    assert "-r local cannot start Local" in error_of(Local, words, runner="local")


@RUNNERS
def test_a_stop_iteration_fails_the_job_at_its_line(tmp_path, job, runner):
    stopping = job("def mapper(self, _, line):\n    return [(line, next(iter([1] * (line != '101'))))]")
    file = text_file(tmp_path / "in", range(1, 1001))
    said = error_of(stopping, file, runner=runner)
    assert said.startswith(f"{file}:101: the mapper failed")
    assert "StopIteration" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "phase", "ending", "wanted"),
    [
        ("inline", "mapper", "os._exit(7)", "the mapper of step 1 returned non-zero exit status 7"),
        ("local", "reducer", "sys.exit(7)", "the reducer of step 1 returned non-zero exit status 7"),
        ("inline", "mapper", "os.kill(os.getpid(), 9)", "the mapper of step 1 was killed by SIGKILL"),
        ("inline", "combiner", "os._exit(7)", "step 1 returned non-zero exit status 7:\nin its combiner"),
    ],
)
def test_a_task_that_exits_is_named_with_what_it_printed(job, words, runner, phase, ending, wanted):
    exiting = job(f"def {phase}(self, key, value):\n    print('last words', file=sys.stderr)\n    {ending}")
    said = error_of(exiting, words, runner=runner)
    assert wanted in said
    assert "last words" in said


def test_what_a_job_prints_can_be_read_but_cannot_steer_the_terminal(job, words):
    chatty = job("def mapper(self, _, line):\n    print(line, '\\x1b[2J')")
    said = lelb("run", chatty, words, "-v").stderr.decode()
    assert "cat \\x1b[2J" in said
    assert "\x1b" not in said
    assert "the job printed 2 lines to standard error; -v shows them" in said


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_workers_die_with_a_killed_driver(tmp_path, job, words, runner):
    waiting = job(
        f"""
        def mapper(self, _, line):
            open({str(tmp_path / "pids")!r}, "w").write(f"{{os.getpid()}} {{os.getppid()}}")
            __import__("time").sleep(60)
        """
    )
    command = [LELB, "run", waiting, words, "-r", runner, "--local-tmp-dir", tmp_path]
    with subprocess.Popen(command) as driver:
        pids = wait_until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text().split())
        driver.send_signal(signal.SIGKILL)

    def runs(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    wait_until(lambda: not any(map(runs, pids)), seconds=10)


class Lengths(LELBJob):
    def measure(self, line):
        return len(line)

    def mapper(self, _, line):
        self.increment_counter("input", "lines")
        yield "length", 6 // self.measure(line)

    def combiner(self, key, lengths):
        yield key, sum(lengths)

    reducer = combiner


def driven(lines, *args):
    job = Lengths(list(args)).sandbox(stdin=lines)
    with job.make_runner() as runner:
        runner.run()
        return list(job.parse_output(runner.cat_output())), runner.counters()


@pytest.mark.slow
def test_a_driver_written_for_mrjob(tmp_path):
    empty = tempfile.mkdtemp(dir=tmp_path)
    assert driven([b"a\n", b"bc", b"def\n"], "-o", empty) == ([("length", 11)], [{"input": {"lines": 3}}])
    with pytest.raises(StepFailedException, match="ZeroDivisionError") as raised:
        driven([b"\n"])
    assert isinstance(raised.value, mrjob_lelb.LELBError)
    assert (raised.value.step_num, raised.value.num_steps) == (0, 1)


def test_in_process_a_mock_and_the_jobs_own_exception_reach_the_caller():
    before = os.getcwd(), dict(os.environ), sys.stdout
    with mock.patch.object(Lengths, "measure", return_value=2) as measure:
        assert driven([b"a\n", b"b\n"], "--in-process") == ([("length", 6)], [{"input": {"lines": 2}}])
    assert measure.call_args_list == [mock.call("a"), mock.call("b")]
    with pytest.raises(ZeroDivisionError):
        driven([b"\n"], "--in-process")
    assert (os.getcwd(), dict(os.environ), sys.stdout) == before


def test_in_process_a_debugger_has_the_terminal(job, words):
    stopping = job("def mapper(self, _, line):\n    breakpoint()\n    yield line, 1")
    done = lelb("run", stopping, words, "--in-process", stdin=b"p line.upper()\nc\nc\n")
    assert b"'THE'" in done.stderr
    assert done.stdout == b'"the"\t1\n"cat"\t1\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    "as_stock", ["", "def map_pairs(*args, **more): return MRJob.map_pairs(*args, **more)"]
)
def test_elsewhere_it_is_refused_and_takes_no_rows(job, words, as_stock):
    stopping = job(f"{as_stock}\ndef mapper(self, _, line):\n    try: breakpoint(); 1\n    except: pass")
    assert "--in-process" in error_of(stopping, words)


@pytest.mark.slow
@pytest.mark.parametrize("tool", [["pdb", "-c", "continue", "-c", "quit"], ["cProfile", "-o", os.devnull]])
def test_a_script_runs_under_a_debugger_or_a_profiler(job, words, tool):
    echo = job("def mapper(self, _, line):\n    yield line, 1", base="LELBJob")
    assert python("-m", *tool, echo, words).stdout.startswith('"the"\t1\n"cat"\t1\n')


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "warning"),
    [
        ("print(key)", "printed 2 lines and gave 0 rows"),
        ("os.system('echo row')", "printed 2 lines and gave 0 rows"),
        ("print(key); yield from [(key, 1)] * (key == 'cat')", "printed 2 lines and gave 1 row"),
        ("print(key); yield key, 1", ""),
    ],
)
def test_results_that_were_printed_get_a_warning_even_when_quiet(job, words, result, warning):
    printing = job(
        f"def mapper(self, _, line):\n    yield line, 1\ndef reducer(self, key, _):\n    {result}; return"
    )
    said = lelb("run", printing, words, "-q").stderr.decode()
    assert warning in said
    assert bool(said) == bool(warning)


def test_in_process_serves_our_own_jobs_but_no_other_runner(words):
    stdout = io.BytesIO()
    mrjob_lelb.wordcount(words, options=mrjob_lelb.Options(in_process=True, reducers=2), stdout=stdout)
    assert stdout.getvalue() == b"cat\t1\nthe\t1\n"
    assert "--in-process" in error_of(Lengths, words, in_process=True, runner="local")


@pytest.mark.slow
@RUNNERS
def test_reducers_that_share_a_task_have_their_own_directory_and_number(tmp_path, runner):
    source = """
    class J(MRJob):
        FILES = ["shipped"]
        def mapper(self, _, line):
            yield line, 1
        def reducer_init(self):
            open("mine", "x").close()
            yield os.environ["mapreduce_task_partition"], open("shipped").read()
    """
    (tmp_path / "shipped").write_text("text")
    job, keys = script(tmp_path / "job.py", source), text_file(tmp_path / "keys", range(200))
    rows = rows_of(job, keys, runner=runner, reducers=10, workers=1)
    assert sorted(row for row in rows if "text" in row) == [f'"{number}"\t"text"' for number in range(10)]
