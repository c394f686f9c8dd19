"""JSON lines, encodings, comments, globs, and rows that cannot be read."""

import gzip
import json
import lzma
import os
import re
from pathlib import Path

import pytest

from mrjob_lelb import Options
from mrjob_lelb._driver.inputs.listing import _has_changed, local_source
from mrjob_lelb._io.files import Entry, LocalFiles
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Span
from tests.reading import printed, ran, refused
from tests.support import joined, lelb, refusal, write

EVENTS = [
    b'{"user": {"id": 9007199254740993}, "tags": ["c"]}',
    b'{"user.id": -1e1, "tags": ["b", "z"]}',
    b'{"user": null, "tags": ["\\u0061"]}',
    b' {"user": {"id": "9007199254740992"}, "tags": ["\xc3\xa9"], "late": 1}',
]


@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
def test_json_lines_sort_by_paths(tmp_path, kernel):
    path = write(tmp_path / "events.jsonl", b"\n" + b"\n\n".join(EVENTS))
    assert printed(path, keys=["user.id:n"], kernel=kernel) == joined(EVENTS[n] for n in (1, 3, 0, 2))
    other = path.rename(tmp_path / "events.json")
    assert printed(other, keys=["tags.0"], jsonl=True, kernel=kernel) == joined(
        EVENTS[n] for n in (2, 1, 0, 3)
    )
    assert "no row has field user.di" in refused(other, keys=["user.di"], jsonl=True, kernel=kernel)
    assert "--jsonl" in refused(other, keys=["user.id"])


def test_a_line_that_is_no_object_is_named(tmp_path):
    for line, said in (("{'a': 1}", "is not JSON"), ("[1]", "not an object"), ("[" * 9999, "too deeply")):
        path = write(tmp_path / "t.jsonl", f'{{"a": 1}}\n\n{line}\n')
        assert re.search(f"t.jsonl:3: .*{said}", refused(path, keys=["a"]))
    assert printed(path, keys=["a"], max_bad_records=1, output=str(tmp_path / "out")) == b""


def test_a_bad_line_is_blamed_on_its_own_file(tmp_path):
    files = write(tmp_path / "small", "{}\n"), write(tmp_path / "large", "{}\n{}\n{\n")
    assert "large:3: the line is not JSON" in refused(*files, jsonl=True, algorithm="refined", reducers=2)


def test_the_suffix_alone_changes_nothing_that_worked_on_lines(tmp_path, job):
    path = write(tmp_path / "t.jsonl", '[2,"a"]\n\n[1,"b"]\n')
    assert printed(path) == b'\n[1,"b"]\n[2,"a"]\n'
    assert printed(path, separator=",", keys=["2"]) == b'\n[2,"a"]\n[1,"b"]\n'
    script = job("def mapper(self, _, row): yield type(row).__name__, 1")
    write(path, '{"a": 1}\n')
    assert printed(path, command="run", job=script) == b'"str"\t1\n'
    assert printed(path, command="run", job=script, jsonl=True) == b'"dict"\t1\n'


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "latin-1", "cp1252"])
def test_an_encoding_gives_the_clean_files_result(tmp_path, encoding):
    content = "größe,n\r\né,2\r\nä,1\r\n".encode(encoding)
    wanted = "größe,n\r\nä,1\r\né,2\r\n".encode()
    for path in (write(tmp_path / "t", content), write(tmp_path / "t.gz", gzip.compress(content))):
        assert printed(path, csv=True, header=True, keys=["größe"], encoding=encoding, maps=3) == wanted
        # A task on a cluster decodes the file itself.
        source = local_source(str(path), "t", Options(encoding=encoding))
        chunks = read_spans(LocalFiles(), [source], [Span(0, 0, source.size)], 5)
        assert b"".join(chunk.data for chunk in chunks).decode() == content.decode(encoding)


def test_a_wrong_encoding_is_named(tmp_path):
    path = tmp_path / "t"
    assert "t:3: the text is not utf-8" in refused(write(path, b"a\nb\nc\xe9\n"), encoding="utf-8")
    assert "t:2: the text is not utf-16" in refused(
        write(path, "a\nb".encode("utf-16")[:-1]), encoding="utf-16"
    )
    assert "say --encoding utf-16" in refused(write(path, "a".encode("utf-16")), encoding="latin-1")
    assert "use a name such as" in refused(path, encoding="rot13")
    latin = write(path, "größe,n\n1,2\n".encode("latin-1"))
    assert "--encoding" in refused(latin, csv=True, header=True, keys=["größe"])


def test_comments(tmp_path):
    path = write(tmp_path / "t", '# "made\nn,text\n2,"b\n# kept"\n# today"\n1,a # kept\n#')
    assert printed(path, csv=True, header=True, keys=["n"], comment="#", maps=4) == (
        b'n,text\n1,a # kept\n2,"b\n# kept"\n'
    )
    assert printed(write(path, "// b\na\n//\n//c\n/ a"), command="wordcount", comment="//") == b"/\t1\na\t2\n"


def test_a_stock_step_gets_text_or_a_refusal(tmp_path, job):
    script = job("def steps(self): return [MRStep(mapper_cmd='cat')]")
    path = write(tmp_path / "t.xz", lzma.compress("é\n".encode("utf-16")))
    assert lelb("run", script, path, "-r", "local", "--encoding", "utf-16").stdout == "é\n".encode()
    assert "--comment cannot apply" in refusal("run", script, path, "-r", "local", "--comment", "#", code=2)


def test_globs_with_braces_and_any_depth(tmp_path):
    for name in ("a.csv", "x/b.csv", "x/y/c.csv", "x/y/d.log", "x/_tmp/e.csv", "z/f.tsv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write(tmp_path / name, Path(name).stem)

    def found(pattern, **how):
        return printed(f"{tmp_path}/{pattern}", **how).replace(b"\n", b"").decode()

    assert found("**/*.csv") == "abc"
    assert found("**/*.{csv,tsv}") == "abcf"
    assert found("x/**") == found("x", recursive=True) == found("x/**/*") == "bcd"
    assert found("{x/{y,q},z}/*") == "cdf"
    assert found("*/**/y") == "cd"
    assert found("{a,?}.csv") == "a"
    assert "add --recursive" in refused(tmp_path / "x")
    assert "no such file" in refused(f"{tmp_path}/**/*.txt")
    assert "more than 10,000 patterns" in refused(str(tmp_path) + "/{a,b}" * 30)
    os.symlink(tmp_path / "x", tmp_path / "x/y/up")
    assert "up: a link to a directory above it" in refused(tmp_path / "x", recursive=True)


def test_bad_records_are_counted_over_all_maps_and_kept(tmp_path):
    rows = [f'{n},"x"y' if n % 40 == 7 else f"{n},z" for n in range(100)]
    path = write(tmp_path / "t.csv", "n,text\n" + "\n".join(rows))
    how = {"csv": True, "header": True, "keys": ["n:n"], "maps": 3, "reducers": 2}
    assert "t.csv:9: text follows a closing quote" in refused(path, **{**how, "maps": 1})
    assert "than --max-bad-records 2 allows" in refused(path, **how, max_bad_records=2)
    out = tmp_path / "out"
    assert "skipped 3 rows" in ran(path, **how, max_bad_records=3, output=str(out))[1]
    kept = [json.loads(line) for line in (out / "_bad_records.jsonl").read_text().splitlines()]
    assert [(each["file"], each["line"], each["row"]) for each in kept] == [
        (str(path), n + 2, rows[n]) for n in (7, 47, 87)
    ]
    printed_rows, notes = ran(path, **how, max_bad_records=3)
    assert printed_rows.decode().splitlines()[1:] == [row for row in rows if '"' not in row]
    elsewhere = Path(re.search(r"kept in (\S+);", notes)[1])
    assert elsewhere.read_text() == (out / "_bad_records.jsonl").read_text()
    elsewhere.unlink()


def test_a_line_that_the_jobs_protocol_cannot_read(tmp_path, job):
    script = job("""
        INPUT_PROTOCOL = JSONValueProtocol
        def mapper(self, _, number): yield "sum", 6 // number
        def reducer(self, key, numbers): yield key, sum(numbers)
    """)
    how = {"command": "run", "job": script, "max_bad_records": 1, "in_process": False}
    path = write(tmp_path / "t", "1\n{\n2\n")
    assert "t:2: the input protocol" in ran(path, **how, output=str(tmp_path / "out"))[1]
    assert b"".join(part.read_bytes() for part in (tmp_path / "out").glob("part-*")) == b'"sum"\t9\n'
    assert "ZeroDivisionError" in refused(write(path, "1\n0\n"), **how)


@pytest.mark.parametrize(
    ("path", "before", "now", "changed"),
    [
        ("s3a://b/f", 5_678, 5_000, False),
        ("s3a://b/f", 5_678, 6_000, False),
        ("s3a://b/f", 5_000, 5_678, False),
        ("s3a://b/f", 5_678, 7_000, True),
        ("s3a://b/f", 5_000, 6_000, True),
        ("hdfs://n/f", 5_678, 5_679, True),
        ("/f", 5_000, 5_001, True),
    ],
)
def test_a_coarser_time_is_no_change(path, before, now, changed):
    assert _has_changed(Entry(path, False, 1, before), Entry(path, False, 1, now)) == changed
    assert _has_changed(Entry(path, False, 1, before), Entry(path, False, 2, before))
