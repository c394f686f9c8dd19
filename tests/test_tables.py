"""Tables as people save them: the right order, or a message that names the cause and the flag."""

import pytest

from tests.support import lelb, refusal, write

BY_AGE = ("--csv", "--header", "-k", "age:n")


def sort(tmp_path, content, *args):
    return lelb("sort", write(tmp_path / "t.csv", content), *args).stdout.decode()


@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
def test_a_mark_crlf_blank_and_short_rows(tmp_path, kernel):
    table = "\ufeff\r\nname, Age \r\nb,10\r\n\r\nc\r\na,9\r\n"
    assert sort(tmp_path, table, *BY_AGE, "--kernel", kernel) == "name, Age \r\na,9\r\nb,10\r\n\r\nc\r\n"


def test_each_files_header_is_taken_out(tmp_path):
    files = [
        write(tmp_path / "1", "name,age\nb,10"),
        write(tmp_path / "2", ""),
        write(tmp_path / "3", '"name","age"\r\na,9\n'),
    ]
    assert lelb("sort", *files, *BY_AGE, "--reducers", 3).stdout == b"name,age\na,9\nb,10\n"
    assert "4: its header differs" in refusal(
        "sort", *files, write(tmp_path / "4", "age,name\n1,a\n"), *BY_AGE
    )


def test_a_table_with_only_a_header(tmp_path):
    assert sort(tmp_path, "name,age", *BY_AGE) == "name,age\n"


@pytest.mark.parametrize(
    ("table", "args", "said", "way_out", "first_row"),
    [
        ("name;age\nb;10\na;9\n", BY_AGE, "semicolons; say -t ';'", ("-t;",), "a;9"),
        ("b;10,5\na;9,5\n", ("--csv", "-k2:n"), "semicolons", ("-t;", "--decimal-mark", ","), "a;9,5"),
        ("name,age\nb,10\na,9\n", BY_AGE[1:], "commas; say --csv", ("--csv",), "a,9"),
        ("People\nname,age\nb,10\na,9\n", BY_AGE, "--skip", ("--skip", 1), "a,9"),
        ("People,\n\nname,age\nb,10\na,9\n", ("--csv", "--header", "-k2:n"), "title", ("--skip", 1), "a,9"),
        (
            'name,age\nb,10\na,"9,5"\n',
            BY_AGE,
            't.csv:3: "9,5" has a decimal comma',
            ("--decimal-mark", ","),
            'a,"9,5"',
        ),
        ('name,age\nb,"1,200"\na,($900)\n', BY_AGE, "--decimal-mark", ("--decimal-mark", "."), "a,($900)"),
    ],
)
def test_an_ambiguous_table_is_refused_with_a_way_out(tmp_path, table, args, said, way_out, first_row):
    assert said in refusal("sort", write(tmp_path / "t.csv", table), *args)
    assert sort(tmp_path, table, *args, *way_out).splitlines()[-2] == first_row


@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
@pytest.mark.parametrize(
    ("table", "args", "said"),
    [
        ('name,age\na,1\n"two\nlines",9\n', BY_AGE, "t.csv:3: a quote is still open"),
        ('a,1\n"two\nlines",9\n', ("--csv",), "t.csv:2: a quote is still open"),
        ("name,age\rb,10\ra,9\r", BY_AGE, "CR alone"),
        ("name,age\nb,old\n", BY_AGE, "t.csv: the numeric key age matches no number"),
        ("name,years\nb,1\n", BY_AGE, "no column is named 'age'; the header has name, years"),
        ("age,age\n1,2\n", BY_AGE, "2 columns are named"),
        ("b,10\na,9\n", ("-k2",), "no row has field 2"),
        ("a\t1.5\n", ("-k2:n", "--decimal-mark", ","), "does not fit --decimal-mark"),
    ],
)
def test_what_cannot_be_sorted_rightly_is_refused(tmp_path, table, args, said, kernel):
    assert said in refusal("sort", write(tmp_path / "t.csv", table), *args, "--kernel", kernel)


def test_numbers_as_people_write_them(tmp_path):
    rising = ["(1,200.50)", "\u22123", "2-", "-$1.5", "\uff10\uff0e\uff15", "12 %", "1\u202f000", "12 kg"]
    done = lelb("sort", write(tmp_path / "t", "\n".join(sorted(rising))), "-n", "--decimal-mark", ".")
    assert done.stdout.decode().splitlines() == rising
    assert b"have digits but are no number" in done.stderr
    assert "an odd sign" in refusal("sort", "-n", stdin=b"1\n2-\n")
