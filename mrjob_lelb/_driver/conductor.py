"""The one place that knows the order of a run."""

from __future__ import annotations

import contextlib
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.documents import write_document, write_whole
from mrjob_lelb._core.errors import LELBError, UsageError, cause_of
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan, load_plans, save_plans
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.finishing import finish
from mrjob_lelb._driver.inputs import Inputs, parts_as_sources
from mrjob_lelb._driver.output import Destination
from mrjob_lelb._driver.side_files import check_side_file
from mrjob_lelb._driver.step import TunedStep
from mrjob_lelb._driver.workloads import Workload
from mrjob_lelb._engine.parts import part_name
from mrjob_lelb._io.files import read_pieces, write_file
from mrjob_lelb._io.splits import Source
from mrjob_lelb._planning.counts import format_counts
from mrjob_lelb._report.measured import Record

_REDUCERS_FOR_KEPT_COUNTS = 64  # kept counts may be planned for more reducers than this machine would use


@contextlib.contextmanager
def reporting(record: Record, options: Options, inputs: Sequence[str]) -> Iterator[None]:
    """Write the report, however the run ends."""
    if options.report:
        check_side_file(options.report, [*inputs, *filter(None, [options.plan])])
    try:
        try:
            yield
        except OSError as error:
            raise LELBError(": ".join(map(str, filter(None, [error.filename, cause_of(error)])))) from None
    except BaseException as error:
        record.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed", str(error) or None)
        if options.report:
            with contextlib.suppress(LELBError):  # the run's own error matters more
                write_document(options.report, record.report())
        raise
    record.end("planned" if options.dry_run else "succeeded", None)
    if options.report:
        write_document(options.report, record.report())


class Conductor:
    def __init__(
        self,
        workload: Workload,
        inputs: Sequence[str],
        options: Options,
        record: Record,
        stdout: BinaryIO | None,
    ) -> None:
        self._workload, self._paths, self._options, self._record = workload, inputs, options, record
        self._stdout = stdout
        limit = None if options.limit is None else options.offset + options.limit
        stops = [stop for stop in (workload.top, limit) if stop is not None]
        self._rows = slice(min([options.offset, *stops]), min(stops, default=None))
        self._sliced = self._rows != slice(0, None)
        self._stored: Sequence[Plan] | None = None
        self._made: list[Plan] = []

    def run(self, runner: Runner) -> None:
        options = self._options
        self._stored = load_plans(options.plan) if options.plan else None
        inputs = self._start(runner, options.save_plan)
        if options.limit is not None:
            obstacle = self._workload.pushdown_obstacle(runner)
            self._record.notes.append(
                f"the limit was not pushed down: {obstacle}" if obstacle else "the limit was pushed down"
            )
        with self._staging(runner, options.output, inputs) as (stage, destination):
            sources = inputs.sources(self._workload.reads_text(runner))
            try:
                parts = self._run_steps(runner, inputs, sources, stage)
            except LELBError:
                inputs.check_unchanged()  # the likelier cause
                raise
            inputs.check_unchanged()
            if options.save_plan:
                save_plans(options.save_plan, self._made)
            if parts:
                with self._record.timing("publish"):
                    self._publish(runner, parts, destination)

    def sample(self, runner: Runner, path: str | None) -> None:
        """Write the counts of the job's first step: to `path`, or as the runner's output."""
        reason = self._workload.stock_reason(runner, 0)
        if reason or "reducer" not in runner.steps[0]:
            raise UsageError(f"the job's first step cannot be planned: {reason or 'it has no reducer'}")
        inputs = self._start(runner, path)
        step = TunedStep(
            runner, self._workload, self._options, self._record, 0, inputs.sources(True), None, None
        )
        counts = step.sample(self._options.reducers or max(_REDUCERS_FOR_KEPT_COUNTS, len(step.spec.hosts)))
        inputs.check_unchanged()
        self._record.notes.append(
            f"sampled {counts.fraction:.1%} of the input; the counts have {len(counts.cells):,} keys"
        )
        if path:
            write_whole(path, format_counts(counts))
            return
        with self._staging(runner, self._options.output, inputs) as (stage, destination):
            write_file(runner.files, f"{stage}/counts/{part_name(0)}", format_counts(counts))
            self._publish(runner, f"{stage}/counts", destination)

    def _start(self, runner: Runner, side_file: str | None) -> Inputs:
        if side_file:
            check_side_file(side_file, [*self._paths, runner.script_and_args()[1]])
        stock = any(self._workload.stock_reason(runner, step) for step in range(len(runner.steps)))
        runner.workers = self._options.workers or runner.workers
        self._record.counters = runner.step_counters
        runner.start(self._workload.ships_job, stock)
        runner.progress("reading the input")
        return Inputs(runner, self._paths)

    @contextlib.contextmanager
    def _staging(
        self, runner: Runner, output: str | None, inputs: Inputs
    ) -> Iterator[tuple[str, Destination | None]]:
        """Yields where to write what will be published as `output`."""
        if not output:
            yield runner.scratch, None
            return
        destination = Destination(
            runner, output, self._options.overwrite, (entry.path for entry in inputs.entries)
        )
        try:
            yield runner.scratch if self._options.dry_run else destination.stage(), destination
        finally:
            destination.discard()

    def _run_steps(self, runner: Runner, inputs: Inputs, sources: Sequence[Source], stage: str) -> str | None:
        """Return the directory of the finished parts, or None after a dry run."""
        *earlier, last = range(len(runner.steps))
        for number in earlier:
            with self._staging(runner, runner.kept_output(number), inputs) as (own_stage, destination):
                parts, _ = self._run_step(runner, number, sources, own_stage, None)
                if not parts:
                    self._record.dry_run += "\nLater steps are planned on their own input.\n"
                    return None
                if destination:
                    destination.publish(parts)
            sources = parts_as_sources(runner, destination.path if destination else parts, number + 1)
        parts, step = self._run_step(runner, last, sources, stage, self._rows)
        hashed = bool(step and step.spec.plan.hashed)
        merge_by = self._workload.merge_key(hashed and (self._sliced or not self._options.output))
        if self._options.dry_run or not (self._sliced or merge_by):
            return parts
        with self._record.timing("publish"):
            header = step.header if step else b""
            self._record.rows = finish(runner, parts, f"{stage}/finished", header, merge_by, self._rows)
        return f"{stage}/finished"

    def _run_step(
        self, runner: Runner, number: int, sources: Sequence[Source], stage: str, rows: slice | None
    ) -> tuple[str | None, TunedStep | None]:
        """Return the directory of its parts, if there was anything to run."""
        options, record = self._options, self._record
        directory = f"{stage}/step-{number + 1}"
        reason = self._workload.stock_reason(runner, number)
        if reason:
            record.notes.append(f"step {number + 1} runs as stock mrjob runs it: {reason}")
            if options.dry_run:
                return None, None
            reducers = 1 if rows and self._sliced else sizing.asked_reducers(runner, options, number)
            paths = [source.path for source in runner.upload(sources)]
            with record.timing("job"):
                runner.step_counters.append(runner.run_stock(number, paths, f"{directory}/parts", reducers))
            record.add_stock_step(number)
            return f"{directory}/parts", None
        step = TunedStep(runner, self._workload, options, record, number, sources, self._stored, rows)
        if rows and rows.start == rows.stop:
            return None, step
        step.plan()
        self._made += [] if step.spec.map_only else [step.spec.plan]
        if options.dry_run:
            record.dry_run = step.describe()
            return None, step
        runner.step_counters.append(step.run(directory))
        return f"{directory}/parts", step

    def _publish(self, runner: Runner, parts: str, destination: Destination | None) -> None:
        runner.progress("")
        if destination:
            destination.publish(parts)
            parts = destination.path
        runner.set_output_dir(parts)
        if self._stdout:
            try:
                for part in runner.parts_in(parts):
                    self._stdout.writelines(read_pieces(runner.files, part))
                self._stdout.flush()
            except BrokenPipeError:
                self._record.reader_left = True
            except OSError as error:
                raise LELBError(f"cannot write the results: {cause_of(error)}") from None
