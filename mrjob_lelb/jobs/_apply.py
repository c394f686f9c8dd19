"""The job that stands for an `apply` before mrjob, which parses its options and ships its files."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, ClassVar

from mrjob_lelb._api.adopt import LELBJob
from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._tables.apply.kind import ApplyKind
from mrjob_lelb._user.settings import Script


class Apply(Definition, LELBJob):
    """Unlike the other definitions it cannot run on a stock runner, where no task has a frame to give."""

    _KIND = ApplyKind
    script: ClassVar[Script | None] = None
    function: ClassVar[Callable[[Any], Any] | None] = None  # where the driver has it
    schema: ClassVar[Any] = None

    @classmethod
    def of(cls, script: Script, function: Callable[[Any], Any] | None = None, schema: Any = None) -> type:
        members = {"script": script, "function": function and staticmethod(function), "schema": schema}
        return type("apply", (cls,), members)

    @classmethod
    def mr_job_script(cls) -> str | None:
        return (cls.script and cls.script.path) or None

    def reducer(self, key: Any, values: Any) -> None:
        raise UsageError("apply cannot run as stock mrjob")

    def _kind(self) -> Any:
        return replace(super()._kind(), script=self.script, schema=self.schema)
