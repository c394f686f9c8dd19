"""The C kernels against Python's own sorting and counting, and against the twins that stand in for them."""

import io
import random
import re
from array import array
from bisect import bisect_right
from collections import Counter
from itertools import accumulate

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrjob_lelb
from mrjob_lelb._core.plan import Plan, Unit
from mrjob_lelb._core.routing import HASHES
from mrjob_lelb._engine.arrow_routing import ArrowRouter
from mrjob_lelb._io.arrow import arrays
from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.arrow_fields import ArrowFields
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._tables import arrow_numbers, numbers
from mrjob_lelb._tables.sort.kind import SortKind
from mrjob_lelb._tables.sort.order import Order
from mrjob_lelb._text.sort import stdlib
from tests.support import WORDNET, gnu_sort, joined, python_counts, write
from tests.text.test_properties import FIELDS, any_bytes, seeded

_lines = pytest.importorskip("mrjob_lelb._io._lines")
_tally = pytest.importorskip("mrjob_lelb._text.wordcount._tally")
many = settings(seeded, max_examples=seeded.max_examples * 8)


def column(values):
    return array("I", accumulate(map(len, values), initial=0)), b"".join(values)


def counted(offsets, text, counts):
    edges = array("I", offsets)
    return [(text[start:end], n) for start, end, n in zip(edges, edges[1:], array("Q", counts))]


def alike_lines(seed, count):
    """They share starts of every length, and differ in NULs at their ends."""
    chance = random.Random(seed)
    starts = [b"x" * length for length in chance.sample(range(40), chance.randint(1, 6))]
    letters = chance.choice([b"\0", b"\0\1x\xff", bytes(range(11, 256))])
    return [
        chance.choice(starts) + bytes(chance.choices(letters, k=chance.randrange(10))) for _ in range(count)
    ]


@pytest.mark.parametrize("count", [0, 1, 24, 25, 300, 5000])
@pytest.mark.parametrize("seed", range(8))
def test_lines_are_sorted_and_cut_as_python_does(seed, count):
    lines = alike_lines(seed, count)
    assert _lines.sort(joined(lines), False) == joined(sorted(lines))
    assert _lines.sort(joined(lines), True) == joined(sorted(set(lines)))
    cuts = sorted(set(alike_lines(seed, seed**2)))
    text, ranges = _lines.partition(joined(lines), *column(cuts), False)
    assert list(array("I", _lines.order(*column(lines)))) == sorted(range(count), key=lines.__getitem__)
    assert list(array("I", _lines.ranges(*column(lines), *column(cuts)))) == [
        bisect_right(cuts, line) for line in lines
    ]
    expected = {}
    for line in lines:
        expected.setdefault(bisect_right(cuts, line), []).append(line)
    assert {number: (text[start:end], rows) for number, start, end, rows in ranges} == {
        number: (joined(own), len(own)) for number, own in expected.items()
    }


def test_keys_that_nest_deeply_do_not_exhaust_the_stack():
    lines = [b"a" * length for length in range(6000)]
    assert _lines.sort(joined(lines[::-1]), False) == joined(lines)


@many
@given(
    st.lists(st.lists(st.sampled_from([*FIELDS, b"\r", b"a\r", b'"a,b"', b"1,5", b"a" * 20]), max_size=5)),
    st.lists(st.tuples(st.integers(1, 5), st.sampled_from(["", ":n", ":r", ":nr", ":vi"])), max_size=2),
    st.sampled_from([",", "\t", "::"]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_the_engine_agrees_with_the_standard_librarys(rows, keys, separator, csv, reverse, unique):
    from mrjob_lelb._text.sort import native

    lines = [separator.encode().join(row) for row in [*rows, [b""]]]
    kind = SortKind(keys=[f"{field}{modifiers}" for field, modifiers in keys], reverse=reverse)
    definition = {**kind.key_definition(), "separator": separator, "csv": csv and separator == ","}

    def results(twin):
        order, data = Order(definition, unique), joined(lines)
        try:
            own = sorted(set(map(order.key or bytes, lines[::3])))
        except BadRow:
            own = [b"a"]
        engine = twin.Engine(order, sorted({*own, own[0] + b"\0", own[-1][:1]}))
        try:
            ranges = sorted((number, bytes(text), count) for number, text, count in engine.partition(data))
            return ranges, engine.sort(data), engine.below(data, own[-1]), engine.fields.found
        except BadRow as error:
            return error.line

    assert results(native) == results(stdlib)


@many
@given(any_bytes, st.integers(1, 40))
def test_words_are_counted_as_python_does(piece, times):
    text = (piece + b"\v\f\x1c") * times + piece
    assert counted(*_tally.of_text(text)) == list(Counter(text.split()).items())
    assert _tally.count_lines(text) == text.count(b"\n")


@pytest.mark.parametrize("seed", range(8))
def test_counts_are_summed_until_too_many_words_differ(seed):
    words = alike_lines(seed, 5000)
    expected = list(Counter(words).items())
    assert counted(*_tally.of_words(len(expected), *column(words))) == expected
    tally = _tally.of_words(5000, *column(words), array("Q", [1 << 40] * 5000))
    assert counted(*tally) == [(word, count << 40) for word, count in expected]
    assert _tally.of_words(len(expected) - 1, *column(words)) is None


@pytest.mark.parametrize("offsets", [[], [0, 3], [2, 1], [0, 1, 2]])
def test_buffers_that_do_not_fit_are_refused(offsets):
    wrong = array("I", offsets), b"ab"
    with pytest.raises(BufferError):
        _lines.sort(b"a\n", False, *wrong)
    with pytest.raises(BufferError):
        _tally.of_words(9, *wrong, array("Q", [1]))
    with pytest.raises(BufferError):
        _lines.fields(b"no line end", 9, array("I", [1]))
    if offsets != [0, 1, 2]:  # a sound column, of the wrong length for the others
        with pytest.raises(BufferError):
            _lines.order(*wrong)
        with pytest.raises(BufferError):
            _lines.ranges(*column([b"a"]), *wrong)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"memory": 200_000, "reducers": 3}, {"limit": 50}, {"combine": "never", "nodes": 2}]
)
def test_whole_commands_use_them(options):
    def printed(function, **more):
        stdout = io.BytesIO()
        report = function(WORDNET, options=mrjob_lelb.Options(**options), stdout=stdout, **more).report
        assert {task["kernel"] for task in report["maps"] + report["reducers"]} == {"native"}
        return stdout.getvalue().splitlines()

    def first(expected):
        return expected.splitlines()[: options.get("limit")]

    assert printed(mrjob_lelb.wordcount) == first(python_counts(WORDNET.read_bytes()))
    assert printed(mrjob_lelb.sort) == first(gnu_sort(WORDNET))
    assert printed(mrjob_lelb.sort, reverse=True, unique=True) == first(gnu_sort("-ru", WORDNET))
    assert printed(mrjob_lelb.sort, keys=["5"], separator=" ") == first(gnu_sort("-t ", "-k5,5", WORDNET))


@pytest.mark.slow
def test_a_vocabulary_that_outgrows_the_table(tmp_path):
    text = joined(b"%x %x a a a" % (n, n) for n in range(900_000))
    stdout = io.BytesIO()
    mrjob_lelb.wordcount(write(tmp_path / "in", text), options=mrjob_lelb.Options(maps=1), stdout=stdout)
    assert stdout.getvalue() == python_counts(text)


@pytest.mark.parametrize("in_c", [True, False])
def test_columns_are_worked_on_alike_in_c_and_in_arrow(monkeypatch, in_c):
    if not in_c:
        monkeypatch.setattr(arrays, "native", None)
        monkeypatch.setattr(arrays, "native_columns", None)
    chance = random.Random(1)
    texts = [bytes(chance.choices(b"-00.19e", k=chance.randrange(7))) for _ in range(5000)]
    array_of_texts = pa.array([b"passed over", *texts], pa.binary())[1:]

    def spelled(text):
        return (
            numbers.spelled(numbers.read_number(text, None))
            if re.fullmatch(rb"-?[\d.]+(e\d)?", text) and text.count(b".") < 2
            else b""
        )

    found = arrow_numbers.spelled(array_of_texts, spelled)
    assert found.to_pylist() == list(map(spelled, texts))
    assert arrow_numbers.sortable(found).to_pylist() == list(map(numbers.sortable, found.to_pylist()))
    assert arrays.concatenated(b"<", array_of_texts, b"", found).to_pylist() == [
        b"<" + text + spelled(text) for text in texts
    ]
    keys = [chance.randbytes(chance.randrange(2, 12)) for _ in texts]
    assert [keys[place] for place in arrays.sorted_places(pa.array(keys)).to_pylist()] == sorted(keys)
    stripes = [Unit(b"", 0, stripe=place * HASHES // 50) for place in range(50)]
    plan = Plan({"job": "join"}, "refined", ["node"], [0], stripes)
    assert ArrowRouter(plan).units_of(pa.array(keys)).to_pylist() == list(map(plan.unit_of, keys))
    fields = ArrowFields(Table(b"."), [3, 1])
    assert [each.to_pylist() for each in fields.columns(joined(texts))] == Fields(Table(b"."), [3, 1]).texts(
        joined(texts)
    )
    assert fields.widest == 1 + max(text.count(b".") for text in texts)
