"""`apply` in the driver: its options, and where its function is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import choice, flags_of, option
from mrjob_lelb._tables.options import TableKind, parse_field
from mrjob_lelb._tables.sort.keys import parse_key

if TYPE_CHECKING:
    from mrjob_lelb._io.splits import Source
    from mrjob_lelb._kind import Setup, Work
    from mrjob_lelb._mrjob.runner import Starter
    from mrjob_lelb._user.settings import Script

KERNEL = "mrjob_lelb._tables.apply.kernel:ApplyKernel"
_SAMPLE = ["sample"]


@dataclass
class ApplyKind(TableKind):
    """Call a Python function for each group of a table's rows, and print what it returns in key order."""

    name = "apply"
    definition = "mrjob_lelb.jobs._apply:Apply"
    examples = (
        "apply fit.py:fit lake/ -k tailnum --columns dep_delay,arr_delay --frames pandas -o fits",
        "apply visits.py:sessions clicks.csv --csv --header -k user --order-by time:d",
    )
    ships_job = True

    keys: Sequence[str] = option(
        (),
        str,
        "FIELD",
        "A number from 1, or a column's name.",
        short="-k",
        long="--key",
        repeats=True,
        also_for=_SAMPLE,
    )
    columns: str | Sequence[str] | None = option(
        None, str, "A,B", "Read only these, and the keys. Default: all.", also_for=_SAMPLE
    )
    order_by: Sequence[str] = option(
        (), str, "FIELD[:n|d|v|i][r]", "The order of a group's rows. Default: the input's.", repeats=True
    )
    frames: str = choice("arrow", ("arrow", "pandas", "polars"), "What the function gets. Default: arrow.")
    types: Sequence[str] = option(
        (),
        str,
        "NAME:TYPE",
        "A column's type in CSV or JSON, such as zip:string. Default: by the first rows.",
        repeats=True,
        also_for=_SAMPLE,
    )
    script: Script | None = None  # that defines the function. `sample` needs none.
    schema: Any = None  # of the result, if it is declared

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.keys:
            raise UsageError("apply needs a key: give -k FIELD")
        columns = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        self.column_fields = [parse_field(str(name), "--columns") for name in columns or ()]
        self.key_fields = [parse_field(key) for key in self.keys]
        self.order = [parse_key(key) for key in self.order_by]

    def starter(self) -> Starter | None:
        from mrjob_lelb._mrjob.runner import Starter

        return Starter(self.script.path, KERNEL, bool(self.script.path)) if self.script else None

    def fingerprint(self) -> dict[str, Any]:
        own = {flag.long: getattr(self, flag.name) for flag in flags_of(self)}
        return {
            **own,
            "the function's name": self.script and self.script.class_name,
            "the schema": self.schema,
        }

    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work:
        from mrjob_lelb._tables.apply.work import work_of

        return work_of(self, KERNEL, sources, setup)
