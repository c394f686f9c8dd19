"""What a step that runs as stock mrjob is given, and what is kept of its output."""

import io
import tarfile
import zipfile

import pytest

from mrjob_lelb._backends.hadoop.stock_inputs import as_few_globs
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import LocalFiles
from tests.support import lelb, refusal, stock_rows, write

# Inline, mrjob calls `spark` in the driver. So this is a Spark step that needs no Spark.
TELLS_ITS_INPUT = """
    def steps(self):
        from mrjob.step import SparkStep
        return [SparkStep(self.tell), SparkStep(self.tell)]

    def tell(self, source, target):
        from pathlib import Path
        source, target = (Path(path.removeprefix("file://")) for path in (source, target))
        for number, file in enumerate(sorted(source.rglob("part-*"))):
            (target / f"n={number}").mkdir(parents=True)
            (target / f"n={number}" / "part-00000").write_text(f"{file.parent.name} {file.read_text()}")
        (target / "_logs").mkdir()
        (target / "_logs" / "rows").write_text("hidden\\n")
"""


@pytest.fixture
def tree(tmp_path):
    for year in (2013, 2014):
        (tmp_path / "in" / f"year={year}").mkdir(parents=True)
        write(tmp_path / "in" / f"year={year}" / "part-00000", f"row of {year}\n")
    return tmp_path / "in"


@pytest.mark.slow
def test_a_spark_step_gets_directories_and_its_subdirectories_are_the_result(tmp_path, job, tree):
    script = job(TELLS_ITS_INPUT)
    rows = [b"n=0 year=2013 row of 2013", b"n=1 year=2014 row of 2014"]
    assert stock_rows(script, tree) == rows
    keeping = ("--checkpoint", tmp_path / "kept", "-o", tmp_path / "out", "--overwrite", "--cat-output")
    assert lelb("run", script, tree, *keeping).stdout.splitlines() == rows
    again = lelb("run", script, tree, *keeping)
    assert again.stdout.splitlines() == rows and b"runs again" not in again.stderr
    assert (tmp_path / "out" / "n=1" / "part-00000").read_bytes() == rows[1] + b"\n"
    lelb("run", script, tree, "--output-file", tmp_path / "one")
    assert (tmp_path / "one").read_bytes().splitlines() == rows


def test_a_planned_step_reads_the_subdirectories_of_the_step_before(job, tree):
    script = job(
        TELLS_ITS_INPUT.replace("self.tell), SparkStep(self.tell)", "self.tell), MRStep(mapper=self.mapper)")
    )
    script.write_text(script.read_text().replace("    def tell", _MAPPER + "    def tell"))
    assert lelb("run", script, tree).stdout == b'"year=2013"\t1\n"year=2014"\t1\n'


_MAPPER = """\
    def pick_protocols(self, *_):
        return RawValueProtocol().read, JSONProtocol().write

    def mapper(self, _, line):
        yield line.split()[0], 1

"""


@pytest.mark.slow
def test_the_outputs_of_several_jobs_are_not_overwritten_as_one(tmp_path, tree):
    lelb("sort", "-o", tmp_path / "out", stdin=b"a\n")
    lelb("sort", "-o", tmp_path / "out" / "inner", stdin=b"a\n")
    assert "it holds inner/_SUCCESS" in refusal("sort", "-o", tmp_path / "out", "--overwrite")
    assert "it holds year=2013" in refusal("sort", "-o", tree, "--overwrite")


def test_many_long_names_become_a_glob_only_where_that_means_the_same(tmp_path):
    paths = [str(write(tmp_path / f"{'long' * 20}{number:04}", "")) for number in range(1500)]
    assert as_few_globs(LocalFiles(), paths) == [f"{tmp_path}/*"]
    assert as_few_globs(LocalFiles(), paths[:300]) == paths[:300]
    with pytest.raises(LELBError, match="1,499 paths do not fit"):
        as_few_globs(LocalFiles(), paths[1:])


@pytest.mark.slow
@pytest.mark.parametrize("member", ["up", "absolute", "link", "zipped"])
def test_no_member_of_an_archive_lands_outside(tmp_path, job, member):
    (tmp_path / "outside").mkdir()
    target = f"{tmp_path}/outside/file"
    archive = tmp_path / ("a.zip" if member == "zipped" else "a.tar")
    if member == "zipped":
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.writestr("../" * 20 + target, "")
    else:
        with tarfile.open(archive, "w") as tar:
            if member == "link":
                link = tarfile.TarInfo("link")
                link.type, link.linkname = tarfile.SYMTYPE, f"{tmp_path}/outside"
                tar.addfile(link)
            name = {"up": "../" * 20 + target, "absolute": target, "link": "link/file"}[member]
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    args = ("run", job("def mapper(self, _, line): yield line, 1"), "--archives", f"{archive}#a")
    if member in ("up", "link"):
        assert f"{archive}: cannot unpack the archive" in refusal(*args, stdin=b"a\n")
    else:
        assert lelb(*args, stdin=b"a\n").stdout == b'"a"\t1\n'
    assert not list((tmp_path / "outside").iterdir())
