import re
import subprocess
import sys
from collections import Counter

import pytest

import mrjob_lelb
from tests.support import AWKWARD, FLIGHTS, ROOT, WORDNET, coreutils_counts, gnu_sort, shell, write

SCRIPTS = ROOT / "streaming_scripts"


def manual_command(containing):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/reference/streaming-scripts.md").read_text())
    return next(block for block in blocks if containing in block)


def piped(job, file, *plan):
    pipeline = f'"$1" "$2"/{job}_mapper.py "${{@:4}}" < "$3" | sort | "$1" "$2"/{job}_reducer.py'
    return shell(pipeline, sys.executable, SCRIPTS, file, *plan)


def planned(tmp_path, job, file, *args, reducers):
    mrjob_lelb.sample(job, file, tmp_path / "counts", args=args, options=mrjob_lelb.Options(nodes=3))
    mrjob_lelb.plan(tmp_path / "counts", tmp_path / "plan", options=mrjob_lelb.Options(reducers=reducers))
    return tmp_path / "plan"


def test_the_manuals_pipe():
    counted = shell(f'cd "$1"\n{manual_command("LC_ALL=C sort")}', ROOT)
    assert sorted(counted.splitlines()) == sorted(coreutils_counts(WORDNET).splitlines())


def test_any_bytes_pass_through_the_pipes(tmp_path):
    file = write(tmp_path / "bytes", AWKWARD)
    assert piped("sort", file) == gnu_sort(file)
    assert sorted(piped("wordcount", file).split(b"\n")) == sorted(coreutils_counts(file).split(b"\n"))


def test_a_sort_by_a_plans_keys_and_ranges(tmp_path):
    plan = planned(tmp_path, "sort", FLIGHTS, "-t,", "-k13", reducers=7)
    assert piped("sort", FLIGHTS, plan) == gnu_sort("-t,", "-k13,13", FLIGHTS)


@pytest.mark.slow
@pytest.mark.parametrize("reducers", [1, 3, 62])
def test_tokens_reach_every_reducer_by_hadoops_arithmetic(tmp_path, reducers):
    plan = planned(tmp_path, "wordcount", WORDNET, reducers=reducers)
    mapped = shell('"$1" "$2" "$3" < "$4"', sys.executable, SCRIPTS / "wordcount_mapper.py", plan, WORDNET)
    tokens = sorted({line.partition(b"\t")[0] for line in mapped.splitlines()})
    hashes = [sum(byte * 31**place for place, byte in enumerate(reversed(token))) for token in tokens]
    assert [value % 2**31 % reducers for value in hashes] == list(range(reducers))


def test_words_follow_a_plans_stripes(tmp_path):
    plan = planned(tmp_path, "wordcount", write(tmp_path / "other", "other\nwords\nhere\n"), reducers=4)
    mapped = shell('"$1" "$2" "$3" < "$4"', sys.executable, SCRIPTS / "wordcount_mapper.py", plan, WORDNET)
    words_of_token = Counter(line.partition(b"\t")[0] for line in mapped.splitlines())
    assert len(words_of_token) == 4 and max(words_of_token.values()) < 1.1 * words_of_token.total() / 4
    assert sorted(piped("wordcount", WORDNET, plan).splitlines()) == sorted(
        coreutils_counts(WORDNET).splitlines()
    )


def test_a_reducer_refuses_unsorted_input():
    command = [sys.executable, SCRIPTS / "wordcount_reducer.py"]
    done = subprocess.run(command, input=b"b\t1\na\t1\nb\t1\n", capture_output=True)
    assert done.returncode == 1
    assert b"not sorted" in done.stderr
