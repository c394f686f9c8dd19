"""A job that failed in its third step is run again."""

import io
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

import mrjob_lelb
from tests.support import ROOT, lelb, write
from tests.user_support import script

TEXT = "a b a\ncc dd cc ee\n"


def answer(text, shortest=1):
    counts = Counter(word for word in text.split() if len(word) >= shortest)
    labels = Counter("once" if count == 1 else "often" for count in counts.values())
    return "".join(f'"{label}"\t{count}\n' for label, count in sorted(labels.items())).encode()


def run(*args, **options):
    """Returns the rows, which steps were skipped, and the summary."""
    stdout = io.BytesIO()
    result = mrjob_lelb.run(
        "job.py",
        "in",
        args=["--flaw", os.path.abspath("flaw"), *args],
        options=mrjob_lelb.Options(checkpoint="kept", **options),
        stdout=stdout,
    )
    return stdout.getvalue(), [step["resumed"] for step in result.report["steps"]], result.summary


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests" / "three_steps.py", "job.py")
    write(tmp_path / "in", TEXT)
    return tmp_path


@pytest.fixture
def failed(folder):
    flaw = write(folder / "flaw", "")
    with pytest.raises(mrjob_lelb.LELBError, match="database is down"):
        run()
    flaw.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_two_steps_are_skipped(folder, runner):
    flaw = write(folder / "flaw", "")
    kept = ("--checkpoint", "kept", "--save-plan", "plans", "--report", "report")
    command = ("run", "job.py", "-r", runner, *kept, "--flaw", flaw)
    said = lelb(*command, stdin=TEXT.encode(), code=1).stderr.decode()
    assert "--resume-from 3" in said
    assert "step 3" in said.partition("mrjob-lelb: ")[2]
    assert len(json.loads(Path("plans").read_text())["steps"]) >= 2

    flaw.unlink()
    assert lelb(*command, stdin=TEXT.encode()).stdout == answer(TEXT)
    report = json.loads(Path("report").read_text())
    assert [step["resumed"] for step in report["steps"]] == [True, True, False]
    assert report["counters"][0] == {"input": {"lines": 2}}
    assert len(json.loads(Path("plans").read_text())["steps"]) == 3
    assert lelb(*command, stdin=b"a a a\n").stdout == answer("a a a")


@pytest.mark.slow
@pytest.mark.parametrize("resume_from", [None, 3])
def test_changed_input_is_never_excused(failed, resume_from):
    before = os.stat("in")
    Path("in").write_text(TEXT.replace("b", "a"))
    os.utime("in", ns=(before.st_atime_ns, before.st_mtime_ns))
    rows, resumed, summary = run(resume_from=resume_from)
    assert (rows, resumed) == (answer(TEXT.replace("b", "a")), [False] * 3)
    assert "the input has changed" in summary


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "named"),
    [(["--shortest=2"], "own options"), (["--jobconf=a=b"], "jobconf"), (["--cmdenv=A=b"], "cmdenv")],
)
def test_a_changed_option_is_named_and_run_again(failed, args, named):
    rows, resumed, summary = run(*args)
    assert (rows, resumed) == (answer(TEXT, 2 if named == "own options" else 1), [False] * 3)
    assert named in summary


@pytest.mark.slow
def test_changed_code_and_side_files_run_again_unless_excused(failed, folder):
    write(folder / "helper.py", "")
    write(folder / "job.py", "import helper\n" + Path("job.py").read_text())
    rows, resumed, summary = run(resume_from=2)
    assert (rows, resumed) == (answer(TEXT), [True, False, False])
    assert "step 1 was kept, although the file job.py" in summary
    assert "--resume-from 3" in run()[2]
    assert run(memory=1 << 28)[1] == [True, True, False]
    write(folder / "helper.py", "# changed")
    assert "the file helper.py changed" in run()[2]


@pytest.mark.slow
def test_the_modules_beside_a_linked_job_are_watched(folder):
    (folder / "real").mkdir()
    write(folder / "real" / "helper.py", "")
    write(folder / "real" / "job.py", "import helper\n" + Path("job.py").read_text())
    Path("job.py").unlink()
    Path("job.py").symlink_to("real/job.py")
    run()
    write(folder / "real" / "helper.py", "# changed")
    assert run()[1] == [False] * 3


def scaled(expression, more=""):
    """A job whose first step multiplies by something from outside its file."""
    source = f"""
    import importlib
    HERE = os.path.dirname(os.path.realpath(__file__))
    class Job(MRJob):
        def configure_args(self):
            super().configure_args()
            self.add_passthru_arg("--flaw")
            self.add_file_arg("--new")
            self.add_file_arg("--old")
        def steps(self):
            return [MRStep(mapper=self.scale), MRStep(reducer=lambda key, numbers: [(key, sum(numbers))])]
        def scale(self, _, line):
            yield "sum", int({expression})
        {more}
    """
    script(Path("job.py"), source)


AS_STOCK = "def map_pairs(*args, **more): return MRJob.map_pairs(*args, **more)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "more", "args", "options"),
    [
        ("importlib.import_module('lib.rate').N", "", [], {}),
        ("importlib.import_module('lib.rate').N", "", [], {"in_process": True}),
        ("open(HERE + '/lib/rate.py').read()[4:]", AS_STOCK, [], {}),
        (
            "importlib.import_module('rate').N",
            "",
            ["--setup", "export PYTHONPATH=lib/#"],
            {"runner": "local"},
        ),
    ],
    ids=["imported by name", "in process", "read by a stock step", "shipped by setup"],
)
def test_a_file_that_the_job_loads_in_any_way_is_watched(folder, expression, more, args, options):
    scaled(expression, more)
    (folder / "lib").mkdir()
    write(folder / "lib" / "rate.py", "N = 1")
    assert run(*args, **options)[:2] == (b'"sum"\t2\n', [False, False])
    write(folder / "unread.py", "")
    assert run(*args, **options)[:2] == (b'"sum"\t2\n', [True, False])
    write(folder / "lib" / "rate.py", "N = 10")
    rows, _, summary = run(*args, **options)
    assert rows == b'"sum"\t20\n'
    assert "step 1 runs again, since the file lib" in summary


@pytest.mark.slow
def test_a_file_that_was_missing_is_watched_and_one_that_the_job_writes_is_not(folder):
    reading = """def read(self):
            open(HERE + "/log", "a").write("x") and open(HERE + "/log").read()
            try:
                return open(HERE + "/rate").read()
            except FileNotFoundError:
                return 1"""
    scaled("self.read()", reading)
    run()
    assert run()[:2] == (b'"sum"\t2\n', [True, False])
    write(folder / "rate", "10")
    assert run()[0] == b'"sum"\t20\n'


@pytest.mark.slow
def test_a_file_that_is_edited_while_its_step_runs_is_not_taken_for_read(folder):
    write(folder / "rate", "1")
    scaled("open(HERE + '/rate').read() + '0' * os.system(f'echo 10 > {HERE}/rate')")
    assert run()[0] == b'"sum"\t11\n'
    assert run()[0] == b'"sum"\t20\n'


@pytest.mark.slow
def test_two_files_of_one_name_that_change_places(folder):
    scaled("int(open(self.options.new).read()) - int(open(self.options.old).read())")
    for name, number in ("x", "3"), ("y", "1"):
        (folder / name).mkdir()
        write(folder / name / "w", number)
    assert run("--new", "x/w", "--old", "y/w")[0] == b'"sum"\t4\n'
    assert run("--new", "y/w", "--old", "x/w")[0] == b'"sum"\t-4\n'


TORN = b'{"n": 1}\n{\n{"n": 2}\n'


def test_a_resumed_run_still_has_the_rows_that_were_skipped(folder):
    scaled("line['n']")
    write(folder / "in", TORN)
    for out, resumed in ("first", False), ("second", True):
        _, steps, summary = run(jsonl=True, max_bad_records=1, output=out)
        assert steps[0] == resumed
        assert (
            f"skipped 1 row that could not be read, kept in {out}/_bad_records.jsonl; the first is in:2"
            in summary
        )
        assert json.loads(Path(out, "_bad_records.jsonl").read_text())["row"] == "{"


def test_files_of_the_tasks_own_are_kept_with_their_step(folder):
    scaled("""open(os.environ["mapred_work_output_dir"] + "/own", "a").write('"sum"\\t5\\n') and 1""")
    assert [run()[:2] for _ in "12"] == [(b'"sum"\t12\n', [resumed, False]) for resumed in (False, True)]


@pytest.mark.slow
@pytest.mark.parametrize("flag", [[], ["--resume-from=2"]])
def test_a_checkpoint_of_the_second_release_is_used_only_on_the_users_word(folder, flag):
    """That release made it with this job, command and input."""
    scaled("line['n']")
    shutil.copytree(ROOT / "tests" / "data" / "released-2" / "checkpoint", "kept")
    command = ["run", "job.py", "--checkpoint=kept", "--report=report", "--jsonl", "--max-bad-records=1"]
    done = lelb(*command, *flag, stdin=TORN)
    assert done.stdout == b'"sum"\t3\n'
    assert json.loads(Path("report").read_text())["steps"][0]["resumed"] == bool(flag)
    assert b"an earlier release kept it" in done.stderr
    assert b"skipped 1 row" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["flipped", "part missing", "manifest cut"])
def test_a_damaged_step_runs_again(failed, harm):
    part = next(part for part in Path("kept/step-2").glob("part-*") if part.stat().st_size)
    if harm == "flipped":
        part.write_bytes(part.read_bytes().replace(b"\t", b"\t1", 1)[:-1])
    elif harm == "part missing":
        part.unlink()
    else:
        Path("kept/step-2/_checkpoint.json").write_text("{")
    rows, resumed, summary = run()
    assert (rows, resumed) == (answer(TEXT), [True, False, False])
    assert "damaged" in summary


@pytest.mark.slow
def test_a_step_that_runs_again_takes_the_later_ones_with_it(failed):
    shutil.rmtree("kept/step-1")
    assert run()[1] == [False] * 3


def test_a_directory_of_other_things_is_left_alone(folder):
    (folder / "kept" / "step-1").mkdir(parents=True)
    thesis = write(folder / "kept" / "step-1" / "thesis", "mine")
    with pytest.raises(mrjob_lelb.LELBError, match="no checkpoint"):
        run()
    assert thesis.exists()
