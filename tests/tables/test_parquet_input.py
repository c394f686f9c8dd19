"""Parquet: every type survives a sort and a join, and every row is read once."""

import csv
import datetime
import decimal
import gzip
import io
import json
import random

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from mrjob_lelb import Options
from mrjob_lelb._driver.inputs.listing import local_source
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Span, Split
from mrjob_lelb._io.windows import fetched, windows_of
from tests.reading import printed, refused
from tests.support import FLIGHTS, write
from tests.tabular import joined

MOMENT = datetime.datetime(2013, 3, 10, 7, 30, 1, 250_000)
TEXTS = ["\ufeffa", "", None, 'say "hi", twice\r\n', "\vn", ' "x" ', "null"]
COLUMNS = {
    "text": pa.array(TEXTS),
    "large": pa.array(TEXTS, pa.large_string()),
    "category": pa.array(TEXTS).dictionary_encode(),
    "bytes": pa.array([b"\xff\0", b"", None, b","]),
    "fixed": pa.array([b"\n\xfe", None], pa.binary(2)),
    "integer": pa.array([2**64 - 1, 0, None], pa.uint64()),
    "float": pa.array([0.1, 1e300, float("-inf"), 2.0, None]),
    "single": pa.array([0.1, None], pa.float32()),
    "truth": pa.array([True, None, False]),
    "money": pa.array([decimal.Decimal("0.00000001"), decimal.Decimal(0), None], pa.decimal128(20, 8)),
    "day": pa.array([MOMENT.date(), None]),
    "time": pa.array([MOMENT.time(), None]),
    "moment": pa.array([MOMENT, None], pa.timestamp("ns")),
    "zoned": pa.array([MOMENT, None], pa.timestamp("ms", "America/New_York")),
    "lapse": pa.array([datetime.timedelta(3), None]),
    "nothing": pa.nulls(2),
    "list": pa.array([TEXTS, None, [], ["b"]]),
    "vector": pa.array([[0.1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
    "struct": pa.array([{"at": MOMENT, "raw": b"\xff", "in": {"n": [1]}}, None, {"at": None, "raw": b""}]),
    "map": pa.array([[("k", MOMENT.date())], None, [], [("j", None)]], pa.map_(pa.string(), pa.date32())),
}


@pytest.mark.parametrize("memory", [None, 30_000])
@pytest.mark.parametrize("command", ["sort", "join"])
def test_every_column_comes_back_as_it_was(tmp_path, command, memory):
    columns = {
        name: column.take([row % len(column) for row in range(60)]) for name, column in COLUMNS.items()
    }
    pq.write_table(pa.table({"id": range(59, -1, -1), **columns}), tmp_path / "in.parquet", row_group_size=25)
    expected = pq.read_table(tmp_path / "in.parquet").sort_by("id")
    how = {"memory": memory, "workers": 1, "reducers": 2, "output_file": str(tmp_path / "out.parquet")}
    if command == "sort":
        printed(tmp_path / "in.parquet", keys=["id:n"], **how)
        found = pq.read_table(tmp_path / "out.parquet")
    else:
        pq.write_table(expected.select(["id"]), tmp_path / "ids.parquet")
        joined(tmp_path / "ids.parquet", tmp_path / "in.parquet", keys=["id"], method="shuffle", options=how)
        found = pq.read_table(tmp_path / "out.parquet").sort_by("id")
    assert (found.schema, found.to_pylist()) == (expected.schema, expected.to_pylist())


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    """In 22 row groups, and as JSON lines."""
    as_text = pyarrow.csv.ConvertOptions(null_values=[], column_types={"time_hour": pa.string()})
    table = pyarrow.csv.read_csv(FLIGHTS, convert_options=as_text)
    path = tmp_path_factory.mktemp("flights") / "flights.parquet"
    pq.write_table(table, path, row_group_size=200, write_page_checksum=True)
    write(path.with_suffix(".jsonl"), "".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    return path


def test_flights_in_each_format_give_the_same_rows(flights):
    how = {
        "keys": ["dep_delay:nr", "time_hour", "carrier", "flight:n"],
        "kernel": "arrow",
        "maps": 5,
        "reducers": 3,
    }
    as_csv = printed(FLIGHTS, csv=True, header=True, **how)
    assert printed(flights, **how) == as_csv
    objects = map(json.loads, printed(flights.with_suffix(".jsonl"), **how).splitlines())
    assert [{k: str(v) for k, v in row.items()} for row in objects] == list(
        csv.DictReader(io.StringIO(as_csv.decode()))
    )


def lines_in(source, spans, sampled=False):
    chunks = read_spans(LocalFiles(), [source], [Span(0, *span) for span in spans], 1 << 16, sampled)
    return b"".join(chunk.as_lines().data for chunk in chunks).splitlines()


def test_spans_and_windows(flights):
    source = local_source(str(flights), "f", Options())
    rows = FLIGHTS.read_bytes().splitlines()[1:]
    edges = [0, 1, 5000, 5001, source.size // 2, source.size]
    assert lines_in(source, zip(edges, edges[1:])) == lines_in(source, zip(edges, edges[1:]), True) == rows
    tenths = [(start, start + 400) for start in range(0, source.size - 400, 4000)]
    assert len(lines_in(source, tenths, sampled=True)) == pytest.approx(len(rows) / 10, rel=0.1)


class ByUri(LocalFiles):
    """This machine's files, under names that look like a cluster's."""

    def open(self, path):
        return super().open(path.removeprefix("far://"))


def test_fetched_windows_are_the_rows_that_a_sample_in_place_sees(flights, tmp_path):
    packed = write(tmp_path / "f.gz", gzip.compress(FLIGHTS.read_bytes()))
    near = [local_source(str(path), "f", Options()) for path in (flights, FLIGHTS, packed)]
    spans = [Span(number, 0, source.size) for number, source in enumerate(near)]
    windows = windows_of(near, Split(0, spans), 0.3, 30, random.Random(1))
    far = [source._replace(path=f"far://{source.path}") for source in near]
    copies = fetched(ByUri(), far, [windows], str(tmp_path))
    wanted = list(read_spans(LocalFiles(), near, windows.spans, 1 << 20, sampled=True))
    assert {chunk.source for chunk in wanted} == {0, 1, 2}
    assert list(read_spans(LocalFiles(), copies, windows.spans, 1 << 20, sampled=True)) == wanted


def test_files_whose_types_can_be_widened_are_one_table(tmp_path):
    for name, column in {"a": pa.array([2], pa.int32()), "b": pa.nulls(1), "c": pa.array([2**40])}.items():
        pq.write_table(pa.table({"n": column, "file": [name]}), tmp_path / f"{name}.parquet")
    assert printed(tmp_path, keys=["n:nr"]) == b"n,file\n1099511627776,c\n2,a\n,b\n"
    pq.write_table(pa.table({"n": ["two"], "file": ["d"]}), tmp_path / "d.parquet")
    assert "d.parquet: its columns differ from those of" in refused(tmp_path, keys=["n"])
    assert "its format differs" in refused(tmp_path / "a.parquet", FLIGHTS, keys=["1"])


def test_what_is_wrong_is_named(flights, tmp_path):
    content, path = flights.read_bytes(), tmp_path / "bad.parquet"
    for damaged in (b"", content[:-100], content[:20_000] + bytes(500) + content[20_500:]):
        assert "bad.parquet: the Parquet file is cut short or damaged" in refused(write(path, damaged))
    assert "suffix .parquet" in refused(write(tmp_path / "000000_0", content))
    pq.write_table(pa.table({"price": ["1", "2", "9,5"]}), path, row_group_size=2)
    assert 'bad.parquet, row 3: "9,5" has a decimal comma' in refused(path, keys=["price:n"])


def test_a_mapper_gets_dicts(tmp_path, job):
    rows = [{"user": {"id": 7}, "day": MOMENT.date(), "note": None}]
    pq.write_table(pa.Table.from_pylist(rows * 3), tmp_path / "t.parquet")
    script = job("""
        def mapper(self, _, row): yield repr(row), 1
        def reducer(self, row, ones): yield row, sum(ones)
    """)
    assert printed(tmp_path / "t.parquet", command="run", job=script) == f'"{rows[0]}"\t3\n'.encode()
