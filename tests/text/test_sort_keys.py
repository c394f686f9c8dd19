"""Dates, natural order, case and unique keys, and the notes that point to them."""

import io
import random
from datetime import datetime, timedelta, timezone

import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, Options, UsageError
from mrjob_lelb._tables.sort.dates import are_misplaced_as_text, read_date
from tests.support import FLIGHTS, gnu_sort, write

KERNELS = pytest.mark.parametrize("kernel", ["arrow", "stdlib"])


def sort(tmp_path, rows, options=None, **settings):
    stdout = io.BytesIO()
    file = write(tmp_path / "in", "".join(f"{row}\n" for row in rows))
    result = mrjob_lelb.sort(file, options=Options(**options or {}), stdout=stdout, **settings)
    return stdout.getvalue().decode().split("\n")[:-1], result.summary


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S%z",
        "%Y/%-m/%-d %-H:%M:%S.000 %z",
        "%Y%m%dT%H%M%S%z",
        "[%d/%b/%Y:%H:%M:%S %z]",
        "%a, %-d %b %Y %H:%M:%S %z",
        "%B %-d, %Y at %-I:%M:%S %p UTC%z",
        "%a %b %e %H:%M:%S %z %Y",
    ],
)
def test_a_moment_is_read_as_python_wrote_it(form):
    chance = random.Random(form)
    epoch = read_date(b"1970-01-01", None)
    for _ in range(300):
        seconds = chance.randrange(-(10**9), 4 * 10**9)
        moment = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=15 * chance.randint(-48, 56))))
        assert read_date(moment.strftime(form).encode(), None) - epoch == seconds * 10**9


@KERNELS
def test_dates_of_any_spelling_sort_by_time(tmp_path, kernel):
    rising = [
        "Feb 2012",
        "1/1/2013 9:05",
        "1/1/2013 10:00",
        "2013-01-01T06:00-05:00",
        "1st Jan 2013 12:30 p.m.",
    ]
    rising += ["2013-01-01 12:30:00.000000001Z", "13.1.2013", "1/14/2013 12:01 AM", "Sept 1, 2013"]
    rest = ["2013-02-30", "NA"]
    found, summary = sort(tmp_path, sorted(rising + rest), {"kernel": kernel}, keys="1:dr")
    assert found == rising[::-1] + rest
    assert "have digits but are no date" in summary


def test_a_day_that_could_be_the_month_needs_a_format(tmp_path):
    rows = ["13/1/2013", "2/1/2013", "1/2/2013"]
    with pytest.raises(LELBError, match=r'in:2: in "2/1/2013" .* --date-format'):
        sort(tmp_path, rows, keys="1:d")
    assert sort(tmp_path, rows, keys="1:d", date_format="%d/%m/%Y")[0] == [
        "2/1/2013",
        "13/1/2013",
        "1/2/2013",
    ]
    with pytest.raises(LELBError, match='"13/1/2013" does not fit --date-format'):
        sort(tmp_path, rows, keys="1:d", date_format="%m/%d/%Y")
    with pytest.raises(LELBError, match="matches no date"):
        sort(tmp_path, ["soon"], keys="1:d")


@pytest.mark.parametrize(
    "settings", [{"keys": "1:nd"}, {"date_format": "%d"}, {"keys": "1:d", "date_format": "%Q"}]
)
def test_wrong_usage(tmp_path, settings):
    with pytest.raises(UsageError):
        sort(tmp_path, ["a"], **settings)


@pytest.mark.parametrize(
    ("values", "misplaced"),
    [
        ("1/1/2013 10:00|NA", True),
        ("9:05|10:00", True),
        ("5 Jan 2013", True),
        ("2013-01-01T10:00+01:00|2013-01-01T10:00+02:00", True),
        ("2013-01-01T10:00:00Z|2013-01-02T10:00:00Z", False),
        ("09:05|10:00", False),
        ("1.2.3|1.10.12", False),
        ("10.0.0.1", False),
        ("2013|517", False),
    ],
)
def test_which_texts_are_dates_out_of_order(values, misplaced):
    assert are_misplaced_as_text(values.encode().split(b"|")) == misplaced


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "key", "said"),
    [
        (["when,n", "1/1/2013 10:00,1", "1/1/2013 9:00,2"], "when", "say -k when:d"),
        (["name,n", "b,1", ",", "a,2"], "name", "blank rows come out on top"),
        (["name,n", "b,1", "Total,3", "a,2"], "n:nr", '"Total,3", looks like a row of totals'),
    ],
)
def test_a_result_that_may_mislead_gets_a_note(tmp_path, rows, key, said):
    table = {"csv": True, "header": True}
    assert said in sort(tmp_path, rows, {"reducers": 2}, keys=key, **table)[1]
    assert said not in sort(tmp_path, rows, {"reducers": 2}, keys="n:n", **table)[1]


def test_natural_order_is_gnus_for_versions(tmp_path):
    chance = random.Random(1)
    rows = [
        f"{chance.choice('ab')}{chance.randrange(30)}.{chance.randrange(10 ** chance.randrange(25))}"
        for _ in range(300)
    ]
    assert sort(tmp_path, rows, keys="1,1V")[0] == gnu_sort("-V", tmp_path / "in").decode().splitlines()


def test_case_is_ignored_beyond_ascii_and_nul_separates(tmp_path):
    rising = ["x\0a2", "w\0A10", "v\0b", "t\0éa", "s\0Éb"]
    assert sort(tmp_path, sorted(rising), keys="2:vi", separator="\\0")[0] == rising


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize(
    "options", [{"reducers": 5, "combine": "never", "memory": 1 << 18}, {"limit": 4, "offset": 3}]
)
def test_unique_keeps_each_keys_first_row(tmp_path, kernel, options):
    rows = FLIGHTS.read_text().splitlines()[1:]
    firsts = {row.split(",")[9]: row for row in sorted(rows, reverse=True)}
    expected = [firsts[carrier] for carrier in sorted(firsts)][options.get("offset", 0) :][
        : options.get("limit")
    ]
    assert (
        sort(tmp_path, rows, {"kernel": kernel, **options}, csv=True, keys="10", unique=True)[0] == expected
    )


@pytest.mark.slow
@pytest.mark.parametrize("keys", [[], ["1"]])
def test_unique_under_a_plan_that_cuts_a_key(tmp_path, keys):
    rows = ["hot\t1"] * 3000 + [f"hot\t{number}" for number in range(2, 900)] + ["z\t0"]
    sort(tmp_path, rows, {"reducers": 4, "save_plan": f"{tmp_path}/plan"}, keys=keys)
    found = sort(tmp_path, rows, {"plan": f"{tmp_path}/plan"}, keys=keys, unique=True)[0]
    assert found == (["hot\t1", "z\t0"] if keys else sorted(set(rows)))
