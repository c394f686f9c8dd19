"""Reading through the shim, with bytes in memory behind its requests."""

import random

from mrjob_lelb._io import hadoop_files

CONTENT = random.Random(1).randbytes(8 << 20)


def opened(monkeypatch):
    """A file, and the list of the lengths that it asks for."""
    lengths = []

    class Connection:
        def __init__(self, address):
            pass

        def call(self, operation, *args):
            if operation != "read":
                return b""
            lengths.append(args[1])
            return CONTENT[args[0] : sum(args)]

        def close(self):
            pass

    monkeypatch.setattr(hadoop_files, "_Connection", Connection)
    return hadoop_files.HadoopFiles("").open("hdfs:///file"), lengths


def test_small_reads_of_a_whole_file_take_few_round_trips(monkeypatch):
    stream, lengths = opened(monkeypatch)
    assert b"".join(iter(lambda: stream.read(8192), b"")) == CONTENT
    assert len(lengths) < 70


def test_windows_get_their_own_bytes_and_fetch_little_more(monkeypatch):
    stream, lengths = opened(monkeypatch)
    starts = random.Random(2).choices(range(len(CONTENT) - 100_000), k=20)
    for start in starts:
        stream.seek(start)
        assert b"".join(stream.read(1000) for _ in range(100)) == CONTENT[start : start + 100_000]
    assert sum(lengths) < 1.15 * 100_000 * len(starts)
