"""`-r spark` on a local master. tests/cluster/test_spark.py has what needs several hosts."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.spark.session import EVENTFUL, Session, quiet_spark
from tests.support import (
    AIRLINES,
    AWKWARD,
    FLIGHTS,
    WORDNET,
    coreutils_counts,
    gnu_sort,
    lelb,
    parts,
    refusal,
    reported,
    skew,
    stock_rows,
    wait_until,
    write,
)

LOCAL = ["--spark-master", "local[2,2]"]  # two cores, and two attempts at each task
PLANNED = {"algorithm": "refined", "maps": 3, "reducers": 3}
tools = pytest.mark.tools


@pytest.fixture(scope="module")
def session(spark_environment, tmp_path_factory):
    session = Session(tmp_path_factory.mktemp("spark"), LOCAL, environment=spark_environment)
    yield session
    session.close()


@pytest.fixture(scope="module")
def spark_environment(tmp_path_factory):
    return quiet_spark(tmp_path_factory.mktemp("conf"))


def is_running(process):
    stat = Path(f"/proc/{process}/stat")
    return stat.exists() and " Z " not in stat.read_text()


@tools
def test_one_application_serves_every_kind_of_run(session, tmp_path):
    """One test, so that parallel test processes do not each start Spark."""
    check_a_job_of_three_steps(session, tmp_path)
    check_the_commands(session, tmp_path)
    check_errors(session, tmp_path)
    check_ctrl_c(session, tmp_path)


def check_a_job_of_three_steps(session, tmp_path):
    expected, inline = reported(tmp_path, "run", EVENTFUL, WORDNET)
    printed, report = session.run("run", EVENTFUL, WORDNET, options={**PLANNED, "sample_on": "cluster"})
    assert printed == expected
    assert report["counters"] == inline["counters"] != []
    assert skew(report["steps"][1]) < 1.3  # so the hot key was split


def check_the_commands(session, tmp_path):
    awkward = write(tmp_path / "awkward", AWKWARD + b"\n" + b"long" * 700_000 + b"\n")
    session.run(
        "sort", [WORDNET, awkward], options={**PLANNED, "output": tmp_path / "sorted", "memory": 1 << 20}
    )
    assert parts(tmp_path / "sorted") == lelb("sort", WORDNET, awkward).stdout
    limited, _ = session.run("sort", WORDNET, options={**PLANNED, "limit": 5, "offset": 4000})
    assert limited.splitlines() == gnu_sort(WORDNET).splitlines()[4000:4005]
    options = {**PLANNED, "shuffle": f"file://{tmp_path}", "kernel": "arrow"}
    assert session.run("wordcount", WORDNET, options=options)[0] == coreutils_counts(WORDNET)
    table, flags = {"csv": True, "header": True, "keys": "carrier"}, ("--csv", "--header", "-k", "carrier")
    grouped, _ = session.run("group", FLIGHTS, aggregates="median:distance", options=PLANNED, **table)
    assert grouped == lelb("group", FLIGHTS, *flags, "-a", "median:distance").stdout
    joined, _ = session.run("join", FLIGHTS, AIRLINES, **table)  # it broadcasts, and has no reducers
    assert sorted(joined.splitlines()) == sorted(lelb("join", FLIGHTS, AIRLINES, *flags).stdout.splitlines())
    assert session.run("wordcount", write(tmp_path / "empty", b""))[0] == b""


def check_errors(session, tmp_path):
    options = {**PLANNED, "output": tmp_path / "failed"}
    error = session.error(
        "run",
        EVENTFUL,
        WORDNET,
        args=["--event=stumble", "--event=fail", f"--marks={tmp_path}"],
        options=options,
    )
    assert f'File "{EVENTFUL}"' in error
    assert "ConnectionError: the database is down" in error
    assert "pyspark" not in error and (tmp_path / "stumble").exists()
    lines = FLIGHTS.read_bytes().splitlines(keepends=True)
    unclosed = write(tmp_path / "unclosed.csv", b"".join([*lines[:3000], b'1,"2\n', *lines[3000:]]))
    options = {"reducers": 1, "maps": 2, "output": tmp_path / "failed"}
    error = session.error("sort", unclosed, csv=True, header=True, keys="dest", options=options)
    assert f"{unclosed}:3001" in error
    assert not list(tmp_path.glob("*failed*"))


def check_ctrl_c(session, tmp_path):
    options = {**PLANNED, "output": tmp_path / "interrupted"}
    session.begin("run", EVENTFUL, WORDNET, args=["--event=hang", f"--marks={tmp_path}"], options=options)
    hanging = wait_until(lambda: (tmp_path / "hang").exists() and (tmp_path / "hang").read_text())
    session.process.send_signal(signal.SIGINT)
    assert session.end()[1] == {"raised": "KeyboardInterrupt"}
    assert not list(tmp_path.glob("*interrupted*"))
    session.close()
    wait_until(lambda: not is_running(hanging), 20)


@tools
def test_a_step_that_cannot_be_planned_runs_as_stock_between_planned_ones(spark_environment):
    command = [sys.executable, EVENTFUL, WORDNET, "--stock-step", "-r", "spark", *LOCAL]
    done = subprocess.run(command, env=spark_environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert sorted(done.stdout.splitlines()) == stock_rows(EVENTFUL, WORDNET, "--stock-step")
    assert b"step 3 runs as stock mrjob" in done.stderr
    assert b"stock" in done.stderr.partition(b"counter")[2]


@tools
def test_spark_steps_pass_partitioned_parquet_to_each_other(spark_environment, job, tmp_path):
    script = job("""
        def steps(self):
            from mrjob.step import SparkStep
            return [SparkStep(self.store), SparkStep(self.count)]

        def session(self):
            from pyspark.sql import SparkSession
            return SparkSession.builder.getOrCreate()

        def store(self, source, target):
            lines = self.session().read.text(source)
            lines.withColumn("first", lines.value.substr(1, 1)).write.partitionBy("first").parquet(target)

        def count(self, source, target):
            counts = self.session().read.parquet(source).groupBy("first").count()
            counts.write.partitionBy("first").csv(target)
    """)
    (tmp_path / "in").mkdir()
    for number in range(3):
        write(tmp_path / "in" / str(number), "a\nb\nb\n")
    done = lelb("run", script, tmp_path / "in", "-r", "inline", env=spark_environment)
    assert done.stdout == b"3\n6\n"


def test_a_missing_or_failing_spark_submit_is_named(tmp_path):
    missing = refusal("sort", WORDNET, "-r", "spark", "--spark-submit-bin", tmp_path / "nowhere")
    assert "[spark] extra" in missing
    failing = write(tmp_path / "spark-submit", "#!/bin/sh\necho 'JAVA_HOME is not set' >&2; exit 1\n")
    failing.chmod(0o700)
    said = lelb("sort", WORDNET, "-r", "spark", "--spark-submit-bin", failing, code=1).stderr
    assert b"JAVA_HOME is not set" in said


def test_a_step_that_mrjob_cannot_run_on_spark_is_refused_before_spark_starts(tmp_path):
    job = "from mrjob.job import MRJob\nclass Cat(MRJob):\n    def mapper_cmd(self):\n        return 'cat'\n"
    args = ["-r", "spark", "--spark-submit-bin", "false"]
    assert "does not support commands" in refusal(
        "run", write(tmp_path / "cat.py", job), WORDNET, *args, code=2
    )


@pytest.mark.slow
def test_a_master_in_the_settings_counts_and_no_secret_is_logged(tmp_path):
    echoing = write(
        tmp_path / "spark-submit", f'#!/bin/sh\necho "$@" "remote=$SPARK_REMOTE" > {tmp_path}/args\n'
    )
    echoing.chmod(0o700)
    args = ["sort", WORDNET, "-r", "spark", "--spark-submit-bin", echoing, "-Dspark.master=local[7]"]
    environment = {**os.environ, "SPARK_REMOTE": "sc://127.0.0.1:1"}
    verbosely = [sys.executable, EVENTFUL, *args[1:], "-v", "-Dfs.s3a.secret.key=sesame"]
    said = subprocess.run(verbosely, env=environment, capture_output=True).stderr
    given = (tmp_path / "args").read_text()
    assert "--master local[7]" in given and given.endswith("remote=\n")
    assert b"fs.s3a.secret.key" in said and b"sesame" not in said
    assert "contradict each other" in refusal(*args, "--spark-master=yarn", code=2)
    assert "use client mode" in refusal(*args, "-Dspark.submit.deployMode=cluster", code=2)


def test_in_cluster_deploy_mode_a_command_refuses_and_a_job_runs_as_stock():
    from mrjob.spark.runner import SparkMRJobRunner

    from tests.spark.eventful import Eventful

    args = ["-r", "spark", "--spark-master", "yarn", "--spark-deploy-mode", "cluster"]
    assert "use client mode" in refusal("sort", WORDNET, *args, code=2)
    with pytest.warns(UserWarning, match="runs as stock mrjob.*cluster deploy mode"):
        assert type(Eventful([*args, str(WORDNET)]).make_runner()) is SparkMRJobRunner
