"""What we ask of Hadoop, and what we make of its answers, with no cluster."""

import contextlib
import subprocess
import sys
import time
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import pytest

from mrjob_lelb._backends.hadoop import stock_inputs
from mrjob_lelb._backends.hadoop.client import Client
from mrjob_lelb._backends.hadoop.command import tuned_command
from mrjob_lelb._backends.hadoop.containers import Settings, container_for
from mrjob_lelb._backends.hadoop.jobconf import asks_for_encryption
from mrjob_lelb._backends.hadoop.placement import SHUFFLE_PLUGIN, Abilities, choose_placement
from mrjob_lelb._backends.hadoop.submission import describe_failure
from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.plan import PLAIN_WORDS, unplanned
from mrjob_lelb._engine.spec import Code, Shuffle, Spec
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.hadoop_files import HadoopFiles
from mrjob_lelb._io.splits import Source, Span, Split
from mrjob_lelb._mrjob.hadoop import HadoopRunner
from mrjob_lelb.jobs.wordcount import WordCount
from tests.support import write

MB = 1 << 20
HOSTS = ["a", "b", "c"]
YARN = Abilities("yarn", "3.4.2", renames_atomically=True)
CLASSIC = Abilities("classic", "0.20.2", renames_atomically=True)


def spec_of(local_share=0.8, **changes):
    plan = unplanned(PLAIN_WORDS, HOSTS, 3)
    spec = Spec(
        code=Code("kernel"),
        plan=replace(plan, algorithm="refined", facts={"local": local_share, "total": 1}),
        sources=[Source("in", "", "hdfs://second/in", 300 * MB)],
        splits=[Split(node, [Span(0, node * 100 * MB, (node + 1) * 100 * MB)]) for node in range(3)],
        hosts=HOSTS,
        budget=Budget(256 * MB),
        job_dir="hdfs://first/job",
    )
    return replace(spec, **changes)


def settings_of(job=(), site=()):
    job, site = dict(job), dict(site)
    return Settings(lambda name: job.get(name, ""), lambda name: job.get(name) or site.get(name, ""))


def command_for(cluster, spec, job=(), site=(), is_plain=True):
    """The command, and its properties."""
    given = [arg for name, value in dict(job).items() for arg in ("-D", f"{name}={value}")]
    with HadoopRunner.of(
        WordCount(["-r", "hadoop", "--no-conf", "--hadoop-bin", "hadoop", *given])
    ) as runner:
        runner.use_files(LocalFiles(), cluster.version, f"{runner.local_scratch}/cluster")
        placement, on_yarn = choose_placement(spec, cluster), cluster.framework == "yarn"
        command = tuned_command(
            runner, spec, "viewfs://all/out", placement, settings_of(job, site), on_yarn, is_plain
        )
    return command, dict(value.split("=", 1) for flag, value in zip(command, command[1:]) if flag == "-D")


def test_on_yarn_tasks_claim_and_nothing_waits():
    command, properties = command_for(YARN, spec_of(), job={"my.setting": "1", "mapred.reduce.tasks": "9"})
    assert properties[SHUFFLE_PLUGIN] == "lelb.ClaimingShuffle"
    assert (properties["mapreduce.job.reduces"], properties["lelb.spare.maps"]) == ("4", "1")
    assert properties["lelb.claim.splits"] == "true" and properties["my.setting"] == "1"
    assert not {"lelb.announce", "mapred.reduce.tasks"} & set(properties)
    last_generic = max(place for place, arg in enumerate(command) if arg in ("-D", "-files", "-libjars"))
    assert last_generic < command.index("-inputformat")


@pytest.mark.parametrize("cluster", [YARN, CLASSIC])
def test_the_optimising_compiler_stays_where_a_cipher_may_need_it(cluster):
    assert "TieredStopAtLevel" in " ".join(command_for(cluster, spec_of())[0])
    assert "TieredStopAtLevel" not in " ".join(command_for(cluster, spec_of(), is_plain=False)[0])
    assert asks_for_encryption(settings_of(site={"hadoop.rpc.protection": "privacy"}))
    assert asks_for_encryption(settings_of(job={"mapreduce.shuffle.ssl.enabled": "true"}))
    assert not asks_for_encryption(settings_of(site={"hadoop.rpc.protection": "authentication"}))


def test_a_task_parses_only_the_splits_that_it_asks_for():
    spec = spec_of()
    damaged = spec.dumps().replace(b"[0, [[0, 0, ", b"[0, [[?, 0, ")
    loaded = Spec.loads(damaged)
    assert (len(loaded.splits), loaded.splits[1:], loaded.splits[-1]) == (3, spec.splits[1:], spec.splits[2])
    assert [source.path for source in loaded.sources] == ["hdfs://second/in"]
    with pytest.raises(ValueError):
        loaded.splits[0]


def test_a_server_that_the_client_keeps_trying_is_named():
    line = (
        "26/12/29 INFO ipc.Client: Retrying connect to server: master/10.77.0.1:8032. Already tried 3 time(s)"
    )
    for times, named in ((2, None), (10, "master:8032")):
        client = Client(["printf", "%s\n", *[line] * times], {"PATH": "/bin:/usr/bin"}, None)
        client.wait(lambda: None)
        assert client.unreachable == named


def test_on_0_20_reducers_announce_and_names_are_the_old_ones():
    command, properties = command_for(CLASSIC, spec_of())
    assert properties["lelb.announce"] == properties["lelb.claim.splits"] == "true"
    assert (properties["mapred.reduce.tasks"], properties["lelb.spare.maps"]) == ("3", "0")
    assert properties["mapred.reduce.slowstart.completed.maps"] == "0"
    assert "-files" not in command and command.count("-cacheFile") >= 3


@pytest.mark.parametrize(
    ("cluster", "spec", "maps_claim", "said"),
    [
        (YARN._replace(shuffle_plugin="my.Own"), spec_of(), True, "a shuffle plugin of its own, my.Own"),
        (YARN._replace(version="2.2.0"), spec_of(), True, "needs Hadoop 2.3"),
        (YARN._replace(renames_atomically=False), spec_of(), False, "--hadoop-tmp-dir"),
        (YARN._replace(framework="local"), spec_of(), False, "only one host"),
        (YARN, spec_of(local_share=0.35), True, "no locality to gain"),
    ],
)
def test_where_reducers_cannot_claim_the_job_runs_as_usual_and_says_so(cluster, spec, maps_claim, said):
    properties = command_for(cluster, spec)[1]
    assert SHUFFLE_PLUGIN not in properties and properties["mapreduce.job.reduces"] == "3"
    assert ("lelb.claim.splits" in properties) == maps_claim
    assert said in choose_placement(spec, cluster).note


def test_every_file_system_of_the_job_gets_a_token():
    name = "mapreduce.job.hdfs-servers"
    spec = spec_of(shuffle=Shuffle(store="hdfs://third/store"))
    servers = command_for(YARN, spec, site={name: "hdfs://usual"})[1][name]
    assert servers == "hdfs://usual,hdfs://first/,hdfs://second/,hdfs://third/,viewfs://all/"
    command, _ = command_for(YARN, spec_of(shuffle=Shuffle(store="redis://:secret@host")))
    assert "secret" not in " ".join(command)


@pytest.mark.parametrize(
    ("budget", "job", "site", "size", "heap"),
    [
        (256, {}, {"mapreduce.map.memory.mb": "-1"}, 1024, 468),
        (256, {}, {"mapreduce.map.memory.mb": "4096", "mapreduce.map.java.opts": "-Xmx3277m"}, 4096, 2048),
        (2048, {}, {}, 2608, 260),
        (256, {}, {"mapreduce.task.io.sort.mb": "512"}, 1228, 672),
        (256, {"mapred.child.java.opts": "-Xmx100m -Xmx2G"}, {}, 2604, 2048),
        (256, {"mapreduce.map.memory.mb": "700"}, {}, 700, 260),
    ],
)
def test_the_heap_and_pythons_budget_are_sized_together(budget, job, site, size, heap):
    assert container_for("map", Budget(budget * MB), settings_of(job, site)) == (size, heap)


def test_the_clusters_java_options_stay_but_for_its_heap():
    site = {"mapreduce.reduce.java.opts": "-Xms800m -Dzone=UTC -Xmx820m"}
    options = command_for(YARN, spec_of(), site=site)[1]["mapreduce.reduce.java.opts"]
    assert options.endswith(" -Dzone=UTC -Xmx468m") and options.count("-Xm") == 1


def test_a_stock_steps_inputs_may_be_many_and_have_commas(tmp_path):
    assert stock_inputs.fit_a_command_line(["hdfs:///a", "hdfs:///b"])
    assert not stock_inputs.fit_a_command_line(["hdfs:///a,b"])
    assert not stock_inputs.fit_a_command_line([f"hdfs:///logs/of/a/long/day/{n}" for n in range(1000)])
    globs = [stock_inputs.glob_for(LocalFiles(), path, has_escapes=True) for path in ("/a,b", "/<c>*&")]
    listed = ElementTree.fromstring(stock_inputs.as_conf_file(globs)).findtext("property/value")
    assert listed == r"/a\,b,/<c>\\*&"


def test_without_escapes_a_name_is_refused_rather_than_taken_for_another(tmp_path):
    starred = str(write(tmp_path / "a*", b""))
    assert stock_inputs.glob_for(LocalFiles(), starred, has_escapes=False) == f"{tmp_path}/a?"
    write(tmp_path / "ab", b"")
    with pytest.raises(LELBError, match="cannot tell the name from others"):
        stock_inputs.glob_for(LocalFiles(), starred, has_escapes=False)


def test_an_object_has_one_time_whether_listed_or_asked_for(monkeypatch):
    files = HadoopFiles("")
    times = {"list": "1700000000123", "stat": "1700000000000"}
    monkeypatch.setattr(files, "ask", lambda operation, path: [path, "false", "5", times[operation]])
    assert files.children("s3a://bucket/a") == [files.stat("s3a://bucket/a")]
    assert files.children("hdfs://first/a") != [files.stat("hdfs://first/a")]


def test_a_failed_attempt_is_told_by_step_phase_status_and_stderr():
    log = (
        "26/01/02 09:11:05 INFO mapreduce.Job: Task Id : attempt_1_0001_r_000001_0, Status : FAILED\n"
        "Error: java.lang.RuntimeException: PipeMapRed.waitOutputThreads(): subprocess failed with code 7\n"
        "\tat org.apache.hadoop.streaming.PipeMapRed.waitOutputThreads(PipeMapRed.java:326)\n\n"
        "26/01/02 09:11:06 INFO mapreduce.Job: Task Id : attempt_1_0001_m_000000_0, Status : FAILED\n"
        "AttemptID:attempt_1_0001_m_000000_0 Timed out after 20 secs\n"
    )
    client = Client(["printf", "%s", log], {}, None)
    client.wait(lambda: None)
    exited, stuck = (describe_failure(1, *failed, b"no\n") for failed in client.failed_attempts().items())
    assert exited.startswith("step 2: a reduce task exited with status 7 ") and exited.endswith(":\nno")
    assert stuck.startswith("step 2: a map task failed: ") and "Timed out after 20 secs" in stuck


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the heart always beats")
@pytest.mark.parametrize(("pause", "is_alive"), [(0.01, True), (60, False)])
def test_the_heart_beats_while_a_child_process_wakes_and_stops_when_it_is_stuck(pause, is_alive):
    script = f"""
import os, sys, time
from mrjob_lelb._backends.hadoop.heartbeat import start_heartbeat
if not (child := os.fork()):
    while True:
        time.sleep({pause})
start_heartbeat(0.4, b"beat")
sys.stdin.read()
os.kill(child, 9)
"""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as task, contextlib.closing(task.stdin):
        if is_alive:
            assert task.stderr.read(4 * 8) == b"beat" * 8
        else:
            task.stderr.read(4)
            time.sleep(1)  # twenty pauses
            task.stdin.close()
            assert task.stderr.read().count(b"beat") < 5
