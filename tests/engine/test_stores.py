"""The shuffle through files and through a real Redis server."""

import json
import os
import signal
import socket
import subprocess

import pytest
import redis

from mrjob_lelb._engine.stores import open_store
from tests.driver.test_faults import paused
from tests.support import JOBS, WORDNET, lelb, python38, python_counts, refusal, reported, wait_until, write

PASSWORD = "open-sesame"


class Server:
    def __init__(self, port):
        self.port = port
        self.uri = f"redis://:{PASSWORD}@127.0.0.1:{port}"
        self.client = redis.Redis("127.0.0.1", port, password=PASSWORD, retry=None)

    def start(self, *more):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", PASSWORD]
        self.process = subprocess.Popen(["redis-server", *settings, *more], stdout=subprocess.PIPE)
        next(line for line in self.process.stdout if b"Ready to accept" in line)

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def blocks(self):
        return [(key, field) for key in self.client.keys("*") for field in self.client.hkeys(key)]


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        started = Server(free.getsockname()[1])
    started.start()
    yield started
    if started.process.returncode is None:
        started.stop()


def after_the_first_map(tmp_path, uri):
    """One map has stored its blocks, and the other waits."""
    return paused(
        tmp_path,
        "map",
        "--only-first",
        "--maps",
        "2",
        "--workers",
        "2",
        "--shuffle",
        uri,
        "-o",
        tmp_path / "out",
    )


def failure(driver, tmp_path):
    (tmp_path / "marks" / "go").touch()
    said = driver.communicate()[1].decode()
    assert driver.returncode == 1 and said.count("\n") == 1
    assert not (tmp_path / "out").exists()
    return said


@pytest.mark.parametrize("runner", ["inline", "local"])
@pytest.mark.parametrize(
    "job", [("wordcount",), ("sort",), ("run", JOBS / "frequencies.py")], ids=lambda job: job[0]
)
@pytest.mark.tools
def test_every_layout_gives_the_same_bytes_and_is_empty_afterwards(tmp_path, server, job, runner):
    expected = lelb(*job, WORDNET).stdout
    for uri in (f"file://{tmp_path}", server.uri):
        assert lelb(*job, WORDNET, "-r", runner, "--nodes", 2, "--shuffle", uri).stdout == expected
    assert server.client.info("commandstats")["cmdstat_hmget"]["calls"] > 0
    assert not {"cmdstat_keys", "cmdstat_scan", "cmdstat_hgetall"} & set(server.client.info("commandstats"))
    assert not server.client.keys() and not list(tmp_path.iterdir())


@pytest.mark.tools
def test_the_report_shows_the_overlap_and_no_password(tmp_path, server):
    run = ("sort", *[WORDNET] * 20, "--nodes", 2, "--combine", "always", "--shuffle", server.uri)
    assert reported(tmp_path, *run, "--no-overlap")[1]["overlap_seconds"] == 0
    report = reported(tmp_path, *run, "--save-plan", tmp_path / "plan")[1]
    assert report["overlap_seconds"] > 0
    assert PASSWORD not in json.dumps(report) + (tmp_path / "plan").read_text()


@pytest.mark.parametrize(("harm", "said"), [("hdel", "a block is missing"), ("hset", "a block is damaged")])
@pytest.mark.tools
def test_a_missing_or_altered_object_fails_the_job(tmp_path, server, harm, said):
    with after_the_first_map(tmp_path, server.uri) as (driver, _):
        key, field = wait_until(server.blocks)[0]
        assert server.client.ttl(key) > 0
        getattr(server.client, harm)(key, field, *[server.client.hget(key, field)[::-1]] * (harm == "hset"))
        assert f"redis://:***@127.0.0.1:{server.port}: {said}" in failure(driver, tmp_path)
    assert not server.client.keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("harm", "said"), [(os.remove, "No such file"), (lambda path: os.truncate(path, 9), "damaged")]
)
def test_a_missing_or_cut_file_fails_the_job(tmp_path, harm, said):
    with after_the_first_map(tmp_path, f"file://{tmp_path}/store") as (driver, _):
        harm(wait_until(lambda: [path for path in tmp_path.glob("store/*/*") if path.stat().st_size > 9])[0])
        message = failure(driver, tmp_path)
    assert f"shuffle store file://{tmp_path}/store" in message and said in message
    assert not list((tmp_path / "store").iterdir())


@pytest.mark.tools
def test_a_full_server_fails_the_job(tmp_path, server):
    server.client.config_set("maxmemory", "2mb")
    said = refusal("sort", *[WORDNET] * 20, "--shuffle", server.uri, "-o", tmp_path / "out")
    assert f"127.0.0.1:{server.port}" in said and "maxmemory" in said and PASSWORD not in said
    assert not server.client.keys() and not list(tmp_path.iterdir())


@pytest.mark.tools
def test_a_server_that_is_gone_or_refuses_is_named(server):
    assert "wrong" not in refusal("sort", WORDNET, "--shuffle", server.uri.replace(PASSWORD, "wrong"))
    server.stop()
    assert f"shuffle store redis://:***@127.0.0.1:{server.port}" in refusal(
        "sort", WORDNET, "--shuffle", server.uri
    )


@pytest.mark.tools
def test_a_server_in_cluster_mode_is_refused_before_any_work(tmp_path, server):
    server.stop()
    with socket.create_server(("127.0.0.1", 0)) as free:
        bus = str(free.getsockname()[1])
    server.start("--cluster-enabled", "yes", "--cluster-port", bus, "--dir", str(tmp_path))
    assert "is in cluster mode" in refusal("wordcount", WORDNET, "--shuffle", server.uri)


@pytest.mark.tools
def test_the_redis_py_that_we_ship_works_on_python_3_8(server):
    on_3_8 = ("-r", "local", "--python-bin", python38(), "--shuffle", server.uri)
    assert lelb("wordcount", WORDNET, *on_3_8).stdout == python_counts(WORDNET.read_bytes())


def test_a_file_store_is_private(tmp_path):
    open_store(f"file://{tmp_path}/{{host}}", "job", None).check(["a.example.org"])
    assert (tmp_path / "a.example.org" / "lelb-job").stat().st_mode & 0o777 == 0o700


@pytest.mark.tools
def test_a_brief_outage_is_retried(tmp_path, server):
    file = write(tmp_path / "in", "a a")
    with paused(tmp_path, "map", "--shuffle", server.uri, input=file) as (driver, _):
        server.stop()
        (tmp_path / "marks" / "go").touch()
        with pytest.raises(subprocess.TimeoutExpired):
            driver.wait(0.5)
        server.start()
        assert driver.communicate()[0] == b'"a"\t2\n'


@pytest.mark.tools
def test_jobs_that_share_a_store_leave_each_other_alone_and_ctrl_c_cleans_up(tmp_path, server):
    with after_the_first_map(tmp_path, server.uri) as (driver, _):
        blocks = wait_until(server.blocks)
        assert lelb("wordcount", "--shuffle", server.uri, stdin=b"a").stdout == b"a\t1\n"
        assert set(blocks) <= set(server.blocks())
        driver.send_signal(signal.SIGINT)
        assert driver.wait() == 130
    assert not server.client.keys()


@pytest.mark.slow
def test_blocks_are_pushed_to_their_owners_store(tmp_path):
    uri = f"file://{tmp_path}/stores/{{host}}"
    with paused(tmp_path, "reduce", "--nodes", "3", "--shuffle", uri) as (driver, _):
        hosts = {path.parents[1].name for path in tmp_path.glob("stores/*/*/*")}
        (tmp_path / "marks" / "go").touch()
        assert driver.communicate()[0] == lelb("run", JOBS / "pausing.py", WORDNET).stdout
    assert hosts == {"node1", "node2", "node3"}
    assert not list(tmp_path.glob("stores/*/*"))


@pytest.mark.parametrize("uri", ["/a/path", "hdfs:///shuffle"])
def test_a_store_that_cannot_serve_is_wrong_usage(uri):
    assert uri in refusal("sort", WORDNET, "--shuffle", uri, code=2)
