"""Real jobs on both versions. A job takes half a minute or more, so each test checks several things."""

import gzip
import re
import shlex
import signal
import subprocess
import sys

import pytest

from benchmarks.backends.cluster import PLAIN_JAVA, WORKERS
from tests.api.test_streaming_scripts import manual_command
from tests.support import (
    AWKWARD,
    JOBS,
    LELB,
    ROOT,
    WORDNET,
    clustered_files,
    gnu_sort,
    joined,
    lelb,
    lines_of,
    parts,
    python_counts,
    shell,
    stock_rows,
    wait_until,
    write,
)

pytestmark = pytest.mark.cluster


def test_wordcount_of_every_kind_of_input_on_a_bare_python_3_8(cluster, on_hadoop, bare_python, tmp_path):
    text = WORDNET.read_bytes()
    members = write(tmp_path / "two.gz", gzip.compress(b"\xef\xbb\xbfa\n") + gzip.compress(text))
    (tmp_path / "odd").mkdir()
    write(tmp_path / "odd" / "f [1], 'x'.txt", AWKWARD)
    stored = cluster.put([members, tmp_path / "odd", write(tmp_path / "empty", b"")], "/words")
    local = write(tmp_path / "g [2], 'y'.txt", b"\xef\xbb\xbfa a\r\n")

    inputs = (f"{stored}/odd/f [1], 'x'.txt", f"{stored}/*.gz", f"{stored}/empty", local, members, WORDNET)
    done = on_hadoop("wordcount", *inputs, "--python-bin", bare_python)

    assert done.stdout == python_counts(AWKWARD, b"a a a a", text, text, text)
    assert {task["kernel"] for task in done.report["maps"] + done.report["reducers"]} == {"stdlib"}
    assert b"only the heads of compressed files" in done.stderr
    assert "tmp/mrjob/" not in cluster.listing("/user")


def test_a_clustered_sort_stays_on_its_nodes(cluster, on_hadoop, tmp_path):
    """A fifth of the rows must move. Were six reducers placed blindly, only one run in 90 would pass."""
    files = clustered_files(tmp_path, 100_000)
    stored = cluster.put(files, "/clustered")
    sort = ("sort", stored, "-o", "/sorted", "--reducers", 6, "--python-bin", sys.executable)
    for _ in range(3):  # on a starved machine, a worker can miss its turn with the scheduler
        before = cluster.bytes_sent()
        report = on_hadoop(*sort, "--overwrite").report
        sent = cluster.bytes_sent() - before
        assert cluster.cat("/sorted") == gnu_sort(*files)
        at_home = all(task["host"] == task["planned_host"] for task in report["maps"] + report["reducers"])
        if at_home and sent < 0.6 * report["shuffled_bytes"]:
            break

    assert report["bound"] and at_home
    assert report["remote_bytes"] < 0.25 * report["shuffled_bytes"]
    assert report["remote_bytes"] < sent < 0.6 * report["shuffled_bytes"]
    assert "/sorted/_SUCCESS" in cluster.listing("/sorted")
    assert b"exists" in on_hadoop(*sort, check=False).stderr


@pytest.mark.stress
def test_sort_of_awkward_bytes_and_a_50_mb_line(on_hadoop, tmp_path):
    files = [write(tmp_path / "bytes", AWKWARD), write(tmp_path / "long", b"m\r" * 25_000_000 + b"\nz\na\n")]
    on_hadoop("sort", *files, "-o", f"file://{tmp_path}/out", "--python-bin", sys.executable)
    assert parts(tmp_path / "out") == gnu_sort(*files)


def test_a_users_job_of_two_steps_through_a_store_on_each_worker(cluster, on_hadoop, bare_python):
    job = JOBS / "frequencies.py"
    store = ("--shuffle", "redis://:open-sesame@{host}")
    with cluster.redis(*WORKERS):
        done = on_hadoop("run", job, WORDNET, *store, "--reducers", 3, "--python-bin", bare_python)
        assert [cluster.redis_cli(host, "dbsize") for host in WORKERS] == ["0"] * 3
    assert sorted(done.stdout.splitlines()) == stock_rows(job, WORDNET)
    assert done.report["counters"][0] == {"input": {"lines": 9000}}
    assert done.report["steps"][0]["shuffled_records"] < done.report["steps"][0]["map_output_records"] * 0.7
    assert "open-sesame" not in f"{done.stderr}{done.report}"
    assert not shell('grep -rl open-sesame --include="*.xml" --include="*.log" "$1" || true', cluster.home)


@pytest.mark.stress
def test_a_limit_through_a_store_on_hdfs(cluster, on_hadoop):
    done = on_hadoop("sort", WORDNET, "--reverse", "--limit", 10, "--offset", 2, "--shuffle", "hdfs:///store")
    assert done.stdout == joined(sorted(lines_of(WORDNET.read_bytes()), reverse=True)[2:12])
    assert done.report["shuffled_bytes"] < WORDNET.stat().st_size / 100
    assert "lelb-" not in cluster.listing("/store")


def test_a_failed_job_shows_the_tasks_error_and_publishes_nothing(cluster, on_hadoop, tmp_path):
    stored = cluster.put([write(tmp_path / "cut.gz", gzip.compress(WORDNET.read_bytes())[:50_000])], "/cut")
    done = on_hadoop("wordcount", stored, "-o", "/failed/out", check=False)
    assert done.returncode == 1
    assert b"cut.gz: the compressed file is cut short\ntracking URL: http://master:" in done.stderr
    assert done.report["status"] == "failed"
    assert " /failed/" not in cluster.listing("/").replace("\n", "/")


def test_a_job_is_private_and_ctrl_c_kills_it_and_leaves_nothing(cluster, tmp_path):
    pause = ("--pause-in", "map", "--marks", tmp_path)
    args = ("run", JOBS / "pausing.py", WORDNET, *pause, "-r", "hadoop", "-o", "/stopped")
    args += ("--shuffle", "hdfs:///store")
    driver_id = tmp_path / "driver"
    command = cluster.command("bash", "-c", 'echo $$ > "$0"; exec "$@"', driver_id, LELB, *args)
    with subprocess.Popen(command, stderr=subprocess.PIPE) as driver:
        wait_until(lambda: list(tmp_path.glob("task@*")), 180)
        meanwhile = cluster.listing("/")
        subprocess.run(["kill", f"-{signal.SIGINT}", driver_id.read_text().strip()], check=True)
        assert driver.communicate()[1] == b"mrjob-lelb: interrupted\n"
    assert driver.returncode == 130
    wait_until(lambda: b"job_" not in cluster.run("hadoop", "job", "-list").stdout)
    for directory in (r"/store/lelb-\w+", r"/user/root/tmp/mrjob/[^/]+"):
        assert re.search(rf"^drwx------ .* {directory}$", meanwhile, flags=re.MULTILINE)
    assert not re.search("stopped|tmp/mrjob/|/store/", cluster.listing("/"))


@pytest.mark.stress
def test_the_manuals_plain_streaming_command(cluster, bare_python, tmp_path):
    for name in ("mrjob_lelb", "streaming_scripts"):
        (tmp_path / name).symlink_to(ROOT / name)
    lelb("sample", "wordcount", WORDNET, "-o", tmp_path / "counts.tsv")
    lelb("plan", tmp_path / "counts.tsv", "-o", tmp_path / "plan.json", "--reducers", 3, "--combine", "never")
    cluster.put([WORDNET], "/user/root/words")
    jar = shlex.join([str(cluster.home / "hadoop-streaming.jar"), "-D", PLAIN_JAVA])
    script = manual_command("hadoop jar").replace('"$STREAMING_JAR"', jar).replace("$STREAMING_JAR", jar)
    # A python3 that has the package installed would hide an archive that never arrives.
    script = script.replace("python3", str(bare_python))
    cluster.run("bash", "-ec", f'cd "$0"\n{script}', tmp_path)

    assert sorted(cluster.cat("counted").splitlines()) == sorted(
        python_counts(WORDNET.read_bytes()).splitlines()
    )
    lelb("wordcount", WORDNET, "--plan", tmp_path / "plan.json", "-o", tmp_path / "planned")
    first = cluster.run("hadoop", "fs", "-cat", "counted/part-00000").stdout
    assert sorted(first.splitlines()) == sorted(
        (tmp_path / "planned" / "part-00000").read_bytes().splitlines()
    )


def test_the_local_job_runner(cluster, on_hadoop):
    local = "mapreduce.framework.name=local" if cluster.yarn else "mapred.job.tracker=local"
    done = on_hadoop("sort", WORDNET, "-D", local, "--reducers", 3, "--maps", 2)
    assert done.stdout == gnu_sort(WORDNET)
    assert not done.report["bound"]


def test_a_dry_run_prints_the_plan_and_the_command(cluster, on_hadoop):
    done = on_hadoop("sort", WORDNET, "--dry-run", "--reducers", 3, "-o", "/dry", "--jobconf", "my.setting=1")
    assert b"worker3" in done.stdout
    assert b"hadoop jar " in done.stdout and b" -D my.setting=1 " in done.stdout
    assert not re.search(r" /\.?dry\b", cluster.listing("/"))
