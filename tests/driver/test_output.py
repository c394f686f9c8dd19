"""Formats and compressions of a result. What reads them back owes nothing to the package."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, Options, UsageError
from mrjob_lelb.jobs.wordcount import WordCount
from tests.support import lelb, python38, write

NAMES = ["id", "say, what", "note"]
ROWS = [
    ["007", 'a "quote"', ""],
    ["1", "two\nlines", "NA"],
    ["2", "tab\there", "café"],
    ["3", "semi;colon", "cr\rand\vvt"],
    *([f"4{number:03}", "plain", "x"] for number in range(60)),
]
UNPACK = {
    "": bytes,
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".deflate": zlib.decompress,
    ".zst": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(),
}
COMPRESS = "--jobconf=mapreduce.output.fileoutputformat.compress=true"
CODEC = "--jobconf=mapred.output.compression.codec="


@pytest.fixture
def table(tmp_path):
    with open(tmp_path / "table.txt", "w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([NAMES, *reversed(ROWS)])
    return tmp_path / "table.txt"


def sort(table, stdout=None, **options):
    settings = {"csv": True, "separator": ";", "header": True, "keys": "id"}
    return mrjob_lelb.sort(table, **settings, options=Options(**options), stdout=stdout)


def printed(command, *args, **options):
    stdout = io.BytesIO()
    command(*args, options=Options(**options), stdout=stdout)
    return stdout.getvalue()


def records_in(path):
    """One file, read by itself."""
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    packing = path.suffix if path.suffix in UNPACK else ""
    text = UNPACK[packing](path.read_bytes()).decode()
    suffix = path.name.removesuffix(packing).rpartition(".")[2]
    if suffix == "jsonl":
        return [json.loads(line) for line in text.split("\n")[:-1]]
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter={"csv": ",", "tsv": "\t"}[suffix]))


def records_of_parts(directory):
    return [record for part in sorted(directory.glob("part-*")) for record in records_in(part)]


def as_records(rows):
    return [dict(zip(NAMES, row)) for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "compression", "suffix", "runner"),
    [
        ("csv", None, ".csv", "inline"),
        ("tsv", "bzip2", ".tsv.bz2", "inline"),
        ("jsonl", "zstd", ".jsonl.zst", "local"),
        ("parquet", "gzip", ".parquet", "inline"),
    ],
)
def test_each_part_stands_alone(tmp_path, table, format, compression, suffix, runner):
    out = tmp_path / "out"
    form = {"output_format": format, "output_compression": compression, "output": str(out)}
    result = sort(table, reducers=3, runner=runner, **form)
    assert sorted(path.name for path in out.iterdir()) == ["_SUCCESS"] + [
        f"part-0000{n}{suffix}" for n in range(3)
    ]
    assert records_of_parts(out) == as_records(ROWS)
    assert list(result.rows()) == list(map(tuple, ROWS))
    assert "--output-format" not in result.summary
    sort(table, offset=1, limit=2, overwrite=True, **form)
    assert records_of_parts(out) == as_records(ROWS[1:3])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.tsv.zst", "a.jsonl.xz", "a.parquet"])
def test_one_file_takes_its_form_from_its_suffix(tmp_path, table, name):
    sort(table, output_file=str(tmp_path / name), reducers=3, stdout=(stdout := io.BytesIO()))
    assert records_in(tmp_path / name) == as_records(ROWS)
    assert (stdout.getvalue(), sorted(tmp_path.iterdir())) == (b"", [tmp_path / name, table])


def test_by_default_only_the_first_part_has_the_header(tmp_path, table):
    result = sort(table, output=str(tmp_path / "out"), reducers=3, output_compression="gzip")
    text = b"".join(gzip.decompress(part.read_bytes()) for part in sorted(tmp_path.glob("out/part-*")))
    assert list(csv.reader(io.StringIO(text.decode(), newline=""), delimiter=";")) == [NAMES, *ROWS]
    assert "--output-format" in result.summary


@pytest.mark.parametrize("to_parts", [False, True])
def test_stdout_has_one_header_and_no_compression(tmp_path, table, to_parts):
    both = {"output": str(tmp_path / "out"), "mrjob_args": ["--cat-output"]} if to_parts else {}
    sort(table, stdout := io.BytesIO(), output_format="csv", output_compression="gzip", reducers=3, **both)
    assert records_in(write(tmp_path / "printed.csv", stdout.getvalue())) == as_records(ROWS)


def test_lines_that_were_not_read_as_csv_are_not_quoted_again(tmp_path):
    mrjob_lelb.sort(
        write(tmp_path / "a.csv", 'b,"1,2"\na,3\n'), options=Options(output_file=f"{tmp_path}/b.csv")
    )
    assert (tmp_path / "b.csv").read_text() == 'a,3\nb,"1,2"\n'
    assert printed(mrjob_lelb.sort, tmp_path / "a.csv", output_format="csv") == b'line\n"a,3"\n"b,""1,2"""\n'


def test_words_are_text_and_counts_are_numbers(tmp_path):
    file = write(tmp_path / "in", '"open b,c 12 "open\n')
    expected = [{"word": '"open', "count": 2}, {"word": "12", "count": 1}, {"word": "b,c", "count": 1}]
    for name in ("words.parquet", "words.jsonl"):
        mrjob_lelb.wordcount(file, options=Options(output_file=str(tmp_path / name), reducers=2))
        assert records_in(tmp_path / name) == expected
    assert printed(mrjob_lelb.wordcount, file, output_format="tsv", limit=1) == b'word\tcount\n"""open"\t2\n'


@pytest.mark.parametrize("stock_step", ["", "def partitioner(self): return 'own'"])
def test_a_jobs_pairs_become_columns(tmp_path, job, stock_step):
    script = job(f"""
        {stock_step}
        def mapper(self, _, line):
            yield line, 1
        def reducer(self, key, ones):
            yield key, {{'a': {{'n': 1, 'mean': 1}}, 'b': {{'mean': 0.5, 'tags': ['x']}}, 'c': 2**60}}[key]
    """)
    file, out = write(tmp_path / "in", "a\nb\nc\n"), tmp_path / "out"
    mrjob_lelb.run(script, file, options=Options(output=str(out), output_format="parquet", reducers=2))
    assert sorted(records_of_parts(out), key=lambda record: record["key"]) == [
        {"key": "a", "n": 1, "mean": 1.0, "tags": None, "value": None},
        {"key": "b", "n": None, "mean": 0.5, "tags": '["x"]', "value": None},
        {"key": "c", "n": None, "mean": None, "tags": None, "value": 2**60},
    ]


def test_a_key_of_json_that_appears_late_gets_its_column(tmp_path):
    file = write(tmp_path / "in.jsonl", '{"id":1}\n' * 40_000 + '{"id":2.10,"late":{"x":null}}\n')
    lines = printed(mrjob_lelb.sort, file, output_format="csv", reducers=2).splitlines()
    assert (lines[:2], lines[-1]) == ([b"id,late", b"1,"], b'2.10,"{""x"":null}"')


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "n": [2, None, 1],
        "text": ["", None, "a\n"],
        "flag": [True, False, None],
        "list": [[1], [], None],
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    expected = pa.table(columns).take([2, 0, 1])
    for options in ({"output": f"{tmp_path}/out"}, {"output_file": f"{tmp_path}/out.jsonl"}):
        mrjob_lelb.sort(tmp_path / "in.parquet", keys="n:n", options=Options(**options))
    assert pq.read_table(tmp_path / "out").equals(expected)
    assert records_in(tmp_path / "out.jsonl") == expected.to_pylist()


def test_odd_headers_and_short_rows_make_a_whole_table(tmp_path):
    stdout = io.BytesIO()
    file = write(tmp_path / "in", "a,A,\n1\n2,x,y,\n")
    mrjob_lelb.sort(file, csv=True, header=True, skip=0, options=Options(output_format="csv"), stdout=stdout)
    assert stdout.getvalue() == b"a,A_2,column3\n1,,\n2,x,y\n"


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        (b"a,b\n1,2,3\n", "out.tsv", "3 fields, and the header only 2"),
        (b"a,b\n1,\xe9\n", "out.parquet", "--encoding"),
    ],
)
def test_a_row_that_the_format_would_spoil_is_refused(tmp_path, content, name, said):
    file = write(tmp_path / "in", content)
    with pytest.raises(LELBError, match=said):
        mrjob_lelb.sort(file, csv=True, header=True, options=Options(output_file=str(tmp_path / name)))
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [("", ".deflate"), ("GzipCodec", ".gz"), ("SnappyCodec", ".snappy"), ("Lz4Codec", ".lz4")],
)
def test_hadoops_settings_compress_the_parts(tmp_path, codec, suffix):
    named = [f"{CODEC}org.apache.hadoop.io.compress.{codec}"] if codec else []
    args = [str(write(tmp_path / "in", "a b a\n")), "-o", str(tmp_path / "out"), COMPRESS, *named]
    with WordCount(args).make_runner() as runner:
        runner.run()
        assert b"".join(runner.cat_output()) == b"a\t2\nb\t1\n"
    packed = (tmp_path / "out" / f"part-00000{suffix}").read_bytes()
    if suffix in UNPACK:  # the others have Hadoop's own framing
        assert UNPACK[suffix](packed) == b"a\t2\nb\t1\n"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"output": "out", "output_file": "out.csv"}, "a directory or a file"),
        ({"output_file": "out.csv", "output_format": "tsv"}, "contradicts"),
        ({"output_file": "out.csv", "output_compression": "gzip"}, "must end in .gz"),
        ({"output_file": "out.parquet.gz"}, "inside the file"),
        ({"output_file": "out.xlsx"}, "cannot be written"),
        ({"output_file": "/dev/null"}, "a stream"),
        ({"output": "out", "output_format": "parquet", "output_compression": "bzip2"}, "no bzip2"),
        ({"output": "out", "output_format": "parquet", "mrjob_args": ["--cat-output"]}, "--cat-output"),
        ({"output": "out", "mrjob_args": [COMPRESS, f"{CODEC}com.hadoop.LzopCodec"]}, "LzopCodec"),
    ],
)
def test_wrong_usage(tmp_path, monkeypatch, table, options, said):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=said):
        sort(table, io.BytesIO(), **options)
    assert list(tmp_path.iterdir()) == [table]


def test_workers_without_pyarrow_are_told_before_any_work(tmp_path, table):
    bare = ("-r", "local", "--python-bin", f"{sys.executable} -S")
    done = lelb("sort", table, *bare, "--output-file", tmp_path / "out.parquet", code=1)
    warning, error = done.stderr.decode().splitlines()
    assert (
        warning == "warning: to write Parquet, the Python on every worker needs pyarrow; see --requirements"
    )
    assert "--python-bin" in error


@pytest.mark.tools
def test_text_formats_need_only_python_38(tmp_path, table):
    bare = {"runner": "local", "mrjob_args": ["--python-bin", str(python38())]}
    sort(table, output_file=str(tmp_path / "out.jsonl.gz"), **bare)
    assert records_in(tmp_path / "out.jsonl.gz") == as_records(ROWS)
