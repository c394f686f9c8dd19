"""Every compression gives the bytes that went in, or is refused."""

import bz2
import gzip
import io
import lzma
import os
import random
import zlib

import pyarrow as pa
import pytest

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._driver.inputs.listing import parts_as_sources
from mrjob_lelb._io.codecs import decompressed, hadoop_blocks, naming_faults, plain_python
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Source, Span, Split
from mrjob_lelb._io.windows import merged_splits, windows_of
from tests.reading import printed, refused
from tests.support import FLIGHTS, ROOT, WORDNET, write

SEEDS = int(os.environ.get("LELB_FUZZ", 150))
BY_HADOOP = ROOT / "tests" / "data" / "hadoop"
TEXT = b"".join(FLIGHTS.read_bytes().splitlines(keepends=True)[:31])
PACK = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".deflate": zlib.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.fixture(params=["pyarrow", "plain Python"])
def either_twin(request, monkeypatch):
    monkeypatch.setattr(hadoop_blocks, "_has_arrow", lambda: request.param == "pyarrow")


def unpacked(content, suffix):
    """None if it is refused."""
    try:
        with naming_faults("f"):
            return decompressed(io.BytesIO(content), suffix).read()
    except LELBError as error:
        assert str(error).startswith("f: ")
        return None


@pytest.mark.parametrize("suffix", PACK)
def test_all_members_are_read_and_a_damaged_later_one_is_refused(tmp_path, suffix):
    first, second, third = (PACK[suffix](line * 99) for line in (b"a\n", b"b\n", b"c\n"))
    path = tmp_path / f"three{suffix}"
    assert printed(write(path, first + second + third), command="wordcount") == b"a\t99\nb\t99\nc\t99\n"
    flipped = bytes([second[0] ^ 1]) + second[1:]
    assert f"three{suffix}: the compressed file is damaged" in refused(write(path, first + flipped + third))
    assert unpacked(first + b"trailing garbage", suffix) is None
    assert unpacked(b"plain text, by another name", suffix) is None
    for length in set(range(len(first + second))) - {len(first)}:
        assert unpacked((first + second)[:length], suffix) is None, length


@pytest.mark.parametrize("suffix", PACK)
def test_a_member_larger_than_a_slice(suffix):
    content = b"z" * 2_500_000 + TEXT
    assert unpacked(PACK[suffix](content) * 2, suffix) == content * 2


def test_gzip_and_xz_may_be_padded_with_zeros():
    for suffix in (".gz", ".xz"):
        assert unpacked((PACK[suffix](TEXT) + bytes(9000)) * 2, suffix) == TEXT * 2


@pytest.mark.parametrize("path", sorted(BY_HADOOP.glob("*.[dls]*")), ids=lambda path: path.name)
def test_what_hadoop_wrote(path, either_twin):
    content, text = path.read_bytes(), b"" if path.stem == "empty" else TEXT
    assert unpacked(content * 2, path.suffix) == text * 2
    cuts = [unpacked(content[:length], path.suffix) for length in range(0, len(content), 7)]
    # Nothing in the framing shows a cut between two blocks.
    assert sum(cut is not None for cut in cuts) <= 1
    assert unpacked(content + b"garbage", path.suffix) is None
    assert unpacked(content + bytes(4096), path.suffix) is None


@pytest.mark.parametrize("suffix", [".deflate", ".snappy", ".lz4"])
def test_hadoops_files_as_input_and_between_two_steps(tmp_path, suffix):
    part = write(tmp_path / f"part-00000{suffix}", (BY_HADOOP / f"many-writes{suffix}").read_bytes())
    assert printed(part).splitlines() == sorted(TEXT.splitlines())
    (source,) = parts_as_sources(LocalFiles(), str(tmp_path), "step 1")
    assert b"".join(c.data for c in read_spans(LocalFiles(), [source], [Span(0, 0, source.size)], 99)) == TEXT
    assert "part-00000: this is" in refused(part.rename(tmp_path / "part-00000"))


def test_other_compressions_are_refused_by_name(tmp_path):
    assert "Snappy's own stream format" in refused(write(tmp_path / "a.snappy", b"\xff\x06\0\0sNaPpY"))
    write(tmp_path / "part-00000.lzo_deflate", b"\0\0\0\1")
    with pytest.raises(LELBError, match="lzo_deflate of step 1: by its suffix this is LZO"):
        parts_as_sources(LocalFiles(), str(tmp_path), "step 1")


def test_plain_python_unpacks_what_the_libraries_pack():
    for seed in range(SEEDS // 3):
        chance = random.Random(seed)
        words = [
            chance.randbytes(chance.choice([1, 5, 70, 300])) * chance.choice([1, 1, 90]) for _ in range(9)
        ]
        data = b"".join(chance.choices(words, k=chance.randint(1, 40)))
        assert plain_python.snappy(pa.compress(data, "snappy", asbytes=True), len(data)) == data
        assert plain_python.lz4(pa.compress(data, "lz4_raw", asbytes=True), len(data)) == data


def test_damage_to_hadoops_framing_is_refused_or_keeps_the_length(either_twin):
    files = [(path.read_bytes(), path.suffix) for path in sorted(BY_HADOOP.glob("*write*"))]
    for seed in range(SEEDS):
        chance = random.Random(seed)
        content, suffix = chance.choice(files)
        at = chance.choice([chance.randrange(12), chance.randrange(len(content) - 9)])
        found = unpacked(content[:at] + chance.randbytes(chance.randint(0, 3)) + content[at + 1 :], suffix)
        assert found is None or (found == TEXT if suffix == ".deflate" else len(found) == len(TEXT)), seed


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_the_head_of_a_file_gives_whole_lines(tmp_path, suffix):
    text = WORDNET.read_bytes()
    path = write(tmp_path / "f", PACK[suffix](text))
    source = Source("f", "", str(path), path.stat().st_size, suffix)
    head = b"".join(c.data for c in read_spans(LocalFiles(), [source], [Span(0, 0, source.size // 2)], 999))
    assert len(text) // 5 < len(head) < len(text) and text.startswith(head)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".snappy"])
@pytest.mark.parametrize(
    ("files", "size", "each"), [(20_000, 5 << 20, 1), (20_000, 9000, 50), (12, 9 << 20, 4)]
)
def test_the_sample_of_compressed_files_keeps_to_its_cap(suffix, files, size, each):
    cap, total = 32 << 20, files * size
    sources = [Source("f", "", "", size, suffix)] * files
    splits = [
        Split(number % 3, [Span(number * each + file, 0, size) for file in range(each)])
        for number in range(files // each)
    ]
    merged = merged_splits(sources, splits, cap)
    assert {node: sum(s.size for s in merged if s.node == node) for node in range(3)} == {
        node: sum(s.size for s in splits if s.node == node) for node in range(3)
    }
    windows = [windows_of(sources, split, 1e-4, 4, random.Random(1), cap / total) for split in merged]
    assert all(split.size for split in windows)
    assert cap / 4 < sum(split.size for split in windows) <= cap
    assert files > 12 or sum(len(split.spans) for split in windows) == 12


def test_sound_files_are_read_or_get_their_real_cause(tmp_path):
    skippable = b"\x5a\x2a\x4d\x18\3\0\0\0abc"
    for suffix in (".lz4", ".zst"):
        assert unpacked(skippable + PACK[suffix](TEXT) + skippable, suffix) == TEXT
    # What `lz4 -l` and `zstd --long=31` make of one line from a pipe.
    legacy, long = bytes.fromhex("02214c180300000020610a"), bytes.fromhex("28b52ffd04a8110000610a55c8cc1e")
    assert "`lz4 -l`; unpack it" in refused(write(tmp_path / "legacy.lz4", legacy))
    assert "`zstd -d --long=31`" in refused(write(tmp_path / "long.zst", long))
    assert "this is LZ4 data" in refused(write(tmp_path / "legacy", legacy))


def test_a_suffix_counts_in_capitals_too(tmp_path):
    rows = b'{"a": 2}\n{"a": 1}\n'
    for name, content in {"A.JSONL": rows, "a.Ndjson.GZ": gzip.compress(rows)}.items():
        assert printed(write(tmp_path / name, content), keys="a") == b'{"a": 1}\n{"a": 2}\n'


@pytest.mark.parametrize("plain_footer", [False, True])
def test_encrypted_parquet_is_named(tmp_path, plain_footer):
    import pyarrow.parquet as pq
    import pyarrow.parquet.encryption as pe

    class Keys(pe.KmsClient):
        def wrap_key(self, key, master):
            return key.hex()

    how = pe.EncryptionConfiguration("footer", column_keys={"key": ["a"]}, plaintext_footer=plain_footer)
    properties = pe.CryptoFactory(lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), how)
    pq.write_table(pa.table({"a": [1, 2]}), tmp_path / "a.parquet", encryption_properties=properties)
    assert "a.parquet: the Parquet file is encrypted" in refused(tmp_path / "a.parquet", keys="a")
