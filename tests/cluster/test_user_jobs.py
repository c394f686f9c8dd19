"""Users' jobs on a real cluster: each task's own start, and hot keys in pieces."""

import gzip
import json
import random
import shutil

import pytest

from benchmarks.backends.cluster import PLAIN_JAVA
from tests.support import JOBS, ROOT, skew, stock_rows, write
from tests.user_support import OWN_FILES, files_in, script, text_file

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

BENCHMARKS = ROOT / "benchmarks"
EVERY_TASK_STARTS_AFRESH = """
STOP, CHANCE = set(), random.Random()

class J(MRJob):
    FILES_SEEN = []

    def mapper_init(self):
        self.FILES_SEEN.append(1)
        self.skips = os.environ["map_input_file"].endswith(".gz")

    def mapper(self, _, line):
        if not self.skips and line not in STOP:
            yield [line, 1.0], CHANCE.getrandbits(64)
        self.skips = False

    def mapper_final(self):
        yield ["files seen", len(self.FILES_SEEN) + 0.5], 0

    def reducer(self, key, ids):
        self.stdout.write(f"{key} {len(set(ids))}\\n".encode())

if __name__ == "__main__":
    STOP.add("the")
    J.run()
"""
FAILS_ONCE = """
from {module} import {name}

class Retried({name}):
    def mapper_final(self):
        attempt = os.environ.get("mapreduce_task_attempt_id") or os.environ["mapred_task_id"]
        assert not attempt.endswith("_m_000000_0"), "the first map's first attempt fails"

if __name__ == "__main__":
    Retried.run()
"""


def test_every_task_starts_the_script_afresh(cluster, on_hadoop, bare_python, tmp_path):
    files = [text_file(tmp_path / f"in{number}", ["the", "cat"] * 1000) for number in range(4)]
    files.append(write(tmp_path / "in.gz", gzip.compress(b"header\n" + b"row\n" * 60_000)))
    job = script(tmp_path / "job.py", EVERY_TASK_STARTS_AFRESH)
    done = on_hadoop("run", job, *files, "--maps", 2, "--reducers", 2, "--python-bin", bare_python)
    assert done.stdout == b"['cat', 1.0] 4000\n['files seen', 1.5] 1\n['row', 1.0] 60000\n"


def test_only_a_winning_attempts_own_files_join_the_output(cluster, on_hadoop, tmp_path):
    rows = write(tmp_path / "in.jsonl", '{"name": "a"}\n' * 2)
    hadoop = cluster.run("sh", "-c", "command -v hadoop").stdout.decode().strip()
    on_hadoop(
        "run", JOBS / "own_files.py", rows, "--jsonl", "--hadoop", hadoop, "-o", f"file://{tmp_path}/out"
    )
    assert files_in(tmp_path / "out") == OWN_FILES


def test_the_record_delimiter_is_obeyed(cluster, on_hadoop, bare_python, tmp_path):
    if not cluster.yarn:
        pytest.skip("0.20.2 has no such setting")
    source = (BENCHMARKS / "jobs" / "word_count.py").read_text().partition("if __name__")[0]
    job, records = write(tmp_path / "no_main_block.py", source), write(tmp_path / "in", "a;b;a")
    done = on_hadoop(
        "run", job, records, "-D", "textinputformat.record.delimiter=;", "--python-bin", bare_python
    )
    assert sorted(done.stdout.splitlines()) == [b'"a"\t2', b'"b"\t1']


def hot_users(count):
    chance = random.Random(0)
    return ("bot" if chance.random() < 0.4 else f"u{chance.randrange(2000)}" for _ in range(count))


def inputs_of_the_join(directory):
    visits = (f"{user}\tv{number}\t{number % 7}" for number, user in enumerate(hot_users(40_000)))
    users = (f"{user}\tregion{len(user)}" for user in ["bot", *(f"u{number}" for number in range(2000))])
    return text_file(directory / "visits", visits), text_file(directory / "users", users)


def inputs_of_the_visits(directory):
    chance = random.Random(1)
    clicks = ({"user": user, "ts": chance.randrange(10**7), "url": "/"} for user in hot_users(40_000))
    return [text_file(directory / "clicks", map(json.dumps, clicks))]


@pytest.mark.parametrize(
    ("module", "name", "undeclared", "make_inputs"),
    [
        ("join_split", "Join", "join.py", inputs_of_the_join),
        ("visits_split", "VisitsPerUser", "visits_per_user.py", inputs_of_the_visits),
    ],
    ids=["shared", "merge"],
)
def test_a_hot_key_is_split_though_a_map_is_retried(
    cluster, on_hadoop, bare_python, tmp_path, module, name, undeclared, make_inputs
):
    inputs = make_inputs(tmp_path)
    shutil.copy(BENCHMARKS / "jobs" / f"{module}.py", tmp_path)
    job = script(tmp_path / "job.py", FAILS_ONCE.format(module=module, name=name))
    sizes = ("--reducers", 8, "--maps", 2, "--memory", "4M")  # so that the failed attempt has sent blocks
    done = on_hadoop("run", job, *inputs, *sizes, "--python-bin", bare_python)
    assert sorted(done.stdout.splitlines()) == stock_rows(BENCHMARKS / "workloads" / undeclared, *inputs)
    assert any(not task["task_id"].endswith("_0") for task in done.report["maps"])
    assert skew(done.report) <= 1.15


def test_a_failure_shows_its_own_error_and_not_one_that_a_retry_has_cured(on_hadoop, job, tmp_path):
    script = job(f"""
        def mapper(self, _, line):
            if jobconf_from_env("lelb.dir") and not os.path.exists("{tmp_path}/stumbled"):
                os.mkdir("{tmp_path}/stumbled")
                raise TimeoutError("a retry will cure this")
            yield line, 1

        def reducer(self, line, ones):
            raise ConnectionError("the database is down")
    """)
    attempts = ("-Dmapreduce.reduce.maxattempts=2", "-Dmapred.reduce.max.attempts=2")
    said = on_hadoop("run", script, write(tmp_path / "lines", "a\n"), *attempts, check=False).stderr
    assert (tmp_path / "stumbled").exists()
    assert b"the database is down" in said and b"a retry will cure" not in said


def test_a_jar_step_gets_a_directory(cluster, on_hadoop, job, tmp_path):
    """Hadoop's example takes no list of paths."""
    script = job(f"""
        def steps(self):
            from mrjob.step import GENERIC_ARGS, INPUT, OUTPUT, JarStep
            args = ["wordcount", GENERIC_ARGS, INPUT, OUTPUT]
            return [JarStep("{cluster.home}/hadoop-examples.jar", args=args)]
    """)
    (tmp_path / "in").mkdir()
    for number in range(2):
        write(tmp_path / "in" / str(number), "a b b\n")
    assert on_hadoop("run", script, tmp_path / "in", "-D", PLAIN_JAVA).stdout == b"a\t2\nb\t4\n"
