import pytest

from tests.support import JOBS, ROOT, WORDNET, gnu_sort, lelb, parts, refusal, reported, write

MAPS = sorted((ROOT / "tests" / "data").glob("limit-map*.tsv"))
GROUPS = JOBS / "grouping.py"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_hives_example(tmp_path, runner):
    first_three = (*MAPS, "--maps", 3, "--limit", 3, "-r", runner)
    rows, report = reported(tmp_path, "sort", "-k", "1:n", *first_three)
    assert rows == b"10\tb\n10\td\n20\tl\n"
    assert report["shuffled_records"] <= 9
    assert "the limit was pushed down" in report["notes"]
    rows, report = reported(tmp_path, "run", GROUPS, *first_three)
    assert rows == b"10\tb d\n20\tl\n30\tc k o p\n"
    assert report["shuffled_records"] <= 11


def test_the_offset_is_applied_once():
    assert lelb("sort", *MAPS, "--offset", 1, "--limit", 2).stdout == b"10\td\n20\tl\n"


def test_the_offset_is_not_applied_by_each_task(tmp_path):
    lelb("sort", *MAPS, "--offset", 2, "--limit", 3, "--maps", 3, "--reducers", 4, "-o", tmp_path / "out")
    assert parts(tmp_path / "out") == b"20\tl\n30\tc\n30\tk\n"


def test_no_row_is_lost_under_a_distinct_count(tmp_path, job):
    distinct = job(
        """
        REDUCER_ROWS = "per_key"
        def mapper(self, _, line):
            yield line.split()
        def reducer(self, key, values):
            yield key, len(set(values))
        """
    )
    file = write(tmp_path / "in", "".join(f"{key} {n}\n" for n in range(500) for key in "cba"))
    assert lelb("run", distinct, file, "--limit", 1, "--maps", 3, "--memory", "8K").stdout == b'"a"\t500\n'


def test_a_huge_limit_passes_rows_through(tmp_path):
    rows, report = reported(tmp_path, "sort", WORDNET, "--limit", 4000, "--memory", "256K", "--maps", 1)
    assert rows.splitlines() == gnu_sort(WORDNET).splitlines()[:4000]
    assert report["shuffled_records"] == 9000


@pytest.mark.parametrize("keys", [(), ("-k1",)])
def test_tied_rows_are_not_all_sent(tmp_path, keys):
    file = write(tmp_path / "in", b"same\tline\n" * 500_000)
    rows, report = reported(tmp_path, "sort", file, *keys, "--limit", 10, "--maps", 2)
    assert rows == b"same\tline\n" * 10
    assert report["shuffled_records"] <= 20
    assert (len(report["reducers"]), report["seconds"]["sample"]) == (1, 0)


def test_top_picks_after_the_aggregation(tmp_path):
    files = write(tmp_path / "1", "a a a x x"), write(tmp_path / "2", "b b b x x")
    assert lelb("wordcount", *files, "--top", 1, "--maps", 2, "--reducers", 2).stdout == b"x\t4\n"


def test_wordcount_sends_only_the_first_words(tmp_path):
    assert reported(tmp_path, "wordcount", WORDNET, "--limit", 5, "--maps", 2)[1]["shuffled_records"] <= 10


HAVING = """
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = TextProtocol
    def reducer(self, key, values):
        if len(list(values)) > 2:
            yield key, "many"
"""


def test_an_undeclared_job_gets_the_right_answer_with_no_pushdown(job):
    done = lelb("run", job(HAVING), *MAPS, "--limit", 2, "--reducers", 3)
    assert done.stdout == b"30\tmany\n40\tmany\n"
    assert b"not pushed down: the job does not declare REDUCER_ROWS" in done.stderr
    assert b"not pushed down" in lelb("run", job(HAVING), *MAPS, "--limit", 2, "--dry-run").stderr


def test_a_broken_declaration_fails_the_job(job):
    assert 'key "10" gave 0 rows' in refusal(
        "run", job(HAVING + '    REDUCER_ROWS = "per_key"'), *MAPS, "--limit", 2
    )


def test_the_edges(tmp_path):
    table = write(tmp_path / "table", "name\nb\na\n")
    assert lelb("sort", table, "--header", "--limit", 0).stdout == b"name\n"
    assert lelb("sort", table, "--header", "--offset", 1).stdout == b"name\nb\n"
    assert lelb("sort", table, "--offset", 99, "--limit", 5).stdout == b""
    for flag in ("--limit", "--offset"):
        assert flag in refusal("sort", table, flag, -1, code=2)
