"""What the driver asks of a kind of job."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    ClassVar,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    NamedTuple,
    Sequence,
)

from mrjob_lelb._core.traits import Traits
from mrjob_lelb._io.writing.rows import Layout, Piece

if TYPE_CHECKING:
    from mrjob_lelb._core.budget import Budget
    from mrjob_lelb._core.limit import Limit
    from mrjob_lelb._core.options import Options
    from mrjob_lelb._core.plan import Plan
    from mrjob_lelb._engine.runs import SortedRuns
    from mrjob_lelb._engine.spec import Spec
    from mrjob_lelb._io.files import Files
    from mrjob_lelb._io.splits import Source
    from mrjob_lelb._io.writing.formats import FileFormat
    from mrjob_lelb._mrjob.runner import Runner, Starter


class Alert(str):
    """A note that the user should see at once, and even without the summary."""

    __slots__ = ()


class Findings(NamedTuple):
    """What a step's tasks saw of the data."""

    tally: Mapping[str, int]  # summed over them
    tasks: Sequence[Mapping[str, Any]]  # each one's `Kernel.findings`

    def listed(self, name: str) -> list[Any]:
        """The lists that the tasks have under this name, end to end."""
        return [item for task in self.tasks for item in task.get(name, ())]


class Setup(NamedTuple):
    """What a kind may fit a step to."""

    step: int
    runner: Runner
    budget: Budget  # of one task
    limit: Limit | None  # only the last step of a run has one
    options: Options
    files: Files
    file_format: FileFormat  # that the user asked the result to have


@dataclass
class Work:
    """One step of a job, prepared for its input. A kind subclasses it to have a say after the tasks."""

    key: dict[str, Any]  # the key definition: a plan serves only its own. `job` names the kind.
    kernel: str  # the import path of a `Kernel`
    sources: Sequence[Source]
    traits: Traits = field(default_factory=Traits)
    settings: Mapping[str, Any] = field(default_factory=dict)  # for the kernel
    header: bytes = b""  # goes above the first row
    shuffles: bool = True
    record_bytes: float | None = None  # of input for each record, where a line is not one record
    block_bytes: int = 0  # below this, a block costs its kernel more than spilling its rows would
    pushdown_obstacle: str | None = None  # what may change the number of rows between shuffle and limit
    layout: Layout = field(default_factory=Layout)  # how its lines read as a table, for --output-format
    #: Groups of source numbers, each spread over all nodes, as two tables side by side. A source in no group
    #: is in no split, and is there for every map to read. By default the sources are one group.
    shares: Sequence[Collection[int]] | None = None
    promises_order: bool = True  # without it, stdout may have the rows in any order
    outgrows_input: bool = False  # it is planned even where the input is small
    notes: Sequence[str] = ()  # for the summary; an `Alert` is also shown before the job starts

    #: Whether `merged` can restore key order, so that the plan need not keep it.
    merges: ClassVar[bool] = False
    #: Whether only `verify` settles its `layout` and its `header`, so that no task can write the result.
    has_late_columns: ClassVar[bool] = False

    def learn(self, findings: Findings) -> None:
        """Take what the sampling job's reducer found beside the counts."""

    def completed(self, plan: Plan) -> Plan:
        """The plan with what only the kind can add, such as where sorted values are cut."""
        return plan

    def merged(
        self, spec: Spec, parts: Iterable[Iterable[Piece]], runs: SortedRuns[Any]
    ) -> Iterator[Piece] | None:
        """The result, where it is more than one part after the other. A part is bytes or tables."""
        return None

    def verify(self, findings: Findings) -> list[str]:
        """Raise if what the tasks saw shows that the result would mislead. Return the summary's notes."""
        return []

    def settled(self, spec: Spec, files: Files, pending: str) -> Mapping[int, Piece] | None:
        """Where the driver can finish `pending/` at once: single rows, each by the unit that it follows."""
        return None

    def next_stage(self, pending: Sequence[Source]) -> Work:
        """What finishes the files that tasks left in `pending/` beside their parts. Its parts join those."""
        raise NotImplementedError


class Kind(ABC):
    """A built-in kind is a dataclass whose fields are its options. Its docstring is the command's help."""

    name: str
    #: The import path of the `MRJob` that defines it record by record, and to which tests hold the kernels.
    definition: ClassVar[str]
    arguments: ClassVar[str] = "[INPUT]..."
    examples: ClassVar[Sequence[str]] = ()  # command lines for `--help`
    #: Whether tasks run the user's own code. That sees a compressed file whole, as under stock mrjob.
    ships_job: ClassVar[bool] = False
    #: Whether the driver imports that code too.
    driver_runs_code: ClassVar[bool] = False
    top: int | None = None
    #: Options that change what the first step reads, where they are not among the job's own arguments.
    reading: Mapping[str, Any] = {}

    @abstractmethod
    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work: ...

    def starter(self) -> Starter | None:
        """How tasks get to the user's code, if they run any."""
        return None

    def fingerprint(self) -> dict[str, Any]:
        """For a checkpoint: what else its result depends on, by the words that a message names it with."""
        return {}

    def step_count(self, runner: Runner) -> int:
        return 1

    def stock_reason(self, step: int, runner: Runner) -> str | None:
        """What keeps a step off the tuned path."""
        return None

    def reads_rows(self, runner: Runner) -> bool:
        """False where the first step's own code or input format reads the files."""
        return True

    def output_reader(self) -> Callable[[bytes], tuple[Any, Any]] | None:
        """What reads a line of the result as a key and a value, where only the job's own code can."""
        return None
