"""A hot key in pieces gives the rows of the whole key."""

import random
from collections import defaultdict

import pytest

from mrjob_lelb import splittable
from tests.support import skew, stock_rows
from tests.user_support import error_of, ran, rows_of, script, text_file

HEAD = "from mrjob_lelb import splittable\n"
MAIN = "if __name__ == '__main__':\n    J.run()\n"
JOIN = """
class J(MRJob):
    SORT_VALUES = True
    def mapper(self, _, line):
        user, *rest = line.split()
        yield user, ["a" if len(rest) == 1 else "b", *rest]
    @splittable({declared})
    def reducer(self, user, rows):
        region = None
        for side, *rest in rows:
            if side == "a":
                region = rest[0]
                {for_a_user}
            else:
                yield rest[0], [user, region]
"""
SHARED = "shared=lambda row: row[0] == 'a'"
GAPS = """
def stitch(user, outputs):
    spans = [span for ((_, span),) in outputs]
    assert all(type(span) is list for span in spans), "outputs come through the internal protocol"
    between = [after[0] - before[1] for before, after in zip(spans, spans[1:])]
    yield user, max(between + [span[2] for span in spans])
    yield user, sum(span[3] for span in spans)

class J(MRJob):
    SORT_VALUES = "natural"
    def mapper(self, _, line):
        user, time, _ = line.split()
        yield user, int(time)
    @splittable(merge=stitch)
    def reducer(self, user, times):
        times = list(times)
        gap = max((b - a for a, b in zip(times, times[1:])), default=0)
        yield user, (times[0], times[-1], gap, len(times))
"""
SUMS = """
class J(MRJob):
    def steps(self):
        return [MRStep(mapper=self.read, reducer=self.add), MRStep(reducer=self.double)]
    def read(self, _, line):
        yield line.split()[0], 1
    @splittable(merge=lambda user, outputs: [(user, {merged}(n for output in outputs for _, n in output))])
    def add(self, user, ones):
        self.increment_counter("calls", str(user == "bot"))
        yield user, sum(ones)
    def double(self, user, counts):
        yield user, 2 * sum(counts)
"""
PLANNED = {"reducers": 4, "algorithm": "refined"}


@pytest.fixture
def visits(tmp_path):
    chance = random.Random(1)
    users = ("bot" if chance.random() < 0.6 else f"u{chance.randrange(200)}" for _ in range(4000))
    return text_file(tmp_path / "visits", (f"{user} {int(10 ** (6 * chance.random()))} x" for user in users))


@pytest.fixture
def users(tmp_path):
    return text_file(tmp_path / "users", (f"{user} r{len(user)}" for user in ["bot", "u1", "u20", "idle"]))


def job_of(tmp_path, source, **blanks):
    return script(tmp_path / "job.py", HEAD + source.format(**blanks) + MAIN)


def times_by_user(visits):
    times = defaultdict(list)
    for user, time, _ in map(str.split, visits.read_text().splitlines()):
        times[user].append(int(time))
    return {user: sorted(times[user]) for user in sorted(times)}


@pytest.mark.slow
def test_shared_values_reach_every_piece(tmp_path, visits, users):
    job = job_of(tmp_path, JOIN, declared=SHARED, for_a_user="")
    rows, result = ran(job, visits, users, nodes=2, **PLANNED)
    assert sorted(row.encode() for row in rows) == stock_rows(job, visits, users)
    assert skew(result.report) <= 1.15
    assert rows_of(job, visits, users, limit=5, offset=1000, **PLANNED) == rows[1000:1005]


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_merge_gets_the_ranges_of_sorted_values_in_order(tmp_path, visits, runner):
    due = []
    for user, times in times_by_user(visits).items():
        gap = max((b - a for a, b in zip(times, times[1:])), default=0)
        due += [f'"{user}"\t{gap}', f'"{user}"\t{len(times)}']
    job, plan = job_of(tmp_path, GAPS), str(tmp_path / "plan")
    rows, result = ran(job, visits, runner=runner, save_plan=plan, **PLANNED)
    assert rows == due
    assert skew(result.report) <= 1.15
    if runner == "inline":
        rows, result = ran(job, visits, plan=plan, limit=3, offset=1)
        assert rows == due[1:4]
        assert skew(result.report) <= 1.15


def test_an_earlier_step_with_unsorted_values(tmp_path, visits):
    rows, result = ran(job_of(tmp_path, SUMS, merged="sum"), visits, **PLANNED)
    assert rows == [f'"{user}"\t{2 * len(times)}' for user, times in times_by_user(visits).items()]
    assert result.report["counters"][0]["calls"]["True"] > 1
    assert skew(result.report["steps"][0]) <= 1.15


def test_a_reducer_that_treats_each_value_alone(tmp_path, visits, job):
    echo = job(
        """
        def mapper(self, _, line):
            yield line.split()[0], line
        @__import__("mrjob_lelb").splittable()
        def reducer(self, user, lines):
            return ((None, line) for line in lines)
        """
    )
    rows, result = ran(echo, visits, **PLANNED)
    assert sorted(rows) == sorted(f'null\t"{line}"' for line in visits.read_text().splitlines())
    assert skew(result.report) <= 1.15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "blanks", "why"),
    [
        (SUMS, {"merged": "max"}, "whole, but"),
        (JOIN, {"declared": "", "for_a_user": ""}, "whole, but"),
        (JOIN, {"declared": SHARED, "for_a_user": "yield user, region"}, "which has only shared values"),
    ],
    ids=["a wrong merge", "a join that shares nothing", "rows for shared values"],
)
def test_a_declaration_that_changes_the_result_is_refused(tmp_path, visits, users, source, blanks, why):
    said = error_of(job_of(tmp_path, source, **blanks), visits, users)
    assert "not splittable as declared" in said
    assert why in said


def declaring(job, merged, reduced, value="eval(line)"):
    return job(
        f"""
        def mapper(self, _, line):
            yield "k", {value}
        @__import__("mrjob_lelb").splittable(merge={merged})
        def reducer(self, key, values):
            values = list(values)
            return [(key, each) for each in {reduced}]
        """
    )


ADDED = "lambda key, outputs: [(key, sum(n for output in outputs for _, n in output))]"
AVERAGED = "lambda key, outputs: [(key, sum(n for ((_, n),) in outputs) / len(outputs))]"
WEIGHED = (
    "lambda key, outs: [(key, sum(m * n for ((_, (m, n)),) in outs) / sum(n for ((_, (_, n)),) in outs))]"
)
MEAN = "sum(values) / len(values)"


@pytest.mark.slow
@pytest.mark.parametrize("value", ["1", "line[:6]"], ids=["repeated", "distinct"])
def test_a_threshold_beyond_the_sampled_values_is_reached(tmp_path, job, value):
    capped = declaring(job, ADDED, "[min(len(values), 5000)]", value)
    lines = text_file(tmp_path / "in", (f"{n:06}" + "x" * 50 for n in range(30_000)))
    assert "gives ('k', 5000) whole" in error_of(capped, lines, sample_bytes=50_000)


def test_values_that_are_distinct_are_not_repeated_for_a_reducer_that_counts_on_it(tmp_path, job):
    distinct = declaring(job, ADDED, "[len(set(values))]")
    assert rows_of(distinct, text_file(tmp_path / "in", range(3000)), **PLANNED) == ['"k"\t3000']


def test_a_reducer_that_finds_rare_pairs_is_refused(tmp_path, job):
    close = "[(a, b) for a in values for b in values if b - a == 1]"
    numbers = [10 * n for n in range(400)] + [200 * n + 1 for n in range(20)]
    random.Random(1).shuffle(numbers)
    assert "not splittable" in error_of(declaring(job, None, close), text_file(tmp_path / "in", numbers))


@pytest.mark.slow
def test_so_is_one_whose_pairs_are_too_rare_to_be_found_but_no_filter(tmp_path, job):
    numbers = text_file(tmp_path / "in", [*range(0, 400_000, 10), 300_011])
    comparing = declaring(job, None, "[(a, b) for a in values for b in values if b - a == 1]")
    assert "compared values with each other" in error_of(comparing, numbers, **PLANNED)
    filtering = declaring(job, None, "[value for value in values if value % 2]")
    assert rows_of(filtering, numbers, **PLANNED) == ['"k"\t300011']


@pytest.mark.slow
@pytest.mark.parametrize("fraction", ["", ".25"])
def test_a_mean_of_means_of_timestamps_is_refused_and_a_weighted_one_is_not(tmp_path, job, fraction):
    times = text_file(tmp_path / "in", (f"{1_700_000_000 + n * n % 97}{fraction}" for n in range(48)))
    assert "not splittable" in error_of(declaring(job, AVERAGED, f"[{MEAN}]"), times)
    assert len(rows_of(declaring(job, WEIGHED, f"[({MEAN}, len(values))]"), times)) == 1


def test_a_refusal_shows_where_long_results_differ(tmp_path, job):
    summed = "lambda key, outputs: [(key, ['x' * 300, {'most': sum(o[0][1] for o in outputs)}])]"
    said = error_of(declaring(job, summed, "[max(values)]"), text_file(tmp_path / "in", [10, 20]))
    assert "1 row with {'most': 20} whole, but 1 row with {'most': 30} in 2 pieces" in said


@pytest.mark.slow
@pytest.mark.parametrize("stall", ["__import__('time').sleep(600)", "sum(range(10**12))"])
def test_a_trial_of_slow_code_is_cut_short(tmp_path, job, stall):
    in_a_trial = "'task-files' not in jobconf_from_env('mapreduce.task.output.dir')"
    slow = declaring(job, ADDED, f"[len(values) + ({in_a_trial} and {stall})]")
    rows, result = ran(slow, text_file(tmp_path / "in", range(10)))
    assert rows == ['"k"\t10']
    assert "the trial of @splittable was cut short" in result.summary


def test_final_rows_that_tell_the_pieces_are_refused(visits, job):
    largest = job(
        """
        most = 0
        def mapper(self, _, line):
            yield line.split()[0], 1
        @__import__("mrjob_lelb").splittable()
        def reducer(self, user, ones):
            self.most = max(self.most, sum(ones))
        def reducer_final(self):
            yield "most", self.most
        """
    )
    assert "not splittable as declared" in error_of(largest, visits)


def test_a_wrong_declaration_is_told_at_once():
    with pytest.raises(TypeError, match=r"write @splittable\(\)"):
        splittable(print)
    with pytest.raises(TypeError, match="takes a function"):
        splittable(shared="a")


@pytest.mark.parametrize(("padding", "calls"), [(0, 16), (2000, 2)])
def test_only_a_tiny_input_is_cut_into_single_values(tmp_path, padding, calls):
    source = """
        class J(MRJob):
            def mapper(self, _, line):
                yield "hot", int(line)

            @__import__("mrjob_lelb").splittable()
            def reducer(self, key, numbers):
                self.increment_counter("reducer", "calls")
                yield from ((key, number) for number in numbers)
    """
    lines = text_file(tmp_path / "in", (f"{number:{padding}}" for number in range(16)))
    rows, result = ran(script(tmp_path / "job.py", source), lines)
    assert rows == [f'"hot"\t{number}' for number in range(16)]
    assert result.report["counters"] == [{"reducer": {"calls": calls}}]
