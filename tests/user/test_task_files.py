"""Files that a job's tasks write to `mapreduce.task.output.dir`."""

import pytest

from tests.user_support import RUNNERS, files_in, ran, rows_of, script, text_file

WRITING = """
    from mrjob.compat import jobconf_from_env

    def leave(name, text):
        path = os.path.join(jobconf_from_env("mapreduce.task.output.dir"), name)
        os.makedirs(os.path.dirname(path), exist_ok=True) if "/" in name else None
        with open(path, "a") as file:
            file.write(text + "\\n")

    class Job(MRJob):
        def mapper(self, _, row):
            leave("_seen/by-map", row["name"])
            yield row["name"], 1
        def combiner(self, name, counts):
            yield name, sum(counts)
        def reducer(self, name, counts):
            leave("stats", '"own"\\t5')
            leave("part-00000", '"own"\\t7')
            yield name, sum(counts)
"""


@pytest.fixture
def rows(tmp_path):
    return text_file(tmp_path / "in.jsonl", ['{"name": "a"}', '{"name": "a"}'])


@pytest.mark.slow
@RUNNERS
def test_they_stand_beside_the_parts_and_the_samples_do_not(tmp_path, rows, runner):
    out = tmp_path / "out"
    ran(script(tmp_path / "job.py", WRITING), rows, output=str(out), jsonl=True, runner=runner)
    assert files_in(out) == {
        "_SUCCESS": "",
        "_seen/by-map": "a\na\n",
        "part-00000": '"a"\t2\n',
        "1-part-00000": '"own"\t7\n',
        "stats": '"own"\t5\n',
    }


@pytest.mark.slow
def test_their_lines_are_rows_of_stdout_and_of_one_file(tmp_path, rows):
    job, due = script(tmp_path / "job.py", WRITING), ['"a"\t2', '"own"\t5', '"own"\t7']
    assert sorted(rows_of(job, rows, jsonl=True)) == due
    assert rows_of(job, rows, jsonl=True, output_format="jsonl", reducers=1)[0] == '{"key":"a","value":2}'
    ran(job, rows, jsonl=True, output_file=str(tmp_path / "all.txt"))
    assert sorted((tmp_path / "all.txt").read_text().splitlines()) == due


def test_the_next_step_reads_them(tmp_path, rows):
    two_steps = """
        def total(self, name, counts):
            yield name, sum(counts)
        def steps(self):
            return [*super().steps(), MRStep(reducer=self.total)]
    """
    job = script(tmp_path / "job.py", WRITING + two_steps)
    assert rows_of(job, rows, jsonl=True) == ['"a"\t2', '"own"\t12']
