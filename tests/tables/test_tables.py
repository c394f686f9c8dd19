"""Tables as people save them: the right order, or a message that names the cause and the flag."""

import csv
import io
import os
import random

import pytest

from tests.io.test_csv_rows import random_table
from tests.reading import printed, ran, refused
from tests.support import lelb, refusal, write

SEEDS = int(os.environ.get("LELB_FUZZ", 150))
BY_AGE = {"csv": True, "header": True, "keys": ["age:n"]}
BY_PRICE = {"csv": True, "header": True, "keys": ["price:n"]}
KERNELS = pytest.mark.parametrize("kernel", ["arrow", "stdlib"])


@pytest.fixture
def table(tmp_path):
    return lambda content: write(tmp_path / "t.csv", content)


@KERNELS
def test_a_mark_crlf_blank_and_short_rows(table, kernel):
    path = table("\ufeff\r\nname, Age \r\nb,10\r\n\r\nc\r\na,9\r\n")
    assert printed(path, **BY_AGE, kernel=kernel) == b"name, Age \r\na,9\r\nb,10\r\n\r\nc\r\n"


def test_each_files_header_is_taken_out(tmp_path):
    contents = ["name,age\nb,10", "", '"name","age"\r\na,9\n']
    files = [write(tmp_path / str(number), content) for number, content in enumerate(contents)]
    assert printed(*files, **BY_AGE, reducers=3) == b"name,age\na,9\nb,10\n"
    assert "4: its header differs" in refused(*files, write(tmp_path / "4", "age,name\n1,a\n"), **BY_AGE)
    assert "5: its separator differs" in refused(*files, write(tmp_path / "5", "name;age\na;1\n"), **BY_AGE)


def test_a_table_with_only_a_header(table):
    assert printed(table("name,age"), **BY_AGE) == b"name,age\n"


@pytest.mark.parametrize(
    ("content", "result", "noted"),
    [
        ("name;age\nb,c;10\na;9\n", "name;age\na;9\nb,c;10\n", "separated by semicolons"),
        ("name, first;age\nb, c;10\na, c;9\n", "name, first;age\na, c;9\nb, c;10\n", "semicolons"),
        ('name\tage\n"b\t"\t10\na\t9\n', 'name\tage\na\t9\n"b\t"\t10\n', "separated by tabs"),
        ("\ufeffsep=:\r\nname:age\nb:10\na:9\n", "name:age\na:9\nb:10\n", "skipped the line sep=:"),
        ("name,age\rb,10\ra,9\r", "name,age\na,9\nb,10\n", ""),
        ('"na\nme",age\r"b\rc\n",10\ra,9', '"na\nme",age\na,9\n"b\rc\n",10\n', ""),
        ("People,\n\nof 2013,\nname,age\nb,10\na,9\n", "name,age\na,9\nb,10\n", 'header, from "People,"'),
        ("Age\nname;age\nb;10\na;9\n", "name;age\na;9\nb;10\n", "above the header"),
        (",\n" * 300 + "name,age\nb,10\na,9\n", "name,age\na,9\nb,10\n", ""),
        ('"' + "n\n" * 300 + '",age\nb,10\na,9\n', '"' + "n\n" * 300 + '",age\na,9\nb,10\n', ""),
        ("name,age\nC:\\b\\,10\na,9\n", "name,age\na,9\nC:\\b\\,10\n", ""),
        ("name,age\nb,0\na,\u22121\n", "name,age\na,\u22121\nb,0\n", ""),
        ('"full\r\nname",age\n"b\n7,1\n",10\na,9\n', '"full\r\nname",age\na,9\n"b\n7,1\n",10\n', ""),
        ('name,age\n "b, 1" ,10\n5" pipe,9\n', 'name,age\n5" pipe,9\n "b, 1" ,10\n', ""),
        ('name,age\n"C:\\b\\",10\na,9\n', 'name,age\na,9\n"C:\\b\\",10\n', ""),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_ambiguous_is_read(table, content, result, noted):
    rows, notes = ran(table(content), **BY_AGE, maps=3)
    assert rows.decode() == result
    assert noted in notes


@pytest.mark.parametrize(
    ("content", "how", "said", "way_out", "first_row"),
    [
        (
            "b;10,5\na;9,5\n",
            {"csv": True, "keys": ["2:n"]},
            "semicolons; say -t ';'",
            {"separator": ";", "decimal_mark": ","},
            "a;9,5",
        ),
        ("name,age\nb,10\na,9\n", {**BY_AGE, "csv": False}, "commas; say --csv", {"csv": True}, "a,9"),
        ("People,\n\nname,age\nb,10\na,9\n", {**BY_AGE, "keys": ["2:n"]}, "title", {"skip": 1}, "a,9"),
        ("People, 2013\nname,age\nb,10\na,9\n", BY_AGE, "--skip", {"skip": 1}, "a,9"),
        ('name,age\nb,10\na,"9,5"\n', BY_AGE, 't.csv:3: "9,5" has a dec', {"decimal_mark": ","}, 'a,"9,5"'),
        ('name,age\nb,"1,200"\na,($900)\n', BY_AGE, "--decimal-mark", {"decimal_mark": "."}, "a,($900)"),
    ],
)
def test_an_ambiguous_table_is_refused_with_a_way_out(table, content, how, said, way_out, first_row):
    assert said in refused(table(content), **how)
    assert printed(table(content), **{**how, **way_out}).decode().splitlines()[-2] == first_row


@KERNELS
@pytest.mark.parametrize(
    "item",
    [r'"pipe 3\", 5, brass"', r'"pipe 3\""', r'"a \"b\" c"', r'"\",\""', r'"\",5,"', r"a\,5", "a\\\nb"],
)
def test_rows_with_backslashes_as_escapes_are_never_misread(table, item, kernel):
    path = table(f'id,item,price\n1,{item},90\n2,"tap",7\n3,C:\\tap,8\n')
    assert "t.csv:2: the row seems to use backslashes as escapes; say --escape-char" in refused(
        path, **BY_PRICE, kernel=kernel
    )
    rows = printed(path, **BY_PRICE, kernel=kernel, escape_char="\\").decode()
    assert rows == f'id,item,price\n2,"tap",7\n3,C:\\tap,8\n1,{item},90\n'


@KERNELS
@pytest.mark.parametrize(
    ("content", "how", "said"),
    [
        ('name,age\n"a\nb",1\n"c,9\nd,1\n', BY_AGE, "t.csv:4: a quote is never closed"),
        ('a,1\n"the "big" one",9\n', {"csv": True}, "t.csv:2: text follows a closing quote"),
        ('name,age\nthe "b, 5" one,9\n', BY_AGE, "t.csv:2: the row has a quote inside a field, and more"),
        ('"name,age\nb,1\n', BY_AGE, "in the header, a quote is never closed"),
        ('name,age\n"a\n\v\n",1\nb,"1,5"\n', BY_AGE, 't.csv:5: "1,5" has'),
        ("name,age\nb,old\n", BY_AGE, "t.csv: the numeric key age matches no number"),
        ("name,years\nage,1\n", BY_AGE, "no column is named 'age'; the header has name, years"),
        ('"b";2\n"a";1\n', {"csv": True}, "semicolons; say -t ';'"),
        ("name,age\nb,1\n".encode("utf-16-le"), BY_AGE, "say --encoding utf-16-le"),
        ("age,age\n1,2\n", BY_AGE, "2 columns are named"),
        ("sep=;\nname;age\n", {**BY_AGE, "separator": ","}, "sep=;, which -t contradicts"),
        ("b,10\na,9\n", {"keys": ["2"]}, "no row has field 2"),
        ("a\t1.5\n", {"keys": ["2:n"], "decimal_mark": ","}, "does not fit --decimal-mark"),
        ("a\t0,125\n", {"keys": ["2:n"], "decimal_mark": "."}, "does not fit --decimal-mark"),
    ],
)
def test_what_cannot_be_sorted_rightly_is_refused(table, content, how, said, kernel):
    assert said in refused(table(content), **how, kernel=kernel)


def test_numbers_as_people_write_them(tmp_path):
    rising = ["(1,200.50)", "\u22123", "2-", "-$1.5", "\uff10\uff0e\uff15", "12 %", "1\u202f000"]
    no_numbers = ["(5", "--5", "1,23,4", "1,234 567", "1.2.3", "12 kg", "1_0", "5)"]
    path = write(tmp_path / "t", "\n".join(sorted(rising + no_numbers)))
    done = lelb("sort", path, "-n", "--decimal-mark", ".")
    assert done.stdout.decode().splitlines() == rising + no_numbers
    assert b"have digits but are no number" in done.stderr
    assert "an odd sign" in refusal("sort", "-n", stdin=b"1\n2-\n")


def test_nul_as_a_separator(table):
    assert printed(table("a\0z\nb\0y\n"), separator="\\0", keys=["2"]) == b"b\0y\na\0z\n"


def test_our_own_parts_are_read_back(tmp_path, table):
    path = table("name,age\n" + "".join(f'"n\n{number}",{number * 7 % 300}\n' for number in range(300)))
    printed(path, **BY_AGE, reducers=3, output=str(tmp_path / "out"))
    assert sum(bool(part.stat().st_size) for part in (tmp_path / "out").glob("part-*")) >= 3
    rows, notes = ran(tmp_path / "out", **BY_AGE)
    assert rows == printed(path, **BY_AGE)
    assert "under the first part's header" in notes
    write(tmp_path / "out" / "part-00099", "age,name\n1,a\n")
    assert "part-00099: its header differs" in refused(tmp_path / "out", **BY_AGE)


def test_any_dialect_sorts_as_plain_python_does(table):
    for seed in range(SEEDS // 12):
        chance = random.Random(seed)
        rows, texts, dialect = random_table(chance)
        separator = dialect["delimiter"]
        header = separator.join("xyzw").encode() + b"\n"
        how = {
            "escape_char": dialect.get("escapechar"),
            "kernel": chance.choice(["arrow", "stdlib"]),
            "maps": chance.randint(1, 9),
            "reducers": chance.randint(1, 3),
            "memory": chance.choice([1024, None]),
        }
        found = printed(
            table(header + b"".join(texts)), csv=True, header=True, separator=separator, keys=["y"], **how
        )
        wanted = sorted(zip(rows, texts), key=lambda pair: (pair[0][1].encode(), pair[1][:-1]))
        assert found == header + b"".join(text for _, text in wanted), seed
        read_back = csv.reader(io.StringIO(found.decode(), newline=""), **dialect)
        assert sum(1 for _ in read_back) == len(rows) + 1, seed


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("command", [["group", "-a", "sum:amount"], ["sort", "-k", "amount:n"]])
def test_rows_wider_than_the_header_and_closing_totals_get_a_warning(table, command, kernel):
    def warnings(content):
        return lelb(
            *command, table(content), "--csv", "--header", "-q", "--kernel", kernel, "--maps", 2
        ).stderr.decode()

    wide, totals = warnings(
        'name,amount\nLee,5\nSmith, John,100\n"a,b",1,\nDoe, Jo,1\nTotal,107\n\n'
    ).splitlines()[::-1]
    assert "t.csv:3: 2 rows, of which this is the first, have more fields than the header" in wide
    assert 't.csv:6: the last row, "Total,107", looks like a row of totals' in totals
    assert not warnings("name,amount\ntotal,5,\nLee,1\ntotal,6\n")
