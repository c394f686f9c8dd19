"""Schedules that go wrong, and the remaining pairs of job and store."""

import gzip
import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import mrjob
import pytest

from benchmarks import inputs
from tests.support import (
    JOBS,
    LELB,
    WORDNET,
    clustered_files,
    gnu_sort,
    lelb,
    python_counts,
    stock_rows,
    wait_until,
    write,
)

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

EXAMPLES = Path(mrjob.__file__).parent / "examples"
OWN_JOBS = Path(__file__).parent / "jobs"
REDIS = "redis://:open-sesame@master"


@pytest.fixture(scope="module")
def clustered(cluster, tmp_path_factory):
    files = clustered_files(tmp_path_factory.mktemp("clustered"), 30_000)
    return cluster.put(files, "/for-stress"), gnu_sort(*files)


def test_more_maps_than_slots(cluster, on_hadoop, clustered):
    done = on_hadoop("sort", clustered[0], "--maps", 9, "--shuffle", "hdfs:///store")
    assert done.stdout == clustered[1]
    assert done.report["bound"]
    assert max(task["seconds"] for task in done.report["maps"]) < 20  # the binding's deadline


def test_more_reducers_than_slots(cluster, on_hadoop, clustered):
    with cluster.redis("master"):
        done = on_hadoop("sort", clustered[0], "--reducers", 9, "--shuffle", REDIS)
        assert cluster.redis_cli("master", "dbsize") == "0"
    assert done.stdout == clustered[1]
    assert len(done.report["reducers"]) == 9


def test_the_benchmarks_inputs_from_local_hdfs_and_gzipped_files(cluster, on_hadoop, bare_python, tmp_path):
    def three_ways(name, local, plain, packed):
        gzipped = write(tmp_path / f"{name}.gz", gzip.compress(packed.read_bytes(), 1))
        return local, cluster.put([plain, gzipped], f"/{name}")

    text, lines = inputs.wordnet(), inputs.random_lines(300, clustered=True)
    for job, files in (("wordcount", [text] * 3), ("sort", lines)):
        expected = hashlib.md5(lelb(job, *files).stdout).digest()
        stored = three_ways(job, *files)
        for python in (sys.executable, bare_python):
            assert hashlib.md5(on_hadoop(job, *stored, "--python-bin", python).stdout).digest() == expected


def test_uber_mode(cluster, on_hadoop):
    if not cluster.yarn:
        pytest.skip("0.20.2 has no uber mode")
    with cluster.redis("master"):
        uber = ("-D", "mapreduce.job.ubertask.enable=true", "--reducers", 1)
        done = on_hadoop("wordcount", WORDNET, *uber, "--shuffle", REDIS, "-v")
    assert b"uber mode : true" in done.stderr
    assert done.stdout == python_counts(WORDNET.read_bytes())


def test_sampling_on_the_cluster(cluster, clustered, tmp_path):
    for where in ("driver", "cluster"):
        cluster.run(
            LELB, "sample", "sort", clustered[0], "-r", "hadoop", "--sample-on", where, "-o", tmp_path / where
        )
    assert (tmp_path / "driver").read_bytes() == (tmp_path / "cluster").read_bytes()


def test_wordcount_through_a_store_on_hdfs(on_hadoop):
    done = on_hadoop("wordcount", WORDNET, "--shuffle", "hdfs:///store", "--python-bin", sys.executable)
    assert done.stdout == python_counts(WORDNET.read_bytes())


def test_wordcount_through_redis_on_0_20(cluster, on_hadoop):
    if cluster.yarn:
        pytest.skip("the test of uber mode covers it")
    with cluster.redis("master"):
        assert on_hadoop("wordcount", WORDNET, "--shuffle", REDIS).stdout == python_counts(
            WORDNET.read_bytes()
        )


def test_a_step_that_runs_as_stock_mrjob(on_hadoop, bare_python):
    job = EXAMPLES / "mr_words_containing_u_freq_count.py"
    done = on_hadoop("run", job, WORDNET, "--python-bin", bare_python, "--reducers", 1)
    assert sorted(done.stdout.splitlines()) == stock_rows(job, WORDNET, "-r", "local")


def test_a_stock_step_reads_files_with_any_names(cluster, on_hadoop, bare_python, tmp_path):
    """Together the names pass the 128 KiB that Linux allows a variable. Long ones make for few maps."""
    names = ["a,b", "c [1] {x}*", "d&e", *(f"file{number}" for number in range(15))]
    files = [write(tmp_path / name, f"sun u{number}\n") for number, name in enumerate(names)]
    deep = "/" + "/".join(["d" * 250] * 30)
    cluster.run("hadoop", "fs", "-mkdir", *["-p"] * cluster.yarn, deep.rpartition("/")[0])
    cluster.run("bash", "-c", 'mkdir "$0/in" && cp "$@" "$0/in"', tmp_path, *files)
    cluster.run("hadoop", "fs", "-put", tmp_path / "in", deep)
    job = EXAMPLES / "mr_words_containing_u_freq_count.py"
    done = on_hadoop("run", job, f"hdfs://{deep}", "--python-bin", bare_python, "--reducers", 1)
    together = write(tmp_path / "all", b"".join(file.read_bytes() for file in files))
    assert sorted(done.stdout.splitlines()) == stock_rows(job, together, "-r", "local")


def test_a_setting_that_changes_the_records_is_obeyed(cluster, on_hadoop, bare_python, tmp_path):
    if not cluster.yarn:
        pytest.skip("0.20.2 has no such setting")
    job = ("run", EXAMPLES / "mr_word_freq_count.py", write(tmp_path / "records", "a'b'a"))
    done = on_hadoop(*job, "-D", "textinputformat.record.delimiter='", "--python-bin", bare_python)
    assert sorted(done.stdout.splitlines()) == [b'"a"\t2', b'"b"\t1']


def test_a_failed_stock_task_shows_its_step_phase_status_and_stderr(on_hadoop, bare_python):
    job = ("run", OWN_JOBS / "failing_command.py", WORDNET, "--python-bin", bare_python)
    done = on_hadoop(*job, "-D", "mapred.reduce.max.attempts=2", "-D", "mapred.map.tasks=1", check=False)
    assert done.returncode == 1
    assert b"step 1: a reduce task exited with status 7" in done.stderr
    assert b"\nthe disk is on fire\n" in done.stderr


def test_a_task_that_sleeps_and_counts_outlives_the_timeout_and_a_stuck_one_does_not(on_hadoop, tmp_path):
    timeout = ("-D", "mapred.task.timeout=20000", "-D", "mapreduce.task.timeout.check-interval-ms=2000")
    once = ("-D", "mapred.map.max.attempts=2", "-D", "mapred.map.tasks.speculative.execution=false")
    line = write(tmp_path / "line", "a\n")
    done = on_hadoop("run", OWN_JOBS / "waiting.py", line, "--marks", tmp_path, *timeout, *once)
    assert done.report["counters"] == [{"database": {"answers": 45}}]
    assert done.report["maps"][0]["task_id"].endswith("_1")


def test_tasks_claim_under_viewfs_and_not_beside_another_shuffle_plugin(cluster, on_hadoop, clustered):
    if not cluster.yarn:
        pytest.skip("0.20.2 has neither")
    mount = "fs.viewfs.mounttable.all.link./scratch=hdfs://master:8020/scratch"
    dry = (
        "sort",
        clustered[0],
        "--dry-run",
        "-D",
        "mapreduce.job.reduce.shuffle.consumer.plugin.class=my.Own",
    )
    assert b"=my.Own" in on_hadoop(*dry).stdout
    done = on_hadoop("sort", clustered[0], "-D", mount, "--hadoop-tmp-dir", "viewfs://all/scratch/tmp")
    assert done.stdout == clustered[1]
    assert done.report["bound"]


@pytest.mark.parametrize("fate", ["overtaken", "killed"])
def test_only_the_winning_map_attempt_counts(cluster, tmp_path, fate):
    """One attempt stops halfway through its writes to the store, for good."""
    job = ("run", JOBS / "pausing.py", write(tmp_path / "text", WORDNET.read_bytes() * 30))
    pause = ("--pause-in", "mid-map", "--marks", tmp_path, "--only-first")
    early_writes = ("--shuffle", "hdfs:///store", "--memory", "1M", "--algorithm", "hash", "--maps", 3)
    speculate = ("-D", f"mapred.map.tasks.speculative.execution={str(fate == 'overtaken').lower()}")
    command = cluster.command(LELB, *job, *pause, *early_writes, *speculate, "-r", "hadoop")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as driver:
        try:
            mark = wait_until(lambda: next(tmp_path.glob("task@*"), None), 180)
            if fate == "killed":
                os.kill(int(mark.name.rpartition("@")[2]), signal.SIGKILL)
            rows = driver.communicate(timeout=240)[0]
        finally:
            (tmp_path / "go").touch()
    assert driver.returncode == 0
    assert sorted(rows.splitlines()) == sorted(lelb(*job).stdout.splitlines())
    assert "lelb-" not in cluster.listing("/store")


def test_a_scheduler_that_is_down_is_named(cluster):
    """Nothing listens on that port of the master."""
    if not cluster.yarn:
        pytest.skip("0.20's client gives up within seconds")
    down = ("-Dyarn.resourcemanager.address=master:1", "-Dyarn.resourcemanager.connect.max-wait.ms=12000")
    quick = "-Dyarn.resourcemanager.connect.retry-interval.ms=6000"
    said = cluster.run(LELB, "sort", WORDNET, "-r", "hadoop", "-q", *down, quick, check=False).stderr
    assert b"still waiting for the ResourceManager at master:1;" in said
    assert b"cannot reach the cluster's scheduler" in said
