"""A file that cannot be read whole is named, and under --max-bad-files gives no row."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import lelb, parts, python_counts, write
from tests.user_support import error_of, ran, script

TEXT = b"".join(b"word%d\n" % number for number in range(20_000))
NOTES_EACH_ROW = """
class J(MRJob):
    def mapper(self, _, row):
        assert row["file"] == "sound"
        yield row["file"], 1
    def reducer(self, key, ones):
        yield key, sum(ones)
"""


@pytest.fixture
def texts(tmp_path):
    packed = gzip.compress(TEXT)
    contents = {
        "a.gz": packed[:-900],
        "b": b"sound words\n",
        "c.gz": b"",
        "d": b"\x89PNG\r\n",
        "e.gz": packed,
    }
    return [write(tmp_path / name, content) for name, content in contents.items()]


def parquet(path, rows=4000, damaged=True):
    """Only a page of its last row group is damaged, so its other maps and the sample see nothing wrong."""
    table = pa.table({"file": [path.stem] * rows, "n": range(rows)})
    pq.write_table(table, path, row_group_size=rows // 8, write_page_checksum=True)
    column, content = pq.read_metadata(path).row_group(7).column(1), bytearray(path.read_bytes())
    content[column.dictionary_page_offset + 100] ^= 0xFF * damaged
    return write(path, bytes(content))


def test_one_run_names_them_all(texts):
    said = lelb("wordcount", *texts, code=1).stderr.decode()
    assert "3 files cannot be read whole, which --max-bad-files N would skip" in said
    assert [file.name for file in texts if f"{file}: " in said] == ["a.gz", "c.gz", "d"]
    assert b"more than --max-bad-files 2 allows" in lelb("sort", *texts, "--max-bad-files", 2, code=1).stderr


@pytest.mark.slow
def test_a_skipped_file_gives_no_row_and_is_named(tmp_path, texts):
    done = lelb("wordcount", *texts, "--max-bad-files", 3, "-q", "-o", tmp_path / "out")
    assert sorted(parts(tmp_path / "out").splitlines()) == sorted(
        python_counts(TEXT, b"sound words").splitlines()
    )
    kept = list(map(json.loads, (tmp_path / "out/_bad_files.jsonl").read_text().splitlines()))
    assert kept[0] == {"file": str(texts[0]), "cause": "the compressed file is cut short"}
    assert len(kept) == 3 and all(file["file"].encode() in done.stderr for file in kept)
    lelb("wordcount", texts[1], "-o", tmp_path / "out", "--overwrite")
    assert not (tmp_path / "out/_bad_files.jsonl").exists()
    assert lelb("wordcount", texts[0], "--max-bad-files", 1).stdout == b""


@pytest.mark.slow
def test_damage_that_only_one_of_a_files_maps_would_meet(tmp_path):
    files = [parquet(tmp_path / f"{name}.parquet", damaged=name != "sound") for name in ("a", "sound", "z")]
    job = script(tmp_path / "job.py", NOTES_EACH_ROW)
    rows, result = ran(job, *files, maps=5, max_bad_files=2)
    assert rows == ['"sound"\t4000']
    assert [file["file"] for file in result.report["bad_files"]] == [str(files[0]), str(files[2])]
    assert "--max-bad-files 1 allows" in error_of(job, *files, max_bad_files=1)
    said = lelb("sort", *files, "-k", "n:n", "--maps", 1, code=1).stderr.decode()
    assert [file.stem for file in files if f"{file}: " in said] == ["a", "z"]
