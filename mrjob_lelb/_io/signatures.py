"""The one table of leading signatures. It only refuses: nothing is decoded or unpacked because of it."""

from __future__ import annotations

import re

from mrjob_lelb._core.errors import DamagedFileError

_UNPACK = "unpack it first"
_EXPORT = "export it as text first"
_SIGNATURES = (
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "UTF-32 text", "say --encoding utf-32"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text", "say --encoding utf-16"),
    (rb"([^\0\n]\0){2,}\n\0[^\0]\0|([^\0\n]\0){200}", "UTF-16 text", "say --encoding utf-16-le"),
    (rb"(\0[^\0\n]){2,}\0\n\0[^\0]|(\0[^\0\n]){200}", "UTF-16 text", "say --encoding utf-16-be"),
    (rb"\x1f\x8b\x08", "gzip data", "unpack it, or give the file the suffix .gz"),
    (rb"BZh[1-9]1AY&SY", "bzip2 data", "unpack it, or give the file the suffix .bz2"),
    (rb"x\x9c", "deflated data", "unpack it, or give the file the suffix .deflate"),
    (rb"\0[\0-\x04]..\0[\0-\x04]..[\x80-\xff]", "Hadoop's Snappy or LZ4 data", "give the file its suffix"),
    (rb"\x1f\x9d", "data from `compress`", _UNPACK),
    (rb"\x5d\0\0..\xff{8}", "LZMA data", _UNPACK),
    (rb"PK(\x03\x04|\x05\x06|\x07\x08)", "a zip archive (or a workbook)", "unpack it, or save it as CSV"),
    (rb"\xfd7zXZ\0", "xz data", "unpack it, or give the file the suffix .xz"),
    (rb"\x28\xb5\x2f\xfd", "Zstandard data", "unpack it, or give the file the suffix .zst"),
    (rb"\x04\x22\x4d\x18", "LZ4 data", "unpack it, or give the file the suffix .lz4"),
    (rb"\x02\x21\x4c\x18", "LZ4 data", _UNPACK),
    (rb"[\x50-\x5f]\x2a\x4d\x18", "Zstandard or LZ4 data", "unpack it, or give the file its suffix"),
    (rb"\x89LZO\0", "LZO data", _UNPACK),
    (rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0", "Snappy data", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb".{257}ustar(\x0000|  \0)", "a tar archive", _UNPACK),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1", "an Office document", _EXPORT),
    (rb"%PDF-\d", "a PDF document", _EXPORT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb"PAR1\x15", "a Parquet file", "give it as a file with the suffix .parquet"),
    (rb"PARE..\0\0", "an encrypted Parquet file", "decrypt it first"),
    (rb"ARROW1\0\0", "an Arrow file", _EXPORT),
    (rb"Obj\x01", "an Avro file", _EXPORT),
    (rb"SEQ[\x04-\x06]", "a Hadoop SequenceFile", "export it with: hadoop fs -text"),
    (rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{0,8}\0", "an image", "leave it out of the input"),
    (rb"\x7fELF|\xca\xfe\xba\xbe", "a compiled program", "leave it out of the input"),
)
_ANY_SIGNATURE = re.compile(b"|".join(signature for signature, _, _ in _SIGNATURES), re.DOTALL)
# These have no signature, or none that text could not have too.
_SUFFIXES = {".lzo_deflate": "LZO data", ".lzo": "LZO data", ".orc": "an ORC file"}


def refuse_binary(name: str, head: bytes, encoding: str = "") -> None:
    """Raise if the first bytes of a file show that it is not text in the `encoding` that the user named."""
    if not _ANY_SIGNATURE.match(head):  # one test for each of thousands of files
        return
    for signature, kind, advice in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            if encoding and advice.startswith(f"say --encoding {encoding[:6]}"):
                return
            raise DamagedFileError(f"{name}: this is {kind}; {advice}")


def refuse_suffix(name: str, path: str) -> None:
    for suffix, kind in _SUFFIXES.items():
        if path.lower().endswith(suffix):
            raise DamagedFileError(f"{name}: by its suffix this is {kind}, which we cannot read; {_EXPORT}")
