"""In a real Jupyter kernel."""

import pytest
from jupyter_client.manager import KernelManager

CELLS_JOB = """
from mrjob.job import MRJob

class Lengths(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield len(word), 1

    def reducer(self, length, ones):
        yield length, sum(ones)
"""


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell, and returns what it printed, showed and raised."""
    home = tmp_path_factory.mktemp("notebook")
    (home / "in").write_text("bb a bb\n")
    kernel = KernelManager(transport="ipc", ip=str(home / "socket"))
    kernel.start_kernel(cwd=home)
    client = kernel.blocking_client()
    client.start_channels()

    def run(code):
        seen = {"stdout": "", "data": {}, "evalue": None}

        def take(message):
            content = message["content"]
            if content.get("name") == "stdout":
                seen["stdout"] += content["text"]
            seen.update({name: content[name] for name in ("data", "evalue") if name in content})

        client.execute_interactive(code, output_hook=take, timeout=120)
        return seen

    try:
        client.wait_for_ready(120)
        assert run("import mrjob_lelb")["evalue"] is None
        yield run
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.mark.slow
def test_a_result_prints_its_rows_and_shows_its_page(cell):
    seen = cell("result = mrjob_lelb.wordcount('in'); result")
    assert seen["stdout"] == "a\t1\nbb\t2\n"
    assert seen["data"]["text/html"].startswith("<iframe")
    assert "&lt;svg" in seen["data"]["text/html"]
    assert cell("print(list(result.rows()), result.to_arrow().shape)")["stdout"] == (
        "[('a', 1), ('bb', 2)] (2, 2)\n"
    )
    assert "reducer" in cell("print(mrjob_lelb.explain(result))")["stdout"]


def test_a_job_from_a_cell_runs_inline_and_is_refused_elsewhere(cell):
    seen = cell(CELLS_JOB + "mrjob_lelb.run(Lengths, 'in');")
    assert (seen["evalue"], seen["stdout"]) == (None, "1\t1\n2\t2\n")
    elsewhere = cell("mrjob_lelb.run(Lengths, 'in', options=mrjob_lelb.Options(runner='local'))")
    assert "%%writefile" in elsewhere["evalue"]


def test_a_job_from_a_cell_cannot_have_a_checkpoint(cell):
    seen = cell(CELLS_JOB + "mrjob_lelb.run(Lengths, 'in', options=mrjob_lelb.Options(checkpoint='kept'))")
    assert "--checkpoint cannot tell whether a job's code has changed" in seen["evalue"]
    assert cell("import os; print(os.path.exists('kept'))")["stdout"] == "False\n"


@pytest.mark.slow
def test_a_function_from_a_cell_runs_in_a_new_python_and_its_traceback_has_its_lines(cell):
    cell("scale = 6\ndef share(rows):\n    return [{'share': scale // rows['n'][0].as_py()}]")
    call = "import pyarrow as pa; mrjob_lelb.apply(share, pa.table({'n': [%d]}), keys='n');"
    assert cell(call % 2)["stdout"] == "n,share\n2,3\n"
    assert "    return [{'share': scale //" in cell(call % 0)["evalue"]
