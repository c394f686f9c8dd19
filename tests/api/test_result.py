"""Reading a run's output in Python."""

import gc
import io
import tempfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, Options
from tests.support import write


@pytest.mark.parametrize(
    "options",
    [
        {"output": "out", "output_compression": "gzip"},
        {"output_file": "out.csv"},
        {"output_file": "out.parquet"},
    ],
)
def test_words_with_their_counts(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    result = mrjob_lelb.wordcount(write(tmp_path / "in", 'a "b a\n'), options=Options(**options))
    assert list(result.rows()) == list(result.rows()) == [('"b', 1), ("a", 2)]
    assert result.to_arrow().equals(pa.table({"word": ['"b', "a"], "count": [1, 2]}))


def test_a_printed_result_lasts_as_long_as_its_object(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    file = write(tmp_path / "in", 'id,text\r\n2,"two\nlines"\r\n1,\r\n')
    result = mrjob_lelb.sort(file, csv=True, header=True, options=Options(reducers=2), stdout=io.BytesIO())
    assert list(result.rows()) == [("1", ""), ("2", "two\nlines")]
    assert result.to_arrow().column_names == ["id", "text"]
    del result
    gc.collect()
    assert not list((tmp_path / "scratch").iterdir())


def test_a_jobs_rows_are_pairs_by_its_protocol(tmp_path, job):
    script = job("""
        OUTPUT_PROTOCOL = PickleProtocol
        def mapper(self, _, line):
            yield (line, 1), {'length': len(line)}
    """)
    result = mrjob_lelb.run(
        script, write(tmp_path / "in", "abc\n"), options=Options(output=f"{tmp_path}/out")
    )
    assert list(result.rows()) == [(("abc", 1), {"length": 3})]
    assert result.to_arrow().to_pylist() == [{"key": '["abc",1]', "length": 3}]
    (tmp_path / "out").rename(tmp_path / "moved")
    with pytest.raises(LELBError, match="no longer there"):
        result.rows()


@pytest.mark.parametrize(("keys", "first"), [(2, "b"), ("2", "b"), ([2], "b"), (None, "a")])
def test_one_key_needs_no_list(tmp_path, keys, first):
    result = mrjob_lelb.sort(write(tmp_path / "in", "a\t2\nb\t1\n"), keys=keys, stdout=io.BytesIO())
    assert next(result.rows())[0][0] == first


def test_an_input_may_be_a_result_a_table_or_a_frame(tmp_path):
    quiet = {"stdout": io.BytesIO(), "options": Options(in_process=True)}
    (tmp_path / "text").write_text('b a, "c"\nb\n')
    lines = mrjob_lelb.sort(tmp_path / "text", **quiet)
    counts = mrjob_lelb.wordcount(lines, **quiet)
    names = pd.DataFrame({"name": ["bee", "ay"]}, index=pd.Index(["b", "a,"], name="word"))
    joined = mrjob_lelb.join(counts, names, keys="word", **quiet)
    assert sorted(joined.rows()) == [("a,", 1, "ay"), ("b", 2, "bee")]
    more = {"word": ["b"], "count": [5], "name": ["bee"]}
    inputs = [joined, pa.table(more), pl.DataFrame(more)]
    assert list(mrjob_lelb.group(inputs, keys="name", aggregates="sum:count", **quiet).rows()) == [
        ("ay", 1),
        ("bee", 12),
    ]
    for wrong in ({"a": [1]}, [[1, 2]], None, b"text", names["name"], pl.LazyFrame(more)):
        with pytest.raises(mrjob_lelb.UsageError, match=r"an input is of type|is no table"):
            mrjob_lelb.sort(wrong, **quiet)
