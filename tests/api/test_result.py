"""Reading a run's output in Python."""

import gc
import io
import tempfile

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
