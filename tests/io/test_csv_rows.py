"""Tables that Python's csv module wrote, cut at any byte, give the rows and fields that it was given."""

import csv
import io
import os
import random

import pytest

import mrjob_lelb
from mrjob_lelb._core.errors import InputError, LELBError
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.formats import CSV, csv_rows, read_spans
from mrjob_lelb._io.splits import Reading, Source, Span
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.arrow_fields import ArrowFields
from mrjob_lelb._io.tables.fields import Fields

SEEDS = int(os.environ.get("LELB_FUZZ", 150))
PIECES = [
    "a",
    "b",
    "7",
    "",
    " ",
    '"',
    '"',
    ",",
    ";",
    "\t",
    "\n",
    "\n",
    "\r",
    "\r\n",
    "\\",
    "\v",
    "n",
    "é",
    "#",
]


def random_table(chance):
    """Its rows of values, each row as it is written, and the writer's dialect."""
    dialect = {
        "delimiter": chance.choice(",,;\t| "),
        "lineterminator": chance.choice(["\n", "\r\n"]),
        "quoting": chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
    if chance.random() < 0.4:
        dialect.update(escapechar="\\", doublequote=chance.random() < 0.5)
        dialect["quoting"] = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
    pieces = chance.sample(PIECES, chance.randint(2, len(PIECES)))
    widths = chance.choice([[3], [3], [2, 3, 4]])
    rows = [
        ["".join(chance.choices(pieces, k=chance.randint(0, 4))) for _ in range(chance.choice(widths))]
        for _ in range(chance.randint(1, 25))
    ]
    return rows, [written(row, dialect) for row in rows], dialect


def written(row, dialect):
    """Before 3.13 the writer protects only the characters of its own line end."""
    text = io.StringIO()
    csv.writer(text, **{**dialect, "lineterminator": "\r\n"}).writerow(row)
    return (text.getvalue()[:-2] + dialect["lineterminator"]).encode()


def chunks_of(path, details, cuts, size):
    reading = Reading(**{name: value for name, value in details.items() if name != "separator"})
    settings = {"separator": details["separator"]}
    source = Source("t", "", str(path), path.stat().st_size, format=CSV, settings=settings, reading=reading)
    edges = [0, *sorted(cuts), source.size]
    spans = [Span(0, start, end) for start, end in zip(edges, edges[1:])]
    return list(read_spans(LocalFiles(), [source], spans, size))


def test_any_dialect_cut_anywhere(tmp_path):
    path = tmp_path / "t"
    for seed in range(SEEDS):
        chance = random.Random(seed)
        rows, texts, dialect = random_table(chance)
        content = b"".join(texts)
        path.write_bytes(content)
        separator, escape = dialect["delimiter"], dialect.get("escapechar", "")
        cuts = chance.sample(range(len(content)), chance.randint(0, min(len(content), 12)))
        chunks = chunks_of(
            path, {"separator": separator, "escape_char": escape}, cuts, chance.choice([1, 9, 999])
        )
        data = b"".join(chunk.data for chunk in chunks)
        table = Table(separator.encode(), True, escape.encode())
        lines = data.split(b"\n")[:-1]
        assert [table.restored(line) + b"\n" for line in lines] == texts, seed
        assert [table.restored(line) for line in sorted(lines)] == sorted(text[:-1] for text in texts), seed
        values = [[value.encode() for value in row] for row in rows]
        assert [table.fields(line) for line in lines] == values, seed
        assert [
            table.fields(table.style([]).line([b"t" + value for value in row])) for row in values
        ] == values, seed
        columns = [[[*row, b""][place] for row in values] for place in (2, 0)]
        assert Fields(table, [3, 1]).texts(data) == columns, seed
        assert [each.to_pylist() for each in ArrowFields(table, [3, 1]).columns(data)] == columns, seed
        for chunk in chunks:
            last = chunk.data.rfind(b"\n", 0, -1) + 1
            assert content[chunk.offset_of(last) :].startswith(table.restored(chunk.data[last:])), seed


def outcome(path, details, cuts, size):
    try:
        chunks = chunks_of(path, details, cuts, size)
    except InputError as error:
        return error.place
    return b"".join(chunk.data for chunk in chunks), [row for chunk in chunks for row in chunk.rejected]


def test_no_cut_changes_what_is_read_of_any_bytes(tmp_path, monkeypatch):
    """With a short look back and a low limit, so that small files reach both."""
    monkeypatch.setattr(csv_rows, "_FIRST_REACH", 3)
    monkeypatch.setattr(csv_rows, "_STEP", 16)
    monkeypatch.setattr(csv_rows, "MAX_BROKEN_ROW_BYTES", 120)
    path = tmp_path / "t"
    for seed in range(SEEDS):
        chance = random.Random(seed)
        weights = [chance.random() ** 3 for _ in range(9)]
        pieces = chance.choices(['"', '""', ",", "\n", "\r\n", "\\", "#", " ", "abcdef"], weights, k=120)
        path.write_text("".join(pieces), newline="")
        details = {
            "separator": ",",
            "escape_char": chance.choice(["", "\\"]),
            "comment": chance.choice(["", "#"]),
            "max_bad_records": chance.choice([0, 1, 1]),
        }
        monkeypatch.setattr(csv_rows, "_WORTH_ARROW", 9999)
        whole = outcome(path, details, [], 9999)
        monkeypatch.setattr(csv_rows, "_WORTH_ARROW", chance.choice([0, 9999]))
        assert outcome(path, details, chance.sample(range(120), 8), chance.choice([1, 30])) == whole, seed


def test_a_cut_deep_inside_a_field_with_no_quote_near(tmp_path):
    rows = [b"1,plain\n" * 3000, b'2,"' + b"3,looks like a row\n" * 9000 + b'"\n', b"4,plain\n" * 3000]
    (tmp_path / "t").write_bytes(b"".join(rows))
    chunks = chunks_of(tmp_path / "t", {"separator": ","}, range(10_000, 200_000, 30_000), 4096)
    data = b"".join(chunk.data for chunk in chunks)
    assert data.count(b"\n") == 6001
    assert Table(quoted=True).restored(data) == b"".join(rows)


def test_a_row_of_several_lines_has_a_limit(tmp_path):
    (tmp_path / "t").write_bytes(b'a\n"' + (b"x" * 9999 + b"\n") * 900 + b'"\n')
    with pytest.raises(InputError, match="still open after 8 MiB") as refused:
        chunks_of(tmp_path / "t", {"separator": ","}, [], 1 << 20)
    assert refused.value.place == (0, 2)


def test_the_command_soon_refuses_a_first_row_of_a_million_lines(tmp_path):
    (tmp_path / "t.csv").write_bytes(b'k,v\nb,"' + b"one line\n" * 1_000_000 + b'"\na,x\n')
    with pytest.raises(LELBError, match=r"t\.csv:2: a quote is still open after 8 MiB"):
        mrjob_lelb.sort([tmp_path / "t.csv"], keys=["k"], csv=True, header=True)


def test_a_map_that_starts_deep_inside_a_row_over_the_limit_names_its_first_line(tmp_path):
    (tmp_path / "t").write_bytes(b'a\n"' + (b"x" * 99 + b"\n") * 100_000 + b'"\n')
    source = Source("t", "", str(tmp_path / "t"), 10_000_005, format=CSV, settings={"separator": ","})
    with pytest.raises(InputError, match="still open after 8 MiB") as refused:
        list(read_spans(LocalFiles(), [source], [Span(0, 9_500_000, source.size)], 1 << 20))
    assert refused.value.place == (0, 2)
