"""The one place that knows the order of a run."""

from __future__ import annotations

import contextlib
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._documents import write_document, write_whole
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.finishing import finish
from mrjob_lelb._driver.inputs import Inputs
from mrjob_lelb._driver.output import Destination
from mrjob_lelb._driver.step import TunedStep
from mrjob_lelb._driver.workloads import Workload
from mrjob_lelb._errors import LELBError, UsageError, cause_of
from mrjob_lelb._files import is_uri, read_pieces
from mrjob_lelb._options import Options
from mrjob_lelb._plan import Plan, load_plans, save_plans
from mrjob_lelb._planning.counts import format_counts
from mrjob_lelb._report.measured import Record
from mrjob_lelb._runners.base import Runner
from mrjob_lelb._side_files import check_side_file
from mrjob_lelb._tasks.inputs import COMPRESSIONS, Source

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
        stops = [
            stop
            for stop in (workload.top, None if options.limit is None else options.offset + options.limit)
            if stop is not None
        ]
        self._rows = slice(min([options.offset, *stops]), min(stops, default=None))
        self._plans: list[Plan] = []

    def run(self, runner: Runner) -> None:
        options = self._options
        if options.save_plan:
            check_side_file(options.save_plan, [*self._paths, runner.script_and_args()[1]])
        stored = load_plans(options.plan) if options.plan else None
        inputs = self._start(runner)
        paths = [entry.path for entry in inputs.entries]
        destination = (
            Destination(runner, options.output, options.overwrite, paths) if options.output else None
        )
        try:
            stage = destination.stage() if destination and not options.dry_run else runner.scratch
            parts = self._run_steps(runner, inputs, stored, stage)
            if options.save_plan:
                save_plans(options.save_plan, self._plans)
            if parts:
                with self._record.timing("publish"):
                    self._publish(runner, parts, destination)
        finally:
            if destination:
                destination.discard()

    def sample(self, runner: Runner, path: str | None) -> None:
        """Write the counts of the job's first step: to `path`, or as the runner's output."""
        if path:
            check_side_file(path, [*self._paths, runner.script_and_args()[1]])
        reason = self._workload.stock_reason(runner, 0)
        if reason or "reducer" not in runner.steps[0]:
            raise UsageError(f"the job's first step cannot be planned: {reason or 'it has no reducer'}")
        inputs = self._start(runner)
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
        options = self._options
        paths = [entry.path for entry in inputs.entries]
        destination = (
            Destination(runner, options.output, options.overwrite, paths) if options.output else None
        )
        try:
            parts = f"{destination.stage() if destination else runner.scratch}/counts"
            with runner.files.create(f"{parts}/part-00000") as stream:
                stream.write(format_counts(counts))
            self._publish(runner, parts, destination)
        finally:
            if destination:
                destination.discard()

    def _start(self, runner: Runner) -> Inputs:
        stock = any(self._workload.stock_reason(runner, step) for step in range(len(runner.steps)))
        runner.workers = self._options.workers or runner.workers
        runner.start(self._workload.ships_job, stock)
        runner.progress("reading the input")
        return Inputs(runner, self._paths)

    def _run_steps(
        self, runner: Runner, inputs: Inputs, stored: Sequence[Plan] | None, stage: str
    ) -> str | None:
        """Return the directory of the finished parts, or None after a dry run."""
        workload, options, record, rows = self._workload, self._options, self._record, self._rows
        sources = inputs.sources(workload.reads_text(runner))
        sliced = rows != slice(0, None)
        if options.limit is not None:
            obstacle = workload.pushdown_obstacle(runner)
            record.notes.append(
                f"the limit was not pushed down: {obstacle}" if obstacle else "the limit was pushed down"
            )
        parts, header, hashed = None, b"", False
        for number in range(len(runner.steps)):
            last = number == len(runner.steps) - 1
            directory = f"{stage if last else runner.scratch}/step-{number + 1}"
            sources = _parts_as_sources(runner, parts, number) if parts else sources
            parts = f"{directory}/parts"
            reason = workload.stock_reason(runner, number)
            if reason:
                record.notes.append(f"step {number + 1} runs as stock mrjob runs it: {reason}")
                if options.dry_run:
                    return None
                reducers = 1 if last and sliced else sizing.asked_reducers(runner, options, number)
                paths = [source.path for source in runner.upload(sources)]
                with record.timing("job"):
                    runner.step_counters.append(runner.run_stock(number, paths, parts, reducers))
                record.add_stock_step(number)
                continue
            step = TunedStep(
                runner, workload, options, record, number, sources, stored, rows if last else None
            )
            header = step.header
            if last and rows.stop == rows.start and not options.dry_run:
                parts = None
                break
            try:
                step.plan()
                self._plans += [] if step.spec.map_only else [step.spec.plan]
                if options.dry_run:
                    record.dry_run = step.describe() + "\nLater steps are planned on their own input.\n" * (
                        not last
                    )
                    return None
                runner.step_counters.append(step.run(directory))
            except LELBError:
                inputs.check_unchanged()  # the likelier cause
                raise
            hashed = step.spec.plan.hashed
        inputs.check_unchanged()
        record.counters = runner.step_counters
        merge_by = workload.merge_key(hashed and (sliced or not options.output))
        if not sliced and not merge_by:
            return parts
        with record.timing("publish"):
            record.rows = finish(runner, parts, f"{stage}/finished", header, merge_by, rows)
        return f"{stage}/finished"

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


def _parts_as_sources(runner: Runner, directory: str, step: int) -> list[Source]:
    return [
        Source(
            f"{entry.name} of step {step}",
            entry.path if is_uri(entry.path) else f"file://{entry.path}",
            entry.path,
            entry.size,
            next((suffix for suffix in COMPRESSIONS if entry.name.endswith(suffix)), ""),
        )
        for entry in runner.files.children(directory)
        if entry.name[0] not in "_."
    ]
