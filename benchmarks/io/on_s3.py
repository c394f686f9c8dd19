"""A sort from S3 to S3 on one machine, beside a plain download, a local sort and a plain upload."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.backends.cluster import LELB
from benchmarks.io.s3_server import S3Server
from benchmarks.measuring import Run, digest, in_turn, ratio_row, ratio_table, require_same, timed

COPY = """
import os, sys
from pyarrow import fs
s3 = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"])
source, target = sys.argv[1:]
fs.copy_files(source, target, **{"destination_filesystem" if source[0] == "/" else "source_filesystem": s3})
"""


def copied(source: object, target: object) -> Run:
    return timed([sys.executable, "-c", COPY, source, target])


def race(here: Path, server: S3Server, *flags: str) -> None:
    def by_hand() -> Run:
        shutil.rmtree(here / "in", ignore_errors=True)
        (here / "in").mkdir()
        runs = [
            copied("data/in", here / "in"),
            timed([LELB, "sort", here / "in", "-o", here / "out", "--overwrite", *flags]),
            copied(here / "out", "data/by-hand"),
        ]
        return Run(sum(run.seconds for run in runs), runs[1].peak)

    command = [LELB, "sort", "s3://data/in", "-o", "s3://data/out", "--overwrite", *flags]
    runs = in_turn({"ours": lambda: timed(command), "download, sort, upload": by_hand})
    parts = sorted((here / "out").glob("part-*"))
    stored = (server.client().open_input_file(f"data/out/{part.name}").read() for part in parts)
    require_same("sort", digest(stored), digest(part.read_bytes() for part in parts))
    ratio_row(" ".join(["sort of clustered-300", *flags]), runs, "download, sort, upload", 1.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        minio = S3Server(Path(directory, "objects"))
        os.environ.update(minio.variables)
        minio.start()
        try:
            copied(inputs.random_lines(300, clustered=True)[0].parent, "data/in")
            ratio_table()
            race(Path(directory), minio)
            race(Path(directory), minio, "--memory=128M")
        finally:
            minio.stop()
