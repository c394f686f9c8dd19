"""What `explain` needs of a stored report, and of a plan's facts. msgspec checks a file against it.

The values stay plain dictionaries, as a running job has them, so a run's summary needs no msgspec. Fields
that a file of the first release lacks are optional.
"""

from typing import Annotated, Any, Literal, Optional, TypedDict, TypeVar

import msgspec

from mrjob_lelb._core.keytext import printable

T = TypeVar("T")
Figure = Annotated[float, msgspec.Meta(ge=0, lt=1e100)]
SignedFigure = Annotated[float, msgspec.Meta(gt=-1e300, lt=1e300)]
Load = Annotated[float, msgspec.Meta(ge=0, lt=1e300)]  # --complexity makes large ones
Number = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Loads = Annotated[list[Load], msgspec.Meta(min_length=1)]


class StatedTraits(TypedDict, total=False):
    """The job's `Traits`."""

    ordered: bool
    shrinks: bool
    splittable: bool
    users_code: bool
    pairwise: bool
    whole_keys: bool


class _NewerHotKey(TypedDict, total=False):
    """What only later releases state of a hot key."""

    pieces: Number


class PlannedKey(_NewerHotKey):
    """One of the hottest keys in the counts."""

    key: str
    records: Figure
    load: Load
    reducer: Number


class _OptionalInBaseline(TypedDict, total=False):
    """Stated where hashing would shuffle fewer records than the plan does."""

    total: Figure


class Baseline(_OptionalInBaseline):
    """What `--algorithm hash` would do."""

    reducer_loads: list[Load]
    local: Figure
    estimate: bool


class Visit(TypedDict):
    """One cell that LELB tried."""

    key: str
    node: Number
    locality: Optional[Figure]
    load: Load
    total: Load
    excess: SignedFigure
    taken: bool


class _OptionalFacts(TypedDict, total=False):
    """Facts that only some plans have."""

    traits: StatedTraits
    reducer_limit: Load
    in_key_order: bool
    keys: list[str]
    ltv: Load
    trace_cut: bool
    trace: list[Visit]


class Facts(_OptionalFacts):
    """What a plan says of itself."""

    job: str
    nodes: list[str]
    fraction: Optional[Figure]
    balance: str
    combine: str
    tolerance: Figure
    loads: Loads
    heaviest: Load
    lower_bound: Load
    limit: Optional[Load]
    local: Figure
    local_bound: Figure
    total: Figure
    reducer_loads: Loads
    hot_keys: list[PlannedKey]
    hash: Baseline


class _NewerInKey(TypedDict, total=False):
    """What only later releases state of a key of a user's job."""

    name: str
    seconds: Figure
    rows: Number


class CountedKey(_NewerInKey):
    """One of a reducer's keys with most records."""

    key: str
    records: Figure


class TimedKey(CountedKey):
    """One of a reducer's slowest keys."""

    cpu_seconds: Figure


class Function(TypedDict):
    """A line of a profile. The seconds are its own, without those of the functions that it calls."""

    function: str
    seconds: Figure
    calls: Number


class Profile(TypedDict):
    """A task's profile, and its top functions."""

    file: str
    functions: list[Function]


class _OptionalInTask(TypedDict, total=False):
    """What only some tasks measure."""

    finished: bool
    handed_back: Number
    profile: Profile
    slowest_keys: list[TimedKey]


class Task(_OptionalInTask):
    """What maps, reducers and slices all measure."""

    host: str
    task_id: str
    start: SignedFigure
    seconds: Figure
    cpu_seconds: Figure


class Slice(Task):
    """A task that ran what others handed back. It has `done` that many rows or keys `of` planned tasks."""

    phase: Literal["map", "reduce"]
    round: Number
    of: list[Number]
    done: Number


class PlannedTask(Task):
    """A map or a reducer."""

    planned_host: Optional[str]
    records: Figure


class Map(PlannedTask):
    """Its records are those that it emitted."""

    input_bytes: Figure


class Reducer(PlannedTask):
    """Its records and bytes are those that arrived."""

    bytes: Figure
    predicted_records: Figure
    top_keys: list[CountedKey]


Flow = TypedDict("Flow", {"from": str, "to": str, "bytes": Figure})


class _NewerInStep(TypedDict, total=False):
    """What only later releases state of a step."""

    traits: StatedTraits
    combine: str
    resumed: bool
    workers: Number
    cores: Number
    divisible: list[str]
    slices: list[Slice]


class MeasuredStep(_NewerInStep):
    """One step of a run."""

    algorithm: str
    simulated_nodes: bool
    map_output_records: Figure
    shuffled_records: Figure
    shuffled_bytes: Figure
    remote_bytes: Figure
    traffic: list[Flow]
    maps: list[Map]
    reducers: list[Reducer]
    facts: dict[str, Any]  # empty, or `Facts`


class _Phases(TypedDict, total=False):
    """Seconds in each phase of a run."""

    sample: Figure
    plan: Figure
    job: Figure
    publish: Figure


class Seconds(_Phases):
    """A run's time."""

    total: Figure


class Report(TypedDict):
    """A whole run."""

    status: str
    job: str
    runner: str
    seconds: Seconds
    notes: list[str]
    steps: list[MeasuredStep]


def checked(stored: Any, shape: type[T]) -> T:
    """The part of a file's content that the shape names, with every text made printable.

    Raises a ValueError that names the field at fault.
    """
    try:
        return msgspec.convert(_printable(stored), shape)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(name): _printable(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
