"""The package as others meet it: installed, imported, and on a bare worker."""

import importlib.util
import io
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import mrjob_lelb
from mrjob_lelb.jobs.mergesort import MergeSort
from mrjob_lelb.jobs.sampling import Sampling
from mrjob_lelb.jobs.wordcount import WordCount
from tests.support import (
    AWKWARD,
    EXAMPLES,
    JOBS,
    ROOT,
    WORDNET,
    coreutils_counts,
    gnu_sort,
    lelb,
    python38,
    reported,
    stock_rows,
    write,
)

# isort: split
import mrjob
from mrjob.job import MRJob

PACKAGE = ROOT / "mrjob_lelb"


def test_the_api(tmp_path):
    stdout = io.BytesIO()
    mrjob_lelb.sample("sort", WORDNET, tmp_path / "counts", args=["--reverse"])
    mrjob_lelb.plan(tmp_path / "counts", tmp_path / "plan", options=mrjob_lelb.Options(reducers=3))
    result = mrjob_lelb.sort(
        WORDNET, reverse=True, options=mrjob_lelb.Options(plan=str(tmp_path / "plan")), stdout=stdout
    )
    assert stdout.getvalue() == gnu_sort("-r", WORDNET)
    assert (result.report["status"], len(result.report["reducers"])) == ("succeeded", 3)
    assert "wrote 9,000 rows" in result.summary
    assert '"lower_bound"' in mrjob_lelb.explain(tmp_path / "plan", form="json")
    with pytest.raises(mrjob_lelb.LELBError, match="no such file"):
        mrjob_lelb.wordcount(tmp_path / "nothing")


def test_a_small_sort_loads_only_what_it_needs(tmp_path):
    def loaded(*args):
        command = [sys.executable, "-X", "importtime", "-m", "mrjob_lelb", "sort", *args]
        done = subprocess.run(command, input=b"b\na\n", capture_output=True, check=True)
        assert done.stdout == b"a\nb\n"
        return set(re.findall(r"(?m)\| +([\w.]+)$", done.stderr.decode()))

    assert not loaded("--no-conf") & {"http.client", "yaml.loader", "multiprocessing.context", "pyarrow"}
    conf = write(tmp_path / "conf", f"runners:\n  inline:\n    local_tmp_dir: {tmp_path}/own\n".encode())
    assert "yaml.loader" in loaded("-c", conf)
    assert (tmp_path / "own").is_dir()


def as_module(name, *args):
    command = [sys.executable, "-m", f"mrjob_lelb.jobs.{name}", "-r", "inline", *args]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def by_its_own_steps(job):
    with MRJob.make_runner(job) as runner:
        runner.run()
        return b"".join(runner.cat_output())


@pytest.mark.slow
def test_each_job_runs_as_a_module(tmp_path):
    assert as_module("wordcount", WORDNET) == coreutils_counts(WORDNET)
    assert as_module("mergesort", "--reverse", WORDNET) == gnu_sort("-r", WORDNET)
    lelb("sample", "wordcount", WORDNET, "-o", tmp_path / "counts")
    assert as_module("sampling", WORDNET) == (tmp_path / "counts").read_bytes()


def test_each_job_runs_record_by_record_on_stock_mrjob(tmp_path):
    file = write(tmp_path / "in", WORDNET.read_bytes()[:20_000] + AWKWARD.replace(b"\r\n", b"\n"))
    assert sorted(by_its_own_steps(WordCount([str(file)])).split(b"\n")) == sorted(
        coreutils_counts(file).split(b"\n")
    )
    assert by_its_own_steps(MergeSort([str(file)])) == gnu_sort(file)
    lelb(
        "plan",
        write(tmp_path / "counts", by_its_own_steps(Sampling([str(WORDNET)]))),
        "-o",
        tmp_path / "plan",
    )
    assert '"the"' in mrjob_lelb.explain(tmp_path / "plan", form="json")


@pytest.mark.slow
@pytest.mark.parametrize("python", ["this one", pytest.param("3.8", marks=pytest.mark.tools)])
def test_tasks_need_no_site_packages(tmp_path, python):
    bare = ("-r", "local", "--python-bin", f"{python38() if python == '3.8' else sys.executable} -S")
    rows, report = reported(tmp_path, "wordcount", WORDNET, *bare)
    assert rows == coreutils_counts(WORDNET)
    assert {task["kernel"] for task in report["maps"]} == {"stdlib"}
    assert lelb("sort", WORDNET, *bare).stdout == gnu_sort(WORDNET)
    store = ("--shuffle", tmp_path.as_uri(), "--maps", 3)
    for job in (JOBS / "frequencies.py", EXAMPLES / "inverted_index.py"):
        assert sorted(lelb("run", job, WORDNET, *bare, *store).stdout.splitlines()) == stock_rows(
            job, WORDNET
        )


@pytest.mark.tools
def test_all_that_a_task_may_import_loads_on_python_3_8(tmp_path):
    of_driver = ("_cli", "_driver", "_planning", "_report", "_backends", "_mrjob", "_api", "__main__")
    modules = [
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0].removesuffix(".py") not in of_driver
        and not re.search("(?m)^(import|from) pyarrow", path.read_text())
        and not (path.stem.startswith("native") and "_engine" not in path.parts)
        and path.parent.name != "apply"  # which needs pyarrow
    ]
    modules += ["mrjob_lelb._backends.hadoop.task", "mrjob_lelb._backends.fork.task"]
    for package in (PACKAGE, Path(mrjob.__file__).parent):
        (tmp_path / package.name).symlink_to(package)
    script = f"import mrjob_lelb.jobs.wordcount, {', '.join(modules)}"
    subprocess.run([python38(), "-B", "-S", "-c", script], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(tmp_path, monkeypatch, origin):
    monkeypatch.delenv("SETUPTOOLS_USE_DISTUTILS", raising=False)

    def run(*command, **how):
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True, **how).stdout

    source = tmp_path / "source"
    shutil.copytree(PACKAGE, source / "mrjob_lelb", ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", ".", source)
        (package,) = tmp_path.glob("*.whl")
        assert "mrjob_lelb/_backends/hadoop/shim.jar" in zipfile.ZipFile(package).namelist()
    else:
        run(
            "sh",
            "-ec",
            "cd source; git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm x",
        )
        package = f"git+file://{source}"
    install = (sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "installed", package)
    run(*install, env={**os.environ, "CC": "false"})  # as without a compiler; a wheel is built already
    is_native = origin == "wheel" and importlib.util.find_spec("mrjob_lelb._io._lines")
    kernels = list(PACKAGE.rglob("*.c")) if is_native else []
    assert len(list(tmp_path.glob("installed/**/*.so"))) == len(kernels)
    shutil.rmtree(source)
    # Without `site`, the checkout's own installation is out of sight.
    libraries = [entry for entry in sys.path if entry.endswith("-packages")]
    path = {"PYTHONPATH": os.pathsep.join([f"{tmp_path}/installed", *libraries])}
    command = (sys.executable, "-S", "installed/bin/mrjob-lelb")
    assert run(*command, "wordcount", WORDNET, env=path) == coreutils_counts(WORDNET)
    assert run(*command, "sort", WORDNET, "-r", "local", env=path) == gnu_sort(WORDNET)

    job = shutil.copy(EXAMPLES / "inverted_index.py", tmp_path)
    words = write(tmp_path / "words", "cats and dogs\n")
    rows = run(*command, "run", job, words, "--report", "report.json", env=path)
    assert rows == b'"and"\t["words"]\n"cats"\t["words"]\n"dogs"\t["words"]\n'
    run(*command, "explain", "report.json", "--html", "report.html", env=path)
    page = (tmp_path / "report.html").read_text()
    assert 'aria-label="tasks over time"' in page and "rect.map" in page  # its template and its style

    write(tmp_path / "sizes.py", "def size(group):\n    return [{'rows': len(group)}]\n")
    table = write(tmp_path / "table.csv", "k\na\nb\na\n")
    sizes = run(*command, "apply", "sizes.py:size", table, "--csv", "--header", "-k", "k", env=path)
    assert sizes == b"k,rows\na,2\nb,1\n"
