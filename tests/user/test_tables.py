"""A job that reads a table, or whose result is one."""

import csv
import datetime
import io
import json
import subprocess
import sys
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb._driver.output import converting
from tests.support import lelb, write
from tests.user.test_slices import PAUSE, eagerly

ECHO = "OUTPUT_PROTOCOL = JSONValueProtocol\ndef mapper(self, _, row):\n    yield None, row\n"
TYPED = """
import datetime, decimal
import pyarrow as pa
OUTPUT_SCHEMA = pa.schema({
    "word": pa.string(), "day": pa.date32(), "price": pa.decimal128(20, 2), "lengths": pa.list_(pa.int32()),
    "at": pa.timestamp("us", "UTC"), "raw": pa.binary(), "unsaid": pa.float64(),
    "by": pa.map_(pa.int8(), pa.struct({"d": pa.date32()})),
})
def mapper(self, _, line):
    self.pause()
    yield from ((word, len(line)) for word in line.split())
def reducer(self, word, lengths):
    self.pause()
    day = self.datetime.date(2024, 2, 27 + len(word) % 3)
    at = self.datetime.datetime.fromisoformat("2024-02-29T01:02:03.000004+01:00")
    price = self.decimal.Decimal("123456789012345678.10")
    yield word, dict(day=day, price=price, lengths=list(lengths), at=at, raw=b"\\xff\\n", by={7: {"d": day}})
"""
QUICK = "def pause(self): pass\n"


def ran(script, *inputs, options=None, **table):
    stdout, options = io.BytesIO(), mrjob_lelb.Options(**{"in_process": True, **(options or {})})
    result = mrjob_lelb.run(script, inputs, options=options, stdout=stdout, **table)
    return stdout.getvalue(), result


def dicts(script, *inputs, **how):
    return [json.loads(line) for line in ran(script, *inputs, **how)[0].splitlines()]


def error_of(*args, **how):
    with pytest.raises(mrjob_lelb.LELBError) as raised:
        ran(*args, **how)
    return str(raised.value)


def test_the_mapper_gets_what_the_csv_module_reads(tmp_path, job):
    text = "id;Note;é\r\n" + '1;"a;""b""\r\nc";x\r\n\r\n2;5" pipe\r\n' + "3;;ü\r\n" * 400
    file = write(tmp_path / "a.csv", text.encode("utf-8-sig"))
    expected = list(csv.DictReader(io.StringIO(text, newline=""), delimiter=";", restval=""))
    assert dicts(job(ECHO), file, csv=True, header=True, options={"maps": 3}) == expected
    flags = "--csv", "--header", "-t", ";", "--columns", "3,note", "--in-process"
    chosen = lelb("run", job(ECHO), file, *flags).stdout
    assert list(map(json.loads, chosen.splitlines())) == [{"é": r["é"], "Note": r["Note"]} for r in expected]


def test_columns_in_every_format(tmp_path, job):
    for name, content in {"t/k=1/a": "x|y\n", "j/k=1/a.jsonl": '{"a":1,"b":2}\n', "p/k=1/_": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        write(tmp_path / name, content)
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "p/k=1/a.parquet")
    script = job(ECHO)
    assert dicts(script, tmp_path / "t", separator="|") == [{"column1": "x", "column2": "y", "column3": "1"}]
    assert "without their directories' columns" in ran(script, tmp_path / "t")[1].summary
    assert dicts(script, write(tmp_path / "titled", "A title\na\n1\n"), header=True, skip=1) == [{"a": "1"}]
    assert dicts(script, tmp_path / "j", columns=["k", "b"]) == [{"k": 1, "b": 2}]
    assert dicts(script, tmp_path / "p", columns=["k", "b"]) == [{"k": 1, "b": 2}]
    assert dicts(script, tmp_path / "p", columns=["k"]) == [{"k": 1}]
    assert "no column c" in error_of(script, tmp_path / "p", columns=["c"]).replace("is named '", "")


def test_bad_rows_and_errors_name_their_line(tmp_path, job):
    file, table = write(tmp_path / "a.csv", b"a,b\n1\n\n2,3,4\n\xff,5\n0,6\n"), {"csv": True, "header": True}
    assert "a.csv:4: the row has 3 fields" in error_of(job(ECHO), file, **table)
    skipping = {"max_bad_records": 2, "output": tmp_path / "out"}
    result = ran(job(ECHO), file, **table, options=skipping)[1]
    assert [row for _, row in result.rows()] == [{"a": "1", "b": ""}, {"a": "0", "b": "6"}]
    dividing = job("def mapper(self, _, row):\n    yield None, 1 / int(row['a'])")
    failed = lelb("run", dividing, file, "--csv", "--header", "--max-bad-records", 2, code=1)
    assert b"a.csv:6" in failed.stderr


@pytest.mark.slow
def test_a_job_keeps_its_own_flags_and_an_lelbjob_takes_ours(tmp_path, job):
    own = "def configure_args(self):\n    super().configure_args()\n    self.add_passthru_arg('-t')\n"
    script = job(own + "def mapper(self, _, row):\n    yield self.options.t, row")
    file = write(tmp_path / "a", "x,y\n")
    assert lelb("run", script, file, "-t", 5).stdout == b'"5"\t"x,y"\n'
    script = job(ECHO + "def reducer(self, _, rows):\n    yield None, list(rows)", "LELBJob")
    done = subprocess.run([sys.executable, script, file, "-t", ",", "--columns", "2"], capture_output=True)
    assert json.loads(done.stdout) == [{"column2": "y"}]


def test_a_schema_keeps_the_values_as_they_are(tmp_path, job):
    script, words = job(QUICK + TYPED), write(tmp_path / "words", "b a\nab b\n")
    ran(script, words, options={"output": tmp_path / "out", "reducers": 2})
    query = f"""SELECT word, day, price, lengths, "at" = TIMESTAMPTZ '2024-02-29 00:02:03.000004Z',
        raw, "by", unsaid FROM read_parquet('{tmp_path}/out/part-*') WHERE word = 'b'"""
    day, price = datetime.date(2024, 2, 28), Decimal("123456789012345678.10")
    assert duckdb.connect().execute(query).fetchall() == [
        ("b", day, price, [3, 4], True, b"\xff\n", {7: {"d": day}}, None)
    ]
    full = pq.read_table(tmp_path / "out").sort_by("word")
    text, result = ran(script, words, options={"reducers": 3})
    assert result.to_arrow().to_pylist() == full.to_pylist()
    assert text.startswith(
        b"word,day,price,lengths,at,raw,unsaid,by\na,2024-02-28,123456789012345678.10,[3],"
    )
    assert [row[0] for row in ran(script, words, options={"reducers": 3, "limit": 2})[1].rows()] == [
        "a",
        "ab",
    ]
    ran(script, write(tmp_path / "none", ""), options={"output_file": tmp_path / "none.parquet"})
    assert pq.read_table(tmp_path / "none.parquet") == full[:0]


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("pa.int64()", "1.5", "1.5 does not fit the column 'v'"),
        ("pa.int8()", "300", "300 does not fit"),
        ("pa.date32()", "self.datetime(2024, 1, 1, 12)", "does not fit"),
        ("pa.timestamp('s')", "self.datetime(2024, 1, 1, microsecond=5)", "does not fit"),
        ("pa.decimal128(5, 1)", "self.Decimal('1.25')", "does not fit"),
        ("pa.list_(pa.string())", "'abc'", "'abc' does not fit"),
        ("pa.list_(pa.struct({'a': pa.int8()}))", "[{'b': 1}]", "{'b': 1} does not fit"),
        ("pa.int64()", "{'w': 1}", "OUTPUT_SCHEMA has no column 'w'"),
        ("pa.int64()", "self.stdout.write(b'1\\n')", "must yield its rows"),
    ],
)
def test_a_value_that_would_change_is_refused(tmp_path, job, kind, value, cause):
    imports = "import pyarrow as pa\nfrom datetime import datetime\nfrom decimal import Decimal\n"
    script = job(
        f"{imports}OUTPUT_SCHEMA = pa.schema({{'v': {kind}}})\ndef mapper(self, *_):\n yield None, {value}"
    )
    with pytest.raises((mrjob_lelb.LELBError, ValueError), match=cause.replace("{", r"\{")):
        ran(script, write(tmp_path / "in", "x\n"), options={"output": tmp_path / "out"})
    assert not (tmp_path / "out").exists()


def files_of(directory):
    read = {".parquet": lambda path: pq.ParquetFile(path).read(), ".jsonl": lambda path: path.read_bytes()}
    return {path.relative_to(directory): read[path.suffix](path) for path in directory.rglob("part-*")}


@pytest.mark.tools  # each slice imports pyarrow, which is too slow for the quick suite
@pytest.mark.parametrize(
    "more", [[], ["--partition-by", "odd"], ["--partition-by", "odd", "--output-format", "jsonl"]]
)
def test_slices_leave_the_same_rows_in_the_same_files(tmp_path, job, more):
    """Partition 9 has only the last row of each map's input."""
    body = "def mapper(self, _, line):\n    self.pause()\n"
    body += "    yield int(line), {'odd': int(line) % 2 if int(line) % 8 < 7 else 9}\n"
    if "jsonl" not in more:
        body += "import pyarrow as pa\nOUTPUT_SCHEMA = pa.schema({'n': pa.int8(), 'odd': pa.int8()})\n"
    numbers = write(tmp_path / "numbers", "".join(f"{n}\n" for n in range(16, 32)))
    slow, options = job(PAUSE.replace("0.002", "0.15") + body), [numbers, "--maps", 2, *more]
    assert eagerly(tmp_path, slow, *options, "-o", tmp_path / "divided").slices
    lelb("run", job(QUICK + body), *options, "-o", tmp_path / "whole", "--fixed-tasks")
    assert files_of(tmp_path / "divided") == files_of(tmp_path / "whole") != {}


@pytest.mark.parametrize(
    "form",
    [
        {"output_format": "parquet", "partition_by": ["size"]},
        {"output_format": "jsonl"},
    ],
)
def test_tasks_write_what_the_driver_would(tmp_path, job, monkeypatch, form):
    """Only the driver can read a pickle."""
    body = "def mapper(self, _, line):\n    yield line, 1\ndef reducer(self, word, _):\n"
    body += "    yield word, {'size': len(word), word[-1]: 0.5 if word == 'w7' else 1}\n"
    words = write(tmp_path / "words", "".join(f"w{n}\n" for n in range(40)))
    monkeypatch.setattr(converting, "_LINE_BYTES_PER_SECOND", 1)
    written = {}
    for protocol in ("JSONProtocol", "PickleProtocol"):
        options = {"output": tmp_path / protocol, "reducers": 3, "workers": 2, **form}
        result = ran(job(f"OUTPUT_PROTOCOL = {protocol}\n{body}"), words, options=options)[1]
        is_surveyed = protocol == "JSONProtocol" and form["output_format"] != "jsonl"
        assert ("by a job of their own" in result.summary) == is_surveyed
        parts = sorted((tmp_path / protocol).rglob("part-*"))
        written[protocol] = [(part.relative_to(tmp_path / protocol), part.read_bytes()) for part in parts]
        assert len(list(result.rows())) == 40
    assert written["JSONProtocol"] == written["PickleProtocol"]
