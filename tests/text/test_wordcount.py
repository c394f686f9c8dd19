import io
import re
from collections import Counter

import pytest

from mrjob_lelb import Options, wordcount
from tests.support import (
    WORDNET,
    coreutils_counts,
    joined,
    lelb,
    parts,
    python_counts,
    refusal,
    shell,
    skew,
    write,
)


def report_of(file, **options):
    return wordcount(file, options=Options(**options), stdout=io.BytesIO()).report


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
@pytest.mark.parametrize("low", [b"", b"\x01"], ids=["plain", "bytes below the tab"])
def test_stripes_are_merged_in_the_order_of_the_words(tmp_path, kernel, low):
    words = [b"w%d%b" % (number, ending) for number in range(2000) for ending in (b"", low + b"x")]
    printed, options = io.BytesIO(), Options(reducers=5, nodes=2, kernel=kernel, combine="never")
    text = joined(words + [b"hot"] * 700)
    wordcount(write(tmp_path / "in", text), options=options, stdout=printed)
    assert printed.getvalue() == python_counts(text)


@pytest.mark.slow
def test_more_parts_than_are_merged_at_once():
    assert lelb("wordcount", WORDNET, "--reducers", 150).stdout == coreutils_counts(WORDNET)


@pytest.mark.slow
def test_a_large_vocabulary_is_printed_in_order_with_no_merge(tmp_path):
    text = joined(b"%08x" % (n * 2654435761 % 2**32) for n in range(320_000))
    printed = io.BytesIO()
    report = wordcount(write(tmp_path / "in", text), options=Options(reducers=3), stdout=printed).report
    assert printed.getvalue() == python_counts(text)
    starts = [unit["start"] for reducer in report["reducers"] for unit in reducer["units"]]
    assert len(set(starts)) == len(starts) and skew(report) < 1.1  # stripes would share their starts


def test_short_words_of_any_bytes_stay_apart(tmp_path):
    words = [
        bytes([byte]) * length + end for byte in b"a\0\xff" for length in range(1, 10) for end in (b"", b"\0")
    ]
    printed, text = io.BytesIO(), joined(words * 3)
    wordcount(write(tmp_path / "in", text), options=Options(maps=2, kernel="arrow"), stdout=printed)
    assert printed.getvalue() == python_counts(text)


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_equals_coreutils(runner):
    assert lelb("wordcount", WORDNET, "-r", runner).stdout == coreutils_counts(WORDNET)


def test_reads_standard_input():
    assert lelb("wordcount", stdin=b"b a\tb").stdout == b"a\t1\nb\t2\n"


@pytest.mark.slow
def test_writes_one_part_for_each_reducer(tmp_path):
    lelb("wordcount", WORDNET, "--reducers", 3, "-o", tmp_path / "out")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    assert sorted(parts(tmp_path / "out").splitlines()) == sorted(coreutils_counts(WORDNET).splitlines())


@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
def test_lower_and_pattern_have_pythons_meaning(tmp_path, kernel):
    text = "İstanbul ÉTÉ été, naïve ΟΔΟΣ\r\nÉté's x_1\n"
    counts = sorted(Counter(word.encode() for word in re.findall(r"\w+", text.lower())).items())
    done = lelb(
        "wordcount", write(tmp_path / "in", text), "--lower", "--pattern", r"(\w)+", "--kernel", kernel
    )
    assert done.stdout == joined(b"%b\t%d" % pair for pair in counts)


@pytest.mark.slow
def test_top_orders_by_falling_count_then_by_word(tmp_path):
    counts = write(tmp_path / "counts", coreutils_counts(WORDNET))
    expected = shell("sort -t$'\\t' -k2,2nr -k1,1 \"$1\" | sed -n 1,300p", counts)
    assert lelb("wordcount", WORDNET, "--top", 300, "--reducers", 5).stdout == expected


@pytest.mark.slow
def test_a_plan_balances_what_hashing_does_not(tmp_path):
    planned = report_of(WORDNET, reducers=16, combine="never")
    hashed = report_of(WORDNET, reducers=16, combine="never", algorithm="hash")
    assert skew(planned) <= 1.10
    assert skew(hashed) > 1.5
    assert planned["shuffled_records"] == planned["map_output_records"] == len(WORDNET.read_bytes().split())


@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
def test_hash_is_hadoops_hash_partitioner(tmp_path, kernel):
    words = [b"a", b"the", "été".encode(), b"\xff" * 9, b"internationalization"]
    file = write(tmp_path / "in", b" ".join(words))
    lelb(
        "wordcount", file, "--algorithm", "hash", "--reducers", 7, "--kernel", kernel, "-o", tmp_path / "out"
    )
    for word in words:
        signed = [1] + [byte - 256 * (byte > 127) for byte in word]
        reducer = sum(byte * 31**place for place, byte in enumerate(reversed(signed))) % 2**31 % 7
        assert word + b"\t1" in (tmp_path / "out" / f"part-{reducer:05d}").read_bytes().splitlines()


@pytest.mark.slow
def test_the_papers_rule_never_combines_a_key_that_lives_on_one_node():
    def shuffled(**options):
        return report_of(WORDNET, **options)["shuffled_records"]

    everything = len(WORDNET.read_bytes().split())
    assert shuffled(combine="paper") == everything
    assert shuffled(combine="paper", nodes=3) < everything * 0.7
    assert shuffled(combine="paper", nodes=3, complexity="1") == everything
    assert shuffled(combine="auto") < everything * 0.4


def test_batches_that_are_summed_together_each_count_once(tmp_path):
    repeated = joined(b"a b%d" % (n % 50) for n in range(30_000))
    text = repeated + joined(b"unique%d" % n for n in range(30_000)) + repeated
    printed, options = io.BytesIO(), Options(kernel="stdlib", maps=1, memory=1 << 20, combine="always")
    result = wordcount(write(tmp_path / "in", text), options=options, stdout=printed)
    assert printed.getvalue() == python_counts(text)
    assert "read 90,000 lines" in result.summary


def test_auto_resumes_combining_when_the_input_turns(tmp_path):
    unique = joined(b"%08x" % (n * 2654435761 % 2**32) for n in range(60_000))
    repeated = joined(b"%08x" % (n % 50 * 2654435761 % 2**32) for n in range(240_000))
    report = report_of(
        write(tmp_path / "in", unique + repeated), maps=1, reducers=2, workers=1, memory=1 << 20
    )
    assert report["shuffled_records"] < 60_000 + 240_000 / 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "args", [("--pattern", "("), ("--top", "-1"), ("--reducers", "0"), ("--memory", "lots"), ("--nope",)]
)
def test_wrong_usage_gets_one_line(args):
    assert args[0] in refusal("wordcount", WORDNET, *args, code=2)
