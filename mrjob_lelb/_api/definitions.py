"""The base of the `MRJob` classes that define our own kinds of job."""

from __future__ import annotations

import inspect
from typing import Any, ClassVar, Mapping, Sequence

from mrjob_lelb._core.flags import flags_of
from mrjob_lelb._mrjob.compat import import_mrjob

import_mrjob()

from mrjob.job import MRJob  # noqa: E402

# What mrjob calls or reads to decide what a job does with its records.
_BEHAVIOUR = (
    *(
        f"{phase}{ending}"
        for phase in ("mapper", "combiner", "reducer")
        for ending in ("", "_init", "_final", "_cmd", "_pre_filter")
    ),
    *("steps", "mapper_raw", "spark", "SORT_VALUES", "sort_values", "PARTITIONER", "partitioner"),
    *("run_mapper", "run_combiner", "run_reducer", "map_pairs", "combine_pairs", "reduce_pairs"),
    *("INPUT_PROTOCOL", "INTERNAL_PROTOCOL", "OUTPUT_PROTOCOL"),
    *("input_protocol", "internal_protocol", "output_protocol", "pick_protocols"),
    *("HADOOP_INPUT_FORMAT", "HADOOP_OUTPUT_FORMAT", "hadoop_input_format", "hadoop_output_format"),
)


class Definition(MRJob):  # type: ignore[misc]
    """Stock runners run its mapper and reducer. Ours run its kind's kernels, which tests hold to them.

    Once anything about its records is changed, in a subclass or on the class itself, no kernel stands in,
    and it runs as a user's job. A subclass is also an `LELBJob`.
    """

    _KIND: ClassVar[Any]
    _ONLY_SAMPLES = False
    _TABLE_FLAGS: Sequence[Any] = ()  # a kind has its own
    _as_defined: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_KIND" in vars(cls):
            cls._as_defined = cls._behaviour()

    def configure_args(self) -> None:
        super().configure_args()
        for flag in flags_of(self._KIND):
            if flag.parse is None:
                how: dict[str, Any] = {"action": "store_true"}
            elif flag.repeats:
                how = {"action": "append", "type": flag.parse, "default": [], "metavar": flag.metavar}
            else:
                how = {"type": flag.parse, "default": getattr(self._KIND, flag.name), "metavar": flag.metavar}
            self.add_passthru_arg(*flag.spellings, help=flag.help.replace("%", "%%"), **how)

    def _take(self, settings: Mapping[str, Any]) -> None:
        """Options that came by click or the API, and so need no parsing."""
        for flag in flags_of(self._KIND):
            if flag.name in settings:
                setattr(self.options, flag.attribute, settings[flag.name])

    def _kind(self) -> Any:
        settings = {flag.name: getattr(self.options, flag.attribute) for flag in flags_of(self._KIND)}
        return self._KIND(**settings)

    def _shuffle_key(self, key: Any, value: Any) -> bytes | None:
        """What the plan routes one of the first mapper's records by. None for a table's header."""
        raise NotImplementedError

    def _stands_for(self) -> Any:
        """The job whose kind a planned run has."""
        return self

    def _is_redefined(self) -> bool:
        return self._behaviour() != self._as_defined

    @classmethod
    def _behaviour(cls) -> dict[str, Any]:
        return {name: inspect.getattr_static(cls, name, None) for name in _BEHAVIOUR}
