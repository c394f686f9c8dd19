"""A program written against the second release (619d465). It uses what that added to the first."""

import gzip
import io
import json
from shlex import split

import pyarrow.parquet as pq
import pytest

from mrjob_lelb import LELBJob, Options, explain, group, join, run, sort, splittable
from mrjob_lelb.jobs.group import Group
from mrjob_lelb.jobs.join import Join
from mrjob_lelb.jobs.sampling import Sampling
from tests.releases.second_release import surface
from tests.releases.test_first_release import output_of, printed
from tests.support import ROOT, lelb, parts, write

TABLE = {"separator": ";", "header": True, "csv": True, "skip": 1, "decimal_mark": ","}
TABLE_FLAGS = split("--separator=; --header --csv --skip=1 --decimal-mark=,")
GROUPED = b"name;sum_price;count\na;11,5;2\n"
JOINED = [b"-;7;", b"a;1,5;x", b"a;10;x", b"b;2;", b"name;price;kind"]


def add_up(key, outputs):
    yield key, sum(total for output in outputs for _, total in output)


class Totals(LELBJob):
    SORT_VALUES = "natural"
    COMBINER_APPROXIMATE = True

    def mapper(self, _, row):
        yield row["k"], row["n"]

    @splittable(shared=lambda number: number < 0, merge=add_up)
    def reducer(self, key, numbers):
        yield key, sum(numbers)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    write(tmp_path / "prices", "title\nname;price\na;1,5\nb;2\na;10\n-;7\n")
    write(tmp_path / "kinds", "title\nid;kind\na;x\n-;y\n")
    write(tmp_path / "days", "02.01.2020\n01.02.2019\n02.01.2020\n")
    (tmp_path / "tree" / "below").mkdir(parents=True)
    rows = '# a remark\n{"k": "é", "n": 10}\n{"k": \n{"k": "é", "n": 9}\n'
    write(tmp_path / "tree" / "below" / "rows", rows.encode("utf-16"))


def test_no_name_argument_or_flag_is_gone():
    now = surface()
    stored = json.loads((ROOT / "tests" / "data" / "released-2" / "surface.json").read_text())
    gone = {name: set(had) - set(now[name]) for name, had in stored.items()}
    assert {name: some for name, some in gone.items() if some} == {}


def test_the_functions():
    assert (
        printed(group, inputs="prices", keys="name", aggregates=["sum:price", "count"], top=1, **TABLE)
        == GROUPED
    )
    how = {"keys": ["name=id"], "how": "left", "null": ["-"], "method": "shuffle"}
    assert sorted(printed(join, left="prices", right="kinds", **how, **TABLE).splitlines()) == JOINED
    assert (
        printed(sort, "days", keys="1:d", date_format="%d.%m.%Y", unique=True) == b"01.02.2019\n02.01.2020\n"
    )


def test_a_result():
    result = group("prices", keys="name", aggregates=["count", "max:price"], **TABLE, stdout=io.BytesIO())
    assert list(result.rows()) == [("-", 1, 7.0), ("a", 2, 10.0), ("b", 1, 2.0)]
    assert result.to_arrow().to_pylist()[1] == {"name": "a", "count": 2, "max_price": 10.0}
    assert explain(result) and result.report["published"]


def test_the_new_fields_of_options(tmp_path):
    reading = {"jsonl": True, "encoding": "utf-16", "comment": "#", "recursive": True, "max_bad_records": 1}
    result = run(Totals, "tree", options=Options(**reading, output_file="one.parquet", in_process=True))
    assert list(result.rows()) == [("é", 19)]
    assert pq.read_table("one.parquet").to_pylist() == [{"key": "é", "value": 19}]
    write(tmp_path / "quoted", '"a\\"b",1\n')
    writing = {"output": "out", "output_format": "tsv", "output_compression": "gzip"}
    sort("quoted", csv=True, options=Options(escape_char="\\", **writing))
    assert gzip.decompress(parts("out")) == b'"a""b"\t1\n'


def test_the_new_flags(tmp_path):
    grouping = split("--key=name -a sum:price --aggregate=count --top=1")
    assert lelb("group", "prices", *TABLE_FLAGS, *grouping).stdout == GROUPED
    joining = split("-k name=id --how=left --null=- --method=broadcast --output-file=joined")
    lelb("join", "prices", "kinds", *TABLE_FLAGS, *joining)
    assert sorted((tmp_path / "joined").read_bytes().splitlines()) == JOINED
    reading = split("--jsonl --encoding=utf-16 --comment=# --recursive --max-bad-records=1")
    keeping = split("--checkpoint=kept --resume-from=1 --profile=profiles --output-format=jsonl")
    rows = lelb("run", f"{__file__}:Totals", "tree", *reading, *keeping).stdout
    assert json.loads(rows) == {"key": "é", "value": 19}


def test_the_job_classes():
    assert (
        output_of(Group(["prices", *TABLE_FLAGS, *split("-k name -a sum:price -a count --top 1")])) == GROUPED
    )
    joining = Join(["prices", "kinds", *TABLE_FLAGS, *split("-k name=id --how left --null=-")])
    assert sorted(output_of(joining).splitlines()) == JOINED
    assert b"01.02.2019" in output_of(Sampling(["days", "--job", "sort", "--job-args", "-k 1"]))
