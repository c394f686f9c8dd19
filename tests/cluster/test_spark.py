"""`-r spark` on a standalone cluster beside HDFS. Most of the short set is one application."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks import inputs
from benchmarks.backends.cluster import WORKERS
from benchmarks.backends.spark_cluster import MASTER, spark_on
from tests.cluster.slow_run import ON_SPARK, slow_run
from tests.spark.session import EVENTFUL, Session
from tests.support import (
    AIRLINES,
    FLIGHTS,
    JOBS,
    LELB,
    WORDNET,
    clustered_files,
    coreutils_counts,
    gnu_sort,
    lelb,
    reported,
    write,
)
from tests.user_support import OWN_FILES, files_in

pytestmark = pytest.mark.cluster

STORES = ["hdfs:///spark-store", "redis://:open-sesame@master", "redis://:open-sesame@{host}"]
PLANNED = {"algorithm": "refined", "maps": 3, "reducers": 3}


@pytest.fixture(scope="module")
def spark(clusters):
    with spark_on(clusters.get("3.4.2"), quick=True) as started:
        yield started


@pytest.fixture(scope="module")
def inline(tmp_path_factory):
    """The job's answer and report under the inline runner."""
    return reported(tmp_path_factory.mktemp("inline"), "run", EVENTFUL, WORDNET)


@pytest.fixture(scope="class")
def session(spark, tmp_path_factory):
    """It holds every core, and so ends with the class that uses it."""
    home = tmp_path_factory.mktemp("spark")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "bare"], check=True)
    settings = ["--spark-master", MASTER, "--python-bin", f"{home}/bare/bin/python"]
    with spark.redis("master", *WORKERS):
        session = Session(home, settings, spark.command())
        try:
            session.first = session.run("run", EVENTFUL, WORDNET, options={**PLANNED, "shuffle": STORES[2]})
            yield session
        finally:
            session.close()


def hosts_of(tasks):
    return [(task["planned_host"], task["host"]) for task in tasks]


class TestWithoutPyarrowOnTheWorkers:
    def test_a_job_of_three_steps_with_a_store_on_each_worker(self, spark, session, inline):
        printed, report = session.first
        assert printed == inline[0]
        assert [step["algorithm"] for step in report["steps"]] == ["refined"] * 3
        assert report["counters"] == inline[1]["counters"]
        assert [spark.redis_cli(host, "dbsize") for host in WORKERS] == ["0"] * 3

    def test_a_sort_runs_where_its_data_is(self, spark, session, tmp_path):
        files = clustered_files(tmp_path, 20_000)
        stored = spark.put([files[1], files[2], files[0]], "/spark-clustered")
        _, report = session.run("sort", stored, options={"output": "/spark-sorted"})
        assert spark.cat("/spark-sorted") == gnu_sort(*files)
        for tasks in (report["maps"], report["reducers"]):
            assert sorted(planned for planned, _ in hosts_of(tasks)) == list(WORKERS)
            # On a slow machine a task may tire of waiting, but not two of three.
            assert sum(planned == real for planned, real in hosts_of(tasks)) >= 2
            assert {task["kernel"] for task in tasks} == {"stdlib"}

    @pytest.mark.parametrize("store", [None, *STORES[:2]])
    def test_counting_through_each_shuffle(self, session, store):
        printed, _ = session.run("wordcount", WORDNET, options={**PLANNED, "shuffle": store})
        assert printed == coreutils_counts(WORDNET)

    @pytest.mark.parametrize(
        "store", [None, *(pytest.param(s, marks=pytest.mark.stress) for s in STORES[:2])]
    )
    def test_grouping_and_joining(self, session, store):
        options, table = {**PLANNED, "shuffle": store}, {"csv": True, "header": True, "keys": "carrier"}
        flags = ("--csv", "--header", "-k", "carrier")
        grouped, _ = session.run("group", FLIGHTS, aggregates="median:distance", options=options, **table)
        assert grouped == lelb("group", FLIGHTS, *flags, "-a", "median:distance").stdout
        joined, _ = session.run("join", FLIGHTS, AIRLINES, method="shuffle", options=options, **table)
        assert sorted(joined.splitlines()) == sorted(
            lelb("join", FLIGHTS, AIRLINES, *flags).stdout.splitlines()
        )

    @pytest.mark.stress
    @pytest.mark.parametrize("store", [None, *STORES[:2]])
    def test_a_job_through_each_shuffle(self, session, inline, store):
        options = {**PLANNED, "shuffle": store, "sample_on": "cluster"}
        assert session.run("run", EVENTFUL, WORDNET, options=options)[0] == inline[0]

    @pytest.mark.stress
    @pytest.mark.parametrize("store", STORES)
    def test_sorting_through_each_store(self, session, store):
        assert session.run("sort", WORDNET, options={**PLANNED, "shuffle": store})[0] == gnu_sort(WORDNET)

    @pytest.mark.stress
    @pytest.mark.parametrize("reducers", [3, 12])
    def test_the_sort_of_clustered_300_sends_little(self, spark, session, reducers):
        """More reducers need a larger sample, which would count as traffic if the driver took it."""
        files = inputs.random_lines(300, clustered=True)
        if not spark.listing("/clustered-300"):
            spark.put([files[1], files[2], files[0]], "/clustered-300")
        before = spark.bytes_sent()
        options = {"output": "/sorted-300", "overwrite": True, "reducers": reducers}
        _, report = session.run("sort", "hdfs:///clustered-300", options=options)
        sent = spark.bytes_sent() - before
        print(f"{reducers} reducers: {sent / 1e6:.1f} MB", hosts_of(report["reducers"]))
        assert sent <= 70e6

    @pytest.mark.stress
    def test_a_result_in_another_format(self, spark, session, tmp_path):
        table = {"csv": True, "header": True, "keys": "distance:n"}
        session.run(
            "sort", FLIGHTS, options={**PLANNED, "output": "/rows", "output_format": "jsonl"}, **table
        )
        due = lelb("sort", FLIGHTS, "--csv", "--header", "-k", "distance:n", "--output-format", "jsonl")
        assert spark.cat("/rows") == due.stdout

    def test_no_run_has_left_its_scratch_directory(self, spark, session):
        left = spark.listing("/user")
        assert "/tmp/mrjob" in left
        assert not any(f"/tmp/mrjob/{name}." in left for name in ("eventful", "mergesort"))


def test_a_slow_reducer_is_shared_among_the_hosts(spark, tmp_path):
    with slow_run(spark, tmp_path, *ON_SPARK, reduce_seconds=45) as run:
        pass
    assert run.report["rounds"] > 1 and any(task["handed_back"] for task in run.report["reducers"])
    assert len({task["host"] for task in run.report["slices"]}) > 1


@pytest.mark.stress
@pytest.mark.parametrize("store", [None, STORES[0]])
def test_lost_executors_and_a_straggler_change_nothing(spark, inline, tmp_path, store):
    events = ["kill-in-map", "kill-in-reduce", "kill-between-steps", "hang"]
    speculation = [
        "spark.speculation=true",
        "spark.speculation.quantile=0.5",
        "spark.speculation.multiplier=1.5",
    ]
    (tmp_path / "marks").mkdir()
    done = spark.run(
        *(sys.executable, EVENTFUL, WORDNET, "-r", "spark", "--spark-master", MASTER),
        *("--algorithm", "refined", "--maps", 3, "--reducers", 3, "--report", tmp_path / "report.json"),
        *(["--shuffle", store] if store else []),
        *(f"--jobconf={setting}" for setting in speculation),
        *(f"--event={event}" for event in events),
        f"--marks={tmp_path}/marks",
    )
    assert done.stdout == inline[0]
    assert json.loads((tmp_path / "report.json").read_text())["counters"] == inline[1]["counters"]
    assert set(os.listdir(tmp_path / "marks")) == {*events, "executor", "killed-between-steps"}


@pytest.mark.stress
@pytest.mark.parametrize("master", ["yarn", MASTER])
def test_a_job_with_a_directory_and_a_setup_command(spark, inline, tmp_path, master):
    done = spark.run(
        *(LELB, "run", EVENTFUL, WORDNET, "-r", "spark", "--spark-master", master),
        *("--maps", 3, "--reducers", 3, "--report", tmp_path / "report.json"),
        *(
            "--dirs",
            f"{JOBS}#shipped",
            "--setup",
            "touch made",
            "--needs=shipped/ignored.txt",
            "--needs=made",
        ),
    )
    assert done.stdout == inline[0]
    report = json.loads((tmp_path / "report.json").read_text())
    assert {task["host"] for task in report["reducers"]} <= set(WORKERS)


@pytest.mark.stress
def test_a_stock_first_step_reads_hdfs(spark, job):
    script = job("""
        def mapper(self, _, line): yield len(line), 1
        def combiner(self, length, ones): yield length, sum(ones)
    """)
    stored = spark.put([AIRLINES], "/for-stock")
    done = spark.run(LELB, "run", script, stored, "-r", "spark", "--spark-master", MASTER)
    assert sum(int(row.split()[1]) for row in done.stdout.splitlines()) == 17


@pytest.mark.stress
def test_counts_from_executors_are_those_from_the_driver(spark, tmp_path):
    stored = spark.put([WORDNET], "/to-sample")
    for where in ("driver", "cluster"):
        on_spark = ("-r", "spark", "--spark-master", MASTER, "--sample-on", where)
        spark.run(LELB, "sample", "wordcount", stored, *on_spark, "-o", tmp_path / where)
    assert (tmp_path / "driver").read_bytes() == (tmp_path / "cluster").read_bytes()


@pytest.mark.stress
@pytest.mark.parametrize("limit", ["maxExecutors=1", "initialExecutors=0"])
def test_dynamic_allocation_at_its_bounds(spark, limit):
    settings = [
        "spark.dynamicAllocation.enabled=true",
        f"spark.dynamicAllocation.{limit}",
        f"spark.master={MASTER}",
    ]
    done = spark.run(
        *(
            "env",
            "SPARK_REMOTE=sc://127.0.0.1:1",
            LELB,
            "sort",
            WORDNET,
            "-r",
            "spark",
            "--maps=4",
            "--reducers=4",
        ),
        *(f"-D{setting}" for setting in settings),
    )
    assert done.stdout == gnu_sort(WORDNET)
    assert (
        f"SPARK_REMOTE is left out, since Spark Connect has no RDDs; the master is {MASTER}"
        in done.stderr.decode()
    )


@pytest.mark.stress
def test_all_executors_are_awaited_whatever_spark_logs(spark, tmp_path):
    asking = "from mrjob_lelb._backends.spark.allowance import expected_slots\nimport pyspark\n"
    asking += "print(expected_slots(pyspark.SparkContext()))"
    assert spark.run("spark-submit", "--master", MASTER, write(tmp_path / "ask.py", asking)).stdout == b"3\n"
    spark.run(
        *(LELB, "sort", WORDNET, "-r", "spark", "--spark-master", MASTER, "-Dspark.log.level=ERROR"),
        *("--maps=3", "--report", tmp_path / "report.json"),
    )
    assert sorted(
        task["planned_host"] for task in json.loads((tmp_path / "report.json").read_text())["maps"]
    ) == list(WORKERS)


@pytest.mark.stress
def test_only_a_winning_attempts_own_files_join_the_output(spark, tmp_path):
    rows = write(tmp_path / "in.jsonl", '{"name": "a"}\n' * 2)
    hadoop = spark.run("sh", "-c", "command -v hadoop").stdout.decode().strip()
    job = [JOBS / "own_files.py", rows, "--jsonl", "--hadoop", hadoop]
    spark.run(LELB, "run", *job, "-r", "spark", "--spark-master", MASTER, "-o", f"file://{tmp_path}/out")
    assert files_in(tmp_path / "out") == OWN_FILES
