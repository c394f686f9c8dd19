"""`s3://` on one machine, against a real server. tests/cluster/test_s3.py has Hadoop and Spark."""

import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time

import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector

import mrjob_lelb
from benchmarks.io.s3_server import S3Server
from mrjob_lelb._io.s3_files import endpoint
from tests.jobs import longest
from tests.support import (
    FLIGHTS,
    JOBS,
    LELB,
    WORDNET,
    gnu_sort,
    lelb,
    refusal,
    stock_rows,
    wait_until,
    write,
)

pytestmark = pytest.mark.tools

# The command, which at the Nth change to its output kills itself, or the server.
CUT_SHORT = """
import os, signal, sys, threading
from mrjob_lelb._cli import main
from mrjob_lelb._io.s3_files import S3Files
victim, left, lock = int(sys.argv.pop(1)), [int(sys.argv.pop(1))], threading.RLock()
def counting(operation):
    def counted(files, *paths):
        with lock:
            left[0] -= "/out/" in paths[-1]
            if not left[0]:
                left[0] = -1
                os.kill(victim or os.getpid(), signal.SIGKILL)
            return operation(files, *paths)
    return counted
for name in ("create", "rename", "delete"):
    setattr(S3Files, name, counting(getattr(S3Files, name)))
main()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server, nowhere = S3Server(tmp_path_factory.mktemp("s3") / "objects"), os.devnull
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        files = {"AWS_CONFIG_FILE": nowhere, "AWS_SHARED_CREDENTIALS_FILE": nowhere}
        for name, value in {**server.variables, **files}.items():
            patch.setenv(name, value)
        server.start()
        yield server
        server.stop()


class Prefix:
    """A test's own part of the bucket, as pyarrow itself sees it."""

    def __init__(self, client):
        self.client, self.key = client, f"data/{os.urandom(4).hex()}"

    def __str__(self):
        return f"s3://{self.key}"

    def put(self, name, content):
        with self.client.open_output_stream(f"{self.key}/{name}", compression=None) as stream:
            stream.write(content)
        return f"{self}/{name}"

    def get(self, name):
        return self.client.open_input_file(f"{self.key}/{name}").read()

    def names(self):
        found = self.client.get_file_info(FileSelector(self.key, recursive=True, allow_not_found=True))
        return sorted(info.path[len(self.key) + 1 :] for info in found if info.is_file)

    def parts(self, directory):
        return b"".join(self.get(name) for name in self.names() if name.startswith(f"{directory}/part-"))


@pytest.fixture
def s3(server):
    return Prefix(server.client())


def test_a_sort_from_s3_to_s3_through_a_store_there(s3, tmp_path):
    text = WORDNET.read_bytes()
    s3.put("in/plain é+%20.txt", text), s3.put("in/more.gz", gzip.compress(text)), s3.put("in/_skip", b"x")
    planned = ("--reducers=3", "--maps=3", "--algorithm=refined", "--shuffle", f"{s3}/store")
    kept = ("--report", tmp_path / "report", "--save-plan", tmp_path / "plan")
    done = lelb("sort", f"{s3}/in/", "-o", f"{s3}/out".replace("s3:", "s3a:"), *planned, *kept, "-v")
    assert s3.parts("out") == gnu_sort(WORDNET, WORDNET)
    assert [name for name in s3.names() if not name.startswith(("in/", "out/part-"))] == ["out/_SUCCESS"]
    assert (
        b"sesame" not in done.stderr + (tmp_path / "report").read_bytes() + (tmp_path / "plan").read_bytes()
    )
    assert "add --overwrite" in refusal("sort", f"{s3}/in", "-o", f"{s3}/out")
    assert "holds this run's input" in refusal("sort", f"{s3}/out/part-*", "-o", f"{s3}/out", "--overwrite")
    assert "no job's output" in refusal("sort", "-o", f"{s3}/in", "--overwrite")
    lelb("sort", "-o", f"{s3}/out", "--overwrite", "-r", "local", stdin=b"b\na\n")
    assert s3.parts("out") == b"a\nb\n"


def test_partitions_are_written_replaced_and_read_back(s3, tmp_path):
    rows = [{"n": n, "k": ["../x", "é %41", None][n % 3]} for n in range(30)]
    pq.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "in.parquet")
    lelb("sort", tmp_path / "in.parquet", "--limit", 2, "-o", f"{s3}/out", "--partition-by", "n")
    again = ("-o", f"{s3}/out", "--partition-by", "k", "--overwrite", "--reducers", 2, "-r", "local")
    lelb("sort", tmp_path / "in.parquet", "-k", "n:n", *again)
    directories = {"out", "out/k=..%2Fx", "out/k=é%20%2541", "out/k=__HIVE_DEFAULT_PARTITION__"}
    assert {name.rpartition("/")[0] for name in s3.names()} == directories
    lake = pyarrow.dataset.dataset(f"{s3.key}/out", filesystem=s3.client, partitioning="hive")
    assert lake.to_table().sort_by("n").to_pylist() == rows
    printed = lelb("sort", f"{s3}/out", "-k", "n:n", "--output-format", "jsonl").stdout
    assert list(map(json.loads, printed.splitlines())) == rows


def test_parquet_one_file_and_the_result_in_python(s3):
    pq.write_table(
        pyarrow.csv.read_csv(FLIGHTS), f"{s3.key}/in.parquet", filesystem=s3.client, row_group_size=500
    )
    origins = pyarrow.csv.read_csv(FLIGHTS)["origin"].value_counts().to_pylist()
    options = mrjob_lelb.Options(output_file=f"{s3}/one.parquet", overwrite=True, maps=2, reducers=2)
    s3.put("one.parquet", b"old")
    result = mrjob_lelb.group(f"{s3}/in.parquet", keys="origin", options=options)
    assert list(result.rows()) == sorted(tuple(each.values()) for each in origins)
    assert pq.read_table(io.BytesIO(s3.get("one.parquet"))) == result.to_arrow()
    assert s3.names() == ["in.parquet", "one.parquet"]


def test_a_users_job_resumes_from_a_checkpoint_there(s3):
    args = ("run", JOBS / "frequencies.py", s3.put("in", WORDNET.read_bytes()), "--checkpoint", f"{s3}/kept")
    lelb(*args, "-o", f"{s3}/out")
    assert b"step 1 came from the checkpoint" in lelb(*args, "-o", f"{s3}/again").stderr
    assert sorted(s3.parts("again").splitlines()) == stock_rows(JOBS / "frequencies.py", WORDNET)
    assert s3.parts("out") == s3.parts("again")


def test_apply(s3):
    table = (s3.put("flights.csv", FLIGHTS.read_bytes()), "--csv", "--header", "-k", "origin")
    lelb("apply", f"{longest.__file__}:longest", *table, "-o", f"{s3}/out")
    assert longest.rows_in(s3.parts("out")) == longest.expected(FLIGHTS)


def test_a_stock_step_and_a_tasks_own_files(s3, job):
    script = job("""
        def steps(self):
            return [MRStep(mapper_cmd="tr a-z A-Z"), MRStep(mapper=self.note)]

        def note(self, _, line):
            with open(jobconf_from_env("mapreduce.task.output.dir") + "/" + line, "w") as own:
                own.write("mine")
            yield line, 1
    """)
    lelb("run", script, s3.put("in.gz", gzip.compress(b"a\n")), "-o", f"{s3}/out", "-r", "local")
    assert (s3.parts("out"), s3.get("out/A")) == (b'"A"\t1\n', b"mine")


def test_a_listing_of_more_than_one_page(s3):
    for number in range(1001):
        s3.client.create_dir(f"{s3.key}/{number:04}", recursive=False) if number else s3.put("0000/a", b"a\n")
    s3.put("1000/b", b"b\n")
    assert lelb("sort", f"{s3}/?00[0]/*").stdout == b"a\nb\n"


def test_what_is_wrong_gets_one_line(s3, server, job):
    source = s3.put("in", b"a\n")
    assert "there is no bucket none" in refusal("sort", "s3://none/in")
    assert "there is no bucket none" in refusal("sort", source, "-o", "s3://none/out")
    assert "no such file or directory" in refusal("sort", f"{s3}/none")
    assert "name a directory inside" in refusal("sort", source, "-o", "s3://data/", code=2)
    denied = refusal("sort", source, env={**os.environ, "AWS_SECRET_ACCESS_KEY": "wrong-sesame"})
    assert f"{source}: cannot read: access is denied; check the credentials" in denied
    assert "sesame" not in denied + refusal("sort", "s3://user:sesame@data/in", code=2)
    failing = job("def reducer(self, key, lines): yield 1, 1; raise ValueError")
    lelb("run", failing, source, "-o", f"{s3}/out", code=1)
    assert s3.names() == ["in"]


def test_a_profile_gives_the_keys_and_may_give_the_endpoint(s3, server, tmp_path, monkeypatch):
    given, source = server.variables, s3.put("in", b"a\n")
    keys = "".join(f"{name.lower()}={given[name]}\n" for name in given if "ACCESS_KEY" in name)
    config = write(tmp_path / "config", f"[profile own]\nendpoint_url={given['AWS_ENDPOINT_URL']}\n{keys}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config)), monkeypatch.setenv("AWS_PROFILE", "own")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert lelb("sort", source).stdout == b"a\n"
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert endpoint() == given["AWS_ENDPOINT_URL"]


@pytest.mark.parametrize(("attempts", "code"), [("12", 0), ("2", 1)])
def test_the_server_stops_in_the_middle_of_a_job(s3, server, job, tmp_path, attempts, code):
    script = job(f"""
        def mapper(self, _, line):
            yield line, 1

        def reducer_init(self):
            open("{tmp_path}/reducing", "w").close()
            while not os.path.exists("{tmp_path}/stopped"):
                pass

        def reducer(self, line, ones):
            yield line, sum(ones)
    """)
    args = ["run", script, s3.put("in", b"a\nb\na\n"), "-o", f"{s3}/out"]
    environment = {**os.environ, "AWS_MAX_ATTEMPTS": attempts}
    with subprocess.Popen([LELB, *args], env=environment, stderr=subprocess.PIPE) as running:
        wait_until((tmp_path / "reducing").exists)
        server.stop()
        (tmp_path / "stopped").touch()
        running.wait() if code else time.sleep(1)
        server.start()
        said = running.stderr.read().decode()
    assert running.returncode == code, said
    if code:
        assert f"cannot reach http://{server.address}" in said and said.count("\n") == 1
        assert not s3.parts("out")
        lelb(*args)
    assert s3.parts("out") == b'"a"\t2\n"b"\t1\n'


def read_or_refused(path):
    printed = io.BytesIO()
    try:
        mrjob_lelb.sort(path, stdout=printed, options=mrjob_lelb.Options(in_process=True))
    except mrjob_lelb.LELBError as error:
        assert "is not whole" in str(error) or "no such file" in str(error)
        return None
    return printed.getvalue()


@pytest.mark.parametrize("victim", ["command", "server"])
@pytest.mark.parametrize("replaces", [False, True])
def test_publishing_is_cut_short_at_any_point(server, tmp_path, victim, replaces):
    new, old = b"".join(b"new %d\n" % n for n in range(9)), b"old 0\nold 1\nold 2\n"
    source, refused = write(tmp_path / "in", new), 0
    for change in range(1, 20) if victim == "command" else (1, 4 + 3 * replaces):
        s3 = Prefix(server.client())
        before = {f"part-0000{n}": line for n, line in enumerate(old.splitlines(True))} | {"_SUCCESS": b""}
        for name in before if replaces else ():
            s3.put(f"out/{name}", before[name])
        args = ["sort", source, "--reducers=2", "-o", f"{s3}/out", *["--overwrite"] * replaces]
        process = str(server.process.pid if victim == "server" else 0)
        environment = {**os.environ, "AWS_MAX_ATTEMPTS": "1", "TMPDIR": str(tmp_path)}
        code = subprocess.run(
            [sys.executable, "-c", CUT_SHORT, process, str(change), *args], env=environment
        ).returncode
        if not code:
            break
        assert code == (1 if victim == "server" else -signal.SIGKILL)
        if victim == "server":
            server.stop(), server.start()
        if "out/_SUCCESS" in s3.names():
            assert s3.parts("out") in (old, new)
        for path in (f"{s3}/out", f"{s3}/out/part-*"):
            read = read_or_refused(path)
            assert read in (None, old if replaces else None)
        refused += "out/_PUBLISHING" in s3.names()
        if replaces and read is None:  # a run that fails repairs it too, and so the new output is not lost
            assert "add --overwrite" in refusal(*args[:-1])
            assert read_or_refused(f"{s3}/out") == new
            continue
        lelb(*args)
        assert s3.parts("out") == new
        assert [name for name in s3.names() if name.startswith("out/_")] == ["out/_SUCCESS"]
    assert refused >= (4 if victim == "command" else 1)


def test_old_parts_never_pass_for_new_ones_whose_stage_has_expired(s3):
    s3.put("out/part-00000", b"new\n"), s3.put("out/part-00001", b"old\n")
    names = ["part-00000", "part-00001"]
    s3.put(
        "out/_PUBLISHING", json.dumps([".out.lelb-00000000/parts", dict.fromkeys(names, 4), names]).encode()
    )
    assert b"its parts were removed" in lelb("sort", "-o", f"{s3}/out", stdin=b"a\n").stderr
    assert s3.parts("out") == b"a\n"
