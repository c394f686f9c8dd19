"""MergeSort, record by record under stock mrjob, gives what its kernels give."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb import Options
from mrjob_lelb._core.flags import flags_of
from mrjob_lelb._tables.sort.kind import SortKind
from mrjob_lelb.jobs.mergesort import MergeSort
from tests.support import write

# isort: split
from mrjob.job import MRJob

COLUMNS = {
    "text": ["", "a", "A", "a1", "a01", "a10", "É", "é", "a\0", "a b"],
    "number": ["1", "1.0", "-2", "1e1", "NA"],
    "date": ["2013-01-02", "1 Jan 2013 11:00 PM", "2013-01-02T00:00Z", "NA"],
}
QUOTED = ["a,b", 'say "a"', "two\nlines", "a\v", "a\r\n"]
KEYS = [
    *("1", "1:r", "1:i", "1:v", "1:vir"),
    *("2", "2:n", "2:nr"),
    *("3:d", "3:dr"),
]


def random_case(chance, form, directory):
    """Files, and the settings that sort them."""
    settings = {"keys": chance.sample(KEYS, chance.randrange(3))}
    settings.update({name: chance.random() < 0.4 for name in ("unique", "reverse")})
    if form == "jsonl":
        settings["keys"] = [list(COLUMNS)[int(key[0]) - 1] + key[1:] for key in settings["keys"]]
    if form in ("text", "csv"):
        settings.update(csv=form == "csv", header=chance.random() < 0.6, skip=chance.choice([0, 2]))
        settings["separator"] = chance.choice(["\t", ";"])
    columns = {**COLUMNS, "text": COLUMNS["text"] + QUOTED * (form != "text")}
    files = []
    for number in range(chance.randint(1, 2)):
        rows = [["a", "1", "2013-01-01"]] + [list(map(chance.choice, columns.values())) for _ in range(40)]
        files.append(directory / f"{number}.{form}")
        if form == "parquet":
            pq.write_table(pa.table(dict(zip(columns, map(list, zip(*rows))))), files[-1], row_group_size=9)
        elif form == "jsonl":
            write(files[-1], "".join(json.dumps(dict(zip(columns, row))) + "\n" for row in rows))
        else:
            text = io.StringIO("", newline="")
            text.write("title\n" * settings["skip"])
            writer = csv.writer(
                text, delimiter=settings["separator"], lineterminator=chance.choice(["\n", "\r\n"])
            )
            writer.writerows([list(columns)] * settings["header"] + rows)
            write(files[-1], text.getvalue())
    return files, settings


def random_options(chance):
    return {
        "reducers": chance.randint(1, 4),
        "maps": chance.randint(1, 3),
        "memory": chance.choice([4096, 1 << 28]),
        "combine": chance.choice(["always", "never"]),
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_the_kernels_give_the_definitions_answer(tmp_path, seed):
    chance = random.Random(seed)
    files, settings = random_case(
        chance, ["text", "csv", "csv", "jsonl", "parquet", "text"][seed % 6], tmp_path
    )
    args = [arg for flag in flags_of(SortKind) for arg in flag.as_args(settings.get(flag.name))]
    with MRJob.make_runner(MergeSort([*map(str, files), *args])) as runner:
        runner.run()
        defined = b"".join(runner.cat_output())
    for kernel in ("arrow", "stdlib"):
        stdout = io.BytesIO()
        mrjob_lelb.sort(
            files, **settings, options=Options(kernel=kernel, **random_options(chance)), stdout=stdout
        )
        assert stdout.getvalue() == defined != b""


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_parquet_in_columns_has_the_order_of_its_lines(tmp_path, seed):
    chance = random.Random(seed)
    values = {
        "text": [*COLUMNS["text"], *QUOTED, "a!", None],
        "integer": [1, 10, -1, 2, None],
        "float": [0.0, -0.0, 1.5, 1e30, None],
        "list": [[], [1], [1, 2], None],
        "flag": [True, False, None],
        **{f"wide{number}": range(200) for number in range(9)},  # their ranks overflow one integer
        "last": ["a", "a!", "a,", None],
    }
    rows = [{name: chance.choice(some) for name, some in values.items()} for _ in range(150)]
    rows += [{**row, "last": chance.choice(values["last"])} for row in rows] + rows[:1] * 200
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet", row_group_size=70)
    keys = [["integer:nr"], ["flag", "text:ir"], [], ["float:n"]][seed]
    options = {**random_options(chance), "memory": 1 << (16 if seed == 3 else 28), "reducers": 4}
    written = []
    for kernel in ("arrow", "stdlib"):
        out = tmp_path / f"{kernel}.parquet"
        mrjob_lelb.sort(
            tmp_path / "in.parquet",
            keys=keys,
            options=Options(kernel=kernel, output_file=str(out), **options),
        )
        written.append(list(map(repr, pq.read_table(out).to_pylist())))
    assert written[0] == written[1]
    assert sorted(written[0]) == sorted(map(repr, rows))
