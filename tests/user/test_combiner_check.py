import pytest

from tests.support import lelb, refusal, stock_rows, write
from tests.user_support import error_of, rows_of, text_file

MAPPER = """
    def mapper(self, _, line):
        yield "k", float(line)
"""
MEAN_OF_MEANS = """
    def reducer(self, key, values):
        values = list(values)
        yield key, sum(values) / len(values)
    combiner = reducer
"""


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_a_mean_of_means_is_refused(tmp_path, job, runner):
    args = job(MAPPER + MEAN_OF_MEANS), write(tmp_path / "a", "1\n2\n3\n"), write(tmp_path / "b", "10\n")
    said = refusal("run", *args, "-r", runner)
    assert all(part in said for part in ("combiner is not safe", 'key "k"', "4.0", "6.0", "--combine never"))
    assert lelb("run", *args, "-r", runner, "--combine", "never").stdout == b'"k"\t4.0\n'
    assert stock_rows(*args, "--num-cores", 1) != [b'"k"\t4.0']


def test_so_is_one_of_timestamps(tmp_path, job):
    times = text_file(tmp_path / "in", (1_700_000_000 + n * n for n in range(9)))
    assert "combiner is not safe" in error_of(job(MAPPER + MEAN_OF_MEANS), times)


def test_the_check_runs_under_a_given_plan_too(tmp_path, job):
    args = job(MAPPER + MEAN_OF_MEANS), write(tmp_path / "a", "1\n2\n3\n10\n")
    lelb("run", *args, "--combine", "never", "--save-plan", tmp_path / "plan")
    assert "combiner is not safe" in refusal("run", *args, "--plan", tmp_path / "plan")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("combiner", "reducer", "lawful"),
    [
        ("sum(values)", "sum(values)", True),
        ("sum(values)", "f'{sum(values)} in all'", True),
        ("max(values)", "max(values)", True),
        ("sum(values)", "[sum(values), __import__('random').random()]", True),
        ("len(list(values))", "sum(values)", False),
        ("len(list(values))", "len(list(values))", False),
        ("list(values)", "sum(map(len, values))", False),
        ("sum(values) + 1", "sum(values)", False),
    ],
)
def test_rounding_is_no_difference_but_another_result_is(tmp_path, job, combiner, reducer, lawful):
    functions = f"""
    def combiner(self, key, values):
        yield key, {combiner}
    def reducer(self, key, values):
        yield key, {reducer}
    """
    file = write(tmp_path / "in", "".join(f"{n / 7}\n" for n in range(1, 40)))
    done = lelb("run", job(MAPPER + functions), file, code=0 if lawful else 1)
    assert (b"combiner is not safe" in done.stderr) != lawful


def test_a_change_of_order_is_harmless(tmp_path, job):
    functions = """
    def combiner(self, key, values):
        return ((key, value) for value in sorted(values, reverse=True))
    def reducer(self, key, values):
        yield key, list(values)
    """
    assert b"3.0" in lelb("run", job(MAPPER + functions), stdin=b"1\n2\n3\n").stdout


def counting(job, combiner, reducer, declared=""):
    return job(
        f"""
        {declared}
        def mapper(self, _, line):
            yield "a", eval(line)
        def combiner(self, key, values):
            return [(key, each) for each in {combiner}]
        def reducer(self, key, values):
            return [(key, each) for each in {reducer}]
        """
    )


@pytest.mark.parametrize("least", [100, 5000])
def test_a_threshold_that_no_sampled_group_reaches_is_found(tmp_path, job, least):
    dropping = f"filter(lambda total: total >= {least}, [sum(values)])"
    file = text_file(tmp_path / "in", [1] * 150)
    assert "combiner is not safe" in error_of(counting(job, dropping, dropping), file, maps=2)


@pytest.mark.parametrize("result", ["[sum(values)]", "[abs(sum(values)) > 1]"])
def test_amounts_that_net_to_zero_are_lawful(tmp_path, job, result):
    amounts = [sign * (n * 1e9 / 7) for sign in (1, -1) for n in range(1, 6)]
    assert len(rows_of(counting(job, "[sum(values)]", result), text_file(tmp_path / "in", amounts))) == 1


def test_a_sketch_may_say_that_it_is_approximate(tmp_path, job):
    every_other = "sorted(values)[::2]", "[sorted(values)[-1]]"
    file = text_file(tmp_path / "in", range(10))
    assert "COMBINER_APPROXIMATE" in error_of(counting(job, *every_other), file)
    assert rows_of(counting(job, *every_other, "COMBINER_APPROXIMATE = True"), file) == ['"a"\t8']


def test_a_combiner_that_the_reducer_needs_is_not_told_to_stay_out(tmp_path, job):
    shaping = counting(job, "[[sum(values), 1]]", "[sum(total for total, _ in values)]")
    said = error_of(shaping, text_file(tmp_path / "in", range(10)))
    assert "have the mapper emit values of the shape that the combiner does" in said
    assert "--combine never" not in said
