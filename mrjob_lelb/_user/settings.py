"""What the driver tells the tasks of a user's job."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence


class Script(NamedTuple):
    """How a new process gets to the job's class, or to a function."""

    path: str  # where the user keeps the file
    class_name: str
    module: str  # its name: `__main__` if it is run as `python FILE` would
    package: str  # for its relative imports
    import_path: Sequence[
        str
    ]  # what goes before the driver's `sys.path`, where tasks share the driver's machine


class Settings(NamedTuple):
    """The settings of one step. They reach its tasks as JSON."""

    script: Script
    shipped_name: str  # the script's, in a task's directory
    args: Sequence[str]
    steps: int
    rows: str | None = None  # the job's declaration: "per_key" or "per_value"
    combines_apart: bool = False  # the combiner has an init or a final, and so gets processes of its own
    splits: bool = False  # keys are split where the plan says so
    is_tiny: bool = False  # the input is, as in a test, which may expect the combiner to run
    native: bool = True  # whether tasks may use the native twin, where they find it
    whole_keys: bool = False  # the reducer declares that keys may be cut, but none is
    output_schema: str = ""  # the job's, serialised, if this is its last step

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Settings:
        return cls(**{**stored, "script": Script(*stored["script"])})
