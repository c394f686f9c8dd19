import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrjob_lelb._core.ceilings import MAX_COUNTS_BYTES, MAX_NODES
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.plan import PLAIN_WORDS
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._planning.counts import Cell, Counts, format_counts, read_counts
from mrjob_lelb._planning.planner import Goal, make_plan

FUZZ = settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("EXAMPLES", 80)))
LONG = b"node,key,count\na,x,1\na,y,20\nb,y,300\n"
MATRIX = b"node,x,y\na,1,20\nb,0,300\n"
SAMPLE = Counts(PLAIN_WORDS, ["a", "b"], {b"x": {0: Cell(10, 20, 1)}, b"y\t\xff": {1: Cell(2.5, 9, 2)}}, 0.1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("counts") / "counts.csv"

    def reader(content):
        path.write_bytes(content)
        return read_counts(str(path))

    return reader


def records(counts):
    return {
        (counts.nodes[node], key): cell.records
        for key, row in counts.cells.items()
        for node, cell in row.items()
    }


RESPELLINGS = {
    "as it is": lambda table: table,
    "tabs": lambda table: table.replace(b",", b"\t"),
    "semicolons": lambda table: table.replace(b",", b";"),
    "spaces": lambda table: table.replace(b",", b" , "),
    "quotes": lambda table: b'"' + table.replace(b",", b'","').replace(b"\n", b'"\n"')[:-1],
    "capitals": lambda table: table.replace(b"node", b"NODE").replace(b"key,count", b"Key,Count"),
    "blank rows": lambda table: b"\n" + table.replace(b"\n", b"\n\n,,\n"),
    "a title": lambda table: b"Records by node, 2024,,\n\n" + table,
    "Windows": lambda table: b"\xef\xbb\xbf" + table.replace(b"\n", b"\r\n"),
    "lone CRs": lambda table: table.replace(b"\n", b"\r"),
    "no last line end": lambda table: table[:-1],
    "an empty last column": lambda table: table.replace(b"\n", b",\n"),
    "floats": lambda table: table.replace(b"300", b"3e2").replace(b"20", b"20.0"),
}


@pytest.mark.parametrize("table", [LONG, MATRIX], ids=["long", "matrix"])
@pytest.mark.parametrize("spelling", RESPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(read, table, spelling):
    counts = read(RESPELLINGS[spelling](table))
    assert records(counts) == {("a", b"x"): 1, ("a", b"y"): 20, ("b", b"y"): 300}
    assert (counts.nodes, counts.key, counts.fraction) == (["a", "b"], PLAIN_WORDS, None)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"node,key,count\na,x,1\na,x,2\n", {("a", b"x"): 3}),
        (b"node,x,x\na,1,2\na,4,\n", {("a", b"x"): 7}),
        (b"node,key,count\na,x,1\nnode,key,count\na,x,2\n", {("a", b"x"): 3}),
        (b"count,note,key,node\n5,why,x,a\n", {("a", b"x"): 5}),
        (b"y,x,node\n1,2,a\n", {("a", b"x"): 2, ("a", b"y"): 1}),
        (b",node,x\n0,a,2\n", {("a", b"x"): 2}),  # pandas writes its index first
        (b"node,The,the\na,1,2\n", {("a", b"The"): 1, ("a", b"the"): 2}),
        (b'node,key,count\na,"x,y",1\n', {("a", b"x,y"): 1}),
        (b'node\tkey\tcount\na\t"so\t1\na\tcaf\xe9"\t2\n', {("a", b'"so'): 1, ("a", b'caf\xe9"'): 2}),
    ],
)
def test_cells_add_up_and_keys_stay_literal(read, content, expected):
    assert records(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG + b"b,z,-4\n", ":5: the count -4 is negative"),
        (b"Title\n\n" + MATRIX + b"c,1,many\n", ":6: the count 'many' is not a number"),
        (b"node,x,Remarks\na,1,fine\n", ":2: .* or remove the column 'Remarks'"),
        (LONG + b"b,z,nan\n", ":5: the count 'nan' is not a number"),
        (LONG + b"b,z,\n", ":5: the count '' is not a number"),
        (LONG + b"b,z,1.5\n", ":5: the count 1.5 is not a whole number"),
        (LONG + b"b,z,1.000\n", ":5: the count '1.000' may group thousands"),
        (LONG + b"b,z,1,000\n", ":5: '000' is in column 4, which has no heading"),
        (LONG + b"b,z\n", ":5: only 2 of the header's 3 cells"),
        (LONG + b",z,1\n", ":5: the node is empty"),
        (LONG + b'b,"z,1\n', ":5: cannot read this row"),
        (MATRIX + b"Total,1,320\n", ":4: 'Total' is a row of totals"),
        (b"node,x,y,Total\na,1,2,3\n", ":1: the last column is a total"),
        (b"a,x,1\n" + LONG, ":1: a row of counts above the header"),
        (b"node,word,count\na,x,1\n", ":1: the header must name node, key and count"),
        (b"node,key,count\n", ": there are no counts"),
        (b"", ": not a table of counts"),
        (LONG.decode().encode("utf-16"), ": not a table of counts"),
        (b"node,x\n" + b"".join(b"n%d,1\n" % n for n in range(MAX_NODES + 1)), ":10002: more than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_its_file_and_line(read, content, message):
    with pytest.raises(LELBError, match=f"counts.csv{message}"):
        read(content)


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    path = tmp_path / "counts"
    with pytest.raises(LELBError, match="counts: No such file"):
        read_counts(str(path))
    path.touch()
    os.truncate(path, MAX_COUNTS_BYTES + 1)
    with pytest.raises(LELBError, match="larger than the limit of 512 MiB"):
        read_counts(str(path))


def test_the_paper_table_has_its_totals():
    counts = read_counts(str(Path(__file__).parents[1] / "data" / "paper-table-1.csv"))
    assert [sum(cell.records for cell in row.values()) for row in counts.cells.values()] == [200] * 6


@pytest.mark.slow
@FUZZ
@given(st.dictionaries(st.binary(max_size=6), st.integers(1, 10**9)), st.text(max_size=5))
def test_a_sample_reads_back_whatever_its_keys(read, seen, node):
    cells = {key: {0: Cell(count / 8, count, 1, count % 3 + 1)} for key, count in seen.items()}
    counts = Counts({"job": "toy", "keys": [[1, "n"]]}, [node], cells, 0.125, Traits(splittable=True))
    assert read(format_counts(counts)) == counts


def test_a_sample_survives_windows_but_not_a_cut_or_an_edit(read):
    content = format_counts(SAMPLE)
    assert read(RESPELLINGS["Windows"](content)) == SAMPLE
    for length in range(len(content) - 1):
        with pytest.raises(LELBError, match=r"counts\.csv"):
            read(content[:length])
    for damaged, cause in [
        (content.replace(b"\t10\t", b"\t11\t"), "cut short or edited"),
        (content.replace(b"counts 2", b"counts 3"), "format 3 is newer"),
        (content[content.index(b"node\t") :], "preamble is missing"),
    ]:
        with pytest.raises(LELBError, match=cause):
            read(damaged)


PIECES = [*b', ; " - . e 0 9 [ { \\x node key count null 1e99 total'.split(), b"\t", b"\n", b"\r", b"\xff"]
EDITS = st.lists(
    st.tuples(st.integers(0, 300), st.integers(0, 4), st.sampled_from(PIECES) | st.binary(max_size=2)),
    max_size=4,
)


@FUZZ
@given(st.sampled_from([LONG, MATRIX, format_counts(SAMPLE)]), EDITS)
def test_damaged_counts_are_planned_or_refused_in_one_line(read, content, edits):
    for place, length, inserted in edits:
        place %= len(content) + 1
        content = content[:place] + inserted + content[place + length :]
    if content.startswith(b"#") and content.count(b"\n") > 2:  # a right checksum lets the damage further in
        mark, _, body = content.rstrip(b"\n").split(b"\n", 2)
        content = b"%s\n# checksum %s\n%s" % (mark, hashlib.sha256(body).hexdigest()[:16].encode(), body)
    try:
        counts = read(content)
    except LELBError as error:
        assert "counts.csv" in str(error) and str(error).isprintable()
    else:
        total = make_plan(counts, Goal(combine="never")).facts["total"]
        assert total == pytest.approx(sum(records(counts).values()), abs=0.5)
