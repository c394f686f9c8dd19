"""Files that stock mrjob misreads with exit 0."""

import bz2
import gzip
import io
import os
import subprocess
import zipfile

import pytest

from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from tests.support import JOBS, LELB, WORDNET, gnu_sort, joined, lelb, refusal, write

RUNNERS = pytest.mark.parametrize("runner", ["inline", "local"])
COMMANDS = pytest.mark.parametrize(
    "command", [("wordcount",), ("sort",), ("run", JOBS / "pausing.py")], ids=lambda c: c[0]
)


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("inside.txt", content)
    return archive.getvalue()


@pytest.mark.slow
@COMMANDS
@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("cut.gz", gzip.compress(WORDNET.read_bytes())[:50_000], "cut short"),
        ("cut.bz2", bz2.compress(b"a b\n" * 100)[:-5], "cut short"),
        ("nothing.gz", b"", "cut short"),
        ("plain.gz", b"a b\n", "damaged"),
        ("archive.txt", zipped("a b"), "a zip archive"),
        ("archive.gz", gzip.compress(zipped("a b")), "a zip archive"),
        ("unnamed", gzip.compress(b"a b"), "suffix .gz"),
        ("wide.txt", "a b".encode("utf-16"), "UTF-16 text; say --encoding utf-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_whole_text_is_refused_by_name(tmp_path, command, name, content, said):
    message = refusal(*command, WORDNET, write(tmp_path / name, content), "-o", tmp_path / "out")
    assert f"{name}: " in message and said in message
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.slow
@RUNNERS
@pytest.mark.parametrize(
    ("name", "content", "counts"),
    [
        ("two.gz", gzip.compress(b"a\n") + gzip.compress(b"b\n"), b"a\t1\nb\t1\n"),
        ("two.bz2", bz2.compress(b"a\n") + bz2.compress(b"b\n"), b"a\t1\nb\t1\n"),
        ("mark", b"\xef\xbb\xbfa a\r\n", b"a\t2\n"),
        ("bytes", b"caf\xc3\xa9 \xff \0", b"\0\t1\ncaf\xc3\xa9\t1\n\xff\t1\n"),
        ("f [1], 'x'.txt", b"a", b"a\t1\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_text_is_counted(tmp_path, runner, name, content, counts):
    assert lelb("wordcount", write(tmp_path / name, content), "-r", runner).stdout == counts


@pytest.mark.slow
@RUNNERS
def test_a_lone_cr_ends_no_line(tmp_path, runner):
    assert lelb("sort", write(tmp_path / "in", b"b\ra\n"), "-r", runner).stdout == b"b\ra\n"


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
@pytest.mark.parametrize(
    "numbers",
    [
        "-10/-2/9/10/100",
        ".5/+5/ 7/1e3/9007199254740992/+9007199254740993/NA",
        "-inf/-1e999/-0/1e-999/inf/nan",
    ],
)
def test_numbers_compare_exactly(numbers, kernel):
    rising = numbers.encode().split(b"/")
    assert lelb("sort", "-n", "--kernel", kernel, stdin=joined(sorted(rising))).stdout == joined(rising)


@pytest.mark.slow
@COMMANDS
def test_an_empty_input_succeeds_and_says_so(tmp_path, command):
    (tmp_path / "directory").mkdir()
    for empty in (tmp_path / "directory", write(tmp_path / "file", b"")):
        done = lelb(*command, empty)
        assert done.stdout == b""
        assert b"read no records" in done.stderr


def test_directories_and_globs_are_listed_as_hadoop_lists_them(tmp_path):
    for name in ("a.txt", "b.log", "_SUCCESS", ".hidden"):
        write(tmp_path / name, name)
    assert lelb("sort", tmp_path).stdout == lelb("sort", f"{tmp_path}/*").stdout == b"a.txt\nb.log\n"
    assert "no such file" in refusal("sort", f"{tmp_path}/*.csv")
    (tmp_path / "below").mkdir()
    write(tmp_path / "below" / "c", "c")
    assert "below: a directory inside" in refusal("sort", tmp_path)
    assert lelb("sort", tmp_path, "--recursive").stdout == b"a.txt\nb.log\nc\n"
    recursive = "-Dmapreduce.input.fileinputformat.input.dir.recursive=true"
    assert lelb("sort", tmp_path, recursive).stdout == b"a.txt\nb.log\nc\n"


def test_pipes_and_names_that_look_like_flags(tmp_path):
    write(tmp_path / "-n", "c")
    done = subprocess.run(
        ["bash", "-c", '"$0" sort <(echo b) - -- -n', LELB], cwd=tmp_path, input=b"a", capture_output=True
    )
    assert done.stdout == b"a\nb\nc\n"


def test_a_reader_that_leaves_early_gets_a_quiet_end(tmp_path):
    script = '"$0" sort "$1" | head -1; exit "${PIPESTATUS[0]}"'
    done = subprocess.run(
        ["bash", "-c", script, LELB, WORDNET],
        capture_output=True,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"\n", b"")
    assert not list(tmp_path.iterdir())


def test_many_small_files_and_a_long_line(tmp_path):
    files = [write(tmp_path / f"{n}", f"{n * 7919 % 1000}\n") for n in range(1000)]
    files.append(write(tmp_path / "long", b"5" * 20_000_000))
    assert lelb("sort", tmp_path, "--reducers", 3).stdout == gnu_sort(*files)


@pytest.mark.slow
def test_a_line_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "endless").open("wb") as sparse:
        sparse.write(b"first\n")
        sparse.truncate(MAX_LINE_BYTES * 2)
    assert "endless:2: the line is longer than the limit" in refusal("sort", tmp_path / "endless")
    assert "longer than the limit" in refusal("sort", "/dev/zero")
