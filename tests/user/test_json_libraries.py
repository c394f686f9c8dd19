"""mrjob's default protocol is that of any JSON library which is installed, and each has its own ways."""

import pytest

from tests.support import ROOT, lelb, stock_rows
from tests.user_support import text_file

pytestmark = pytest.mark.tools

VALUES = {
    "simplejson": "Decimal('1.10'), Point(1, 2), [Point(Decimal(3), b'x')], b'bytes'",
    "ujson": "Decimal('1.10'), Point(1, 2), {'a/b': [Decimal('0.5')]}",
    "python-rapidjson": "Point(1, 2), b'bytes'",
}


@pytest.mark.parametrize("library", VALUES)
def test_keys_and_values_arrive_as_under_stock_mrjob(tmp_path, job, monkeypatch, library):
    assert (ROOT / "build" / "json" / library).is_dir(), "run `make tools`"
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build" / "json" / library))
    passing = job(
        f"""
        def mapper(self, _, line):
            from collections import namedtuple
            from decimal import Decimal
            Point = namedtuple("Point", "x y")
            for value in {VALUES[library]}, (1, "é/"), 0.1:
                yield line, value
                yield value, line
        def combiner(self, key, values):
            return ((key, value) for value in values)
        def reducer(self, key, values):
            yield repr(key), sorted(map(repr, values))
        """
    )
    lines = text_file(tmp_path / "in", "aba")
    for kernel in ("auto", "stdlib"):
        rows = lelb("run", passing, lines, "--kernel", kernel).stdout.splitlines()
        assert sorted(rows) == stock_rows(passing, lines) != []
