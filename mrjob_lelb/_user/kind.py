"""A user's job in the driver: which steps can be planned, and the settings that their tasks get."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import format_of
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.writing.rows import Layout, Piece
from mrjob_lelb._kind import Findings, Kind, Setup, Work
from mrjob_lelb._mrjob.instances import overridden_task_methods
from mrjob_lelb._mrjob.runner import Runner, Starter
from mrjob_lelb._user.hadoop_settings import setting_of_the_records
from mrjob_lelb._user.loading.finding import Loaded
from mrjob_lelb._user.process import stock_task
from mrjob_lelb._user.records import key_order
from mrjob_lelb._user.records.natural import NATURAL
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.splitting import splitting_of
from mrjob_lelb._user.step import PLAIN_PROTOCOLS, shuffle_protocol
from mrjob_lelb._user.tables.reading import TableInput
from mrjob_lelb._user.tables.result import layout_of_protocol, output_schema

_WAY_OUT = "Define it at the top level of a file (in a notebook, with %%writefile), or use -r inline."
_TINY_INPUT = 1 << 14
KERNEL = "mrjob_lelb._user.kernel:UserKernel"


@dataclass
class UserWork(Work):
    """One step. It restores key order by the shuffle keys that its reducers mark."""

    merges = True

    where_printed: str = ""
    quantiles: dict[bytes, list[bytes]] = field(default_factory=dict)  # of the heavy keys' sorted values
    trial_notes: Sequence[str] = ()

    def learn(self, findings: Findings) -> None:
        self.trial_notes = findings.listed("trial_notes")
        found = (list(map(bytes.fromhex, row)) for row in findings.listed("quantiles"))
        self.quantiles = {key: lines for key, *lines in found}

    def completed(self, plan: Plan) -> Plan:
        bounds = {}
        for key, (units, known) in plan.pieces.items():
            if not known and (lines := self.quantiles.get(key)):
                bounds[key] = [lines[len(lines) * piece // len(units)] for piece in range(1, len(units))]
        return plan.with_bounds(bounds) if bounds else plan

    def merged(
        self, spec: Spec, parts: Iterable[Iterable[Piece]], runs: SortedRuns[Any]
    ) -> Iterator[Piece] | None:
        if not key_order.marks_order(spec):
            return None
        if not self.layout.in_batches:
            return (pairs.text() for pairs in runs.merged(map(key_order.read_run, parts)))
        from mrjob_lelb._io.arrow.schemas import loaded
        from mrjob_lelb._user.tables.schema import table_of, unwrapped

        schema = loaded(self.layout.settings["schema"])
        merged = runs.merged(key_order.read_run(map(unwrapped, part)) for part in parts)
        return (table_of(pairs.text(), schema) for pairs in merged)

    def verify(self, findings: Findings) -> list[str]:
        notes = sorted(findings.listed("doubts"))[:1]
        if lines := findings.tally.get("printed_lines"):
            notes.append(
                f"the job printed {lines:,} line{'s' * (lines > 1)} to standard error; {self.where_printed}"
            )
        return [*(findings.listed("trial_notes") or self.trial_notes), *notes]


class UserKind(Kind):
    """Any `MRJob`. It is its own definition, and has its own options."""

    ships_job = driver_runs_code = True

    def __init__(self, job: Any, loaded: Loaded, options: Options, table: TableInput) -> None:
        self.name = type(job).__name__
        self._job, self._loaded, self._options = job, loaded, options
        self._table, self._schema = table, output_schema(job)
        self.reading = asdict(table) if table.given else {}
        if self._schema is not None and not 0 < len(self._schema) == len(set(self._schema.names)):
            raise UsageError(f"{self.name}.OUTPUT_SCHEMA needs columns, each with a name of its own")
        self._rows = getattr(job, "REDUCER_ROWS", None)
        if self._rows not in (None, "per_key", "per_value"):
            raise UsageError(f"{self.name}.REDUCER_ROWS is {self._rows!r}: use 'per_key' or 'per_value'")

    def starter(self) -> Starter:
        script = self._loaded.script
        return Starter(
            script.path,
            KERNEL,
            self._loaded.obstacle is None,
            partial(stock_task.command_for, script),
            partial(stock_task.run_inline, script),
        )

    def notes_on_starting(self) -> list[str]:
        obstacle = self._loaded.obstacle
        if self._loaded.note:
            return [self._loaded.note]
        if not obstacle or self._options.in_process:
            return []
        if self._options.runner == "inline":
            return [f"tasks start as copies of this process, and not from the job's script: {obstacle}"]
        if not self._loaded.script.path or "<locals>" in self._loaded.script.class_name:
            raise UsageError(
                f"-r {self._options.runner} cannot start {self.name} in a task: {obstacle}. {_WAY_OUT}"
            )
        return [f"tasks import the job's script, and miss whatever else this process has set up: {obstacle}"]

    def output_reader(self) -> Callable[[bytes], tuple[Any, Any]] | None:
        if self._schema is not None:
            return None
        read: Callable[[bytes], tuple[Any, Any]] = self._job.output_protocol().read
        return read

    def step_count(self, runner: Runner) -> int:
        return len(runner.steps)

    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work:
        step, runner = setup.step, setup.runner
        described, functions = runner.steps[step], self._job.steps()[step]
        protocol = shuffle_protocol(self._job, step) if "reducer" in described else None
        combines_apart = bool(functions["combiner_init"] or functions["combiner_final"])
        obstacle = self._pushdown_obstacle(described, protocol, combines_apart)
        splits = self._may_split(functions["reducer"], step == len(runner.steps) - 1, not obstacle)
        # A key that raises is skipped with all its rows, so no other task may have written some of them.
        whole_keys = bool(self._options.max_errors and splitting_of(functions["reducer"]))
        splits = splits and not whole_keys
        pairs = splits and getattr(splitting_of(functions["reducer"]), "is_pairwise", False)
        name, args = runner.script_in_tasks()
        sources, notes = self._as_read(sources, setup.files) if step == 0 else (sources, [])
        notes += ["under --max-errors no key is split, so one worker reduces all of a hot one"] * whole_keys
        layout = self._layout() if step == len(runner.steps) - 1 else Layout()
        if step == 0 and getattr(self._job, "OUTPUT_SCHEMA", None) is not self._schema:
            notes.append("OUTPUT_SCHEMA is no pyarrow schema, so it does not apply")
        settings = Settings(
            self._loaded.script,
            name,
            args,
            len(runner.steps),
            self._rows,
            combines_apart,
            splits,
            sum(source.size for source in sources) < _TINY_INPUT,
            self._options.kernel != "stdlib",
            whole_keys=whole_keys,
            output_schema=layout.settings["schema"] if layout.in_batches else "",
        )
        on_this_machine = self._options.runner in ("inline", "local")
        return UserWork(
            {"job": "user", "class": self.name, "step": step + 1, "protocol": protocol},
            KERNEL,
            sources,
            traits=Traits(
                shrinks="combiner" in described, splittable=splits, users_code=True, pairwise=pairs
            ),
            settings=settings._asdict(),
            shuffles="reducer" in described,
            pushdown_obstacle=obstacle,
            layout=layout,
            header=Table(b",", quoted=True).style(self._schema.names).header() if layout.in_batches else b"",
            notes=notes,
            where_printed="-v shows them" if on_this_machine else "the tasks' logs have them",
        )

    def stock_reason(self, step: int, runner: Runner) -> str | None:
        reason = self._stock_reason(step, runner)
        if reason and "reducer" in runner.steps[step] and self._job.sort_values() == NATURAL:
            raise UsageError(
                f'SORT_VALUES = "natural", but step {step + 1} must run as stock mrjob, which orders values '
                f"as text: {reason}"
            )
        needs = [*self._table.given * (step == 0)]
        needs += ["OUTPUT_SCHEMA"] if self._schema is not None and step == len(runner.steps) - 1 else []
        if reason and needs:
            raise UsageError(
                f"{needs[0]} cannot apply, since step {step + 1} runs as stock mrjob runs it: {reason}"
            )
        return reason

    def reads_rows(self, runner: Runner) -> bool:
        first = runner.steps[0]
        own_format = self._job.hadoop_input_format() or first.get("input_manifest")
        return first["type"] == "streaming" and not own_format

    def _as_read(self, sources: Sequence[Source], files: Files) -> tuple[Sequence[Source], list[str]]:
        if self._table.given:
            return self._table.prepared(sources, files)
        if any(each.partition and format_of(each).is_text and not each.reading.jsonl for each in sources):
            return sources, [
                "the mapper gets lines, without their directories' columns; see --csv and --jsonl"
            ]
        return sources, []

    def _layout(self) -> Layout:
        if self._schema is None:
            return layout_of_protocol(self._job)
        from mrjob_lelb._io.writing.typed import typed_layout

        return typed_layout(self._schema)

    def _stock_reason(self, step: int, runner: Runner) -> str | None:
        job, described = self._job, runner.steps[step]
        if described["type"] != "streaming":
            return f"it is a {described['type']} step"
        phases = [described[name] for name in ("mapper", "combiner", "reducer") if name in described]
        overridden, setting = overridden_task_methods(job), setting_of_the_records(runner, step)
        reasons = {
            "it runs a command": any(phase["type"] == "command" or "pre_filter" in phase for phase in phases),
            "it uses mapper_raw": described.get("input_manifest"),
            "the job has its own partitioner": job.partitioner() and "reducer" in described,
            "the job has its own input format": job.hadoop_input_format() and step == 0,
            "the job has its own output format": job.hadoop_output_format() and step == len(runner.steps) - 1,
            f"it sets {setting}, which changes Hadoop's records, keys or order": setting,
            "it has a combiner and no reducer": "combiner" in described and "reducer" not in described,
            f"the job overrides {', '.join(overridden)}": overridden,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    def _may_split(self, reducer: Any, is_last: bool, may_push_down: bool) -> bool:
        """Under a limit, only where the order of a key's rows cannot depend on the pieces."""
        splitting, options = splitting_of(reducer), self._options
        if not splitting or not is_last or (options.limit is None and not options.offset):
            return bool(splitting)
        pushed_down = may_push_down and options.limit is not None
        return bool(splitting.merge and self._job.sort_values() and not pushed_down)

    def _pushdown_obstacle(
        self, described: dict[str, Any], protocol: str | None, combines_apart: bool
    ) -> str | None:
        if "reducer" not in described:
            return "the last step has no shuffle"
        if self._options.max_errors:
            return "under --max-errors a key may give no rows"
        if self._rows is None:
            return "the job does not declare REDUCER_ROWS, so its reducer may emit any number of rows"
        if self._rows == "per_value" and "combiner" in described:
            return "its combiner changes the number of values"
        if combines_apart:
            return "its combiner has an init or a final, which may emit any key"
        if protocol not in PLAIN_PROTOCOLS:
            return f"{protocol} may spell one key in several ways"
        return None
