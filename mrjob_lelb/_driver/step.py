"""From a kind's work to a step that tasks can run: its spec, its splits and its number of reducers."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Collection, NamedTuple, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._core.plan import Plan, unplanned
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.inputs.raised import allowance_of
from mrjob_lelb._driver.inputs.splits import consecutive_splits, located_splits
from mrjob_lelb._driver.output.form import asked_form, task_output
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.spec import Code, Shuffle, Spec
from mrjob_lelb._engine.stores import is_redis
from mrjob_lelb._io.splits import Source, Split
from mrjob_lelb._io.writing.formats import FILE_FORMATS
from mrjob_lelb._kind import Setup, Work

_SMALL_LIMIT = 100_000
_LARGE_SAMPLE = 4 << 20


class Step(NamedTuple):
    """One step on the tuned path. Until it is planned, its spec sends everything to one reducer."""

    work: Work
    spec: Spec
    reducers: int


def prepare_work(run: Run, number: int, sources: Sequence[Source], limit: Limit | None) -> Work:
    file_format = asked_form(run).file_format if limit else FILE_FORMATS[""]
    setup = Setup(number, run.runner, sizing.task_budget(run), limit, run.options, run.files, file_format)
    work = run.kind.prepare(sources, setup)
    run.note(number, *work.notes)
    return work


def describe_step(run: Run, number: int, work: Work, limit: Limit | None, plans: Plans) -> Step:
    """`limit` is what the user wants of the result, and None in all but the last step."""
    options, hosts = run.options, run.backend.topology.hosts
    size = sum(source.size for source in work.sources)
    too_small_for_arrow = options.kernel == "auto" and size < sizing.SMALL_INPUT
    pushed_down = bool(limit and limit.stop is not None and not work.pushdown_obstacle)
    spec = Spec(
        code=Code(work.kernel, work.settings, "stdlib" if too_small_for_arrow else options.kernel),
        plan=unplanned(work.key, hosts, 1, work.traits),
        sources=work.sources,
        splits=(),
        hosts=hosts,
        budget=sizing.task_budget(run),
        step=number,
        shuffle=_shuffle(run, work),
        map_only=not work.shuffles,
        limit=(limit or Limit())._replace(pushed_down=pushed_down),
        output=task_output(run, work, limit, _wants_order(run, work, limit)),
        errors=allowance_of(run),
        profile=bool(options.profile),
        full_names=run.backend.topology.full_names,
        job_id=os.urandom(8).hex(),
    )
    reducers = _reducer_count(run, spec, size, plans.stored_for(work))
    maps = sizing.map_count(run, number, size, reducers)
    return Step(work, _with_splits(run, spec, maps, work.shares or [range(len(work.sources))]), reducers)


def has_small_limit(run: Run, spec: Spec) -> bool:
    """Whether the maps send so few rows that one reducer is the quickest."""
    return spec.limit.pushed_down and (spec.limit.stop or 0) <= _SMALL_LIMIT and not run.options.algorithm


def samples_on_cluster(run: Run, sample_bytes: int = 0) -> bool:
    """Where tasks start quickly, a job of its own is better than fetching a large sample."""
    pays = run.backend.topology.quick_tasks and sample_bytes > _LARGE_SAMPLE and not run.options.dry_run
    needs_workers = run.runner.needs_task_setup or (run.options.requirements and run.kind.ships_job)
    default = "cluster" if needs_workers or pays else "driver"
    return run.on_cluster and (run.options.sample_on or default) == "cluster"


def _wants_order(run: Run, work: Work, limit: Limit | None) -> bool:
    if limit is None or limit.ranked or not work.promises_order:
        return False
    return work.traits.ordered or limit.cuts or not run.options.output


def _shuffle(run: Run, work: Work) -> Shuffle:
    options = run.options
    store = options.shuffle if work.shuffles else None
    if store and is_redis(store) and not run.on_cluster:  # simulated nodes are all this machine
        store = store.replace("{host}", "localhost")
    elif store and not is_redis(store):
        store = run.backend.spelled(store)
    return Shuffle(
        combine=options.combine if work.traits.shrinks or work.traits.ordered else "never",
        complexity=options.complexity or ("nlogn" if work.traits.ordered else "n"),
        store=store,
        overlap=bool(options.shuffle) and not options.no_overlap,
        compress=options.compress,
    )


def _reducer_count(run: Run, spec: Spec, size: int, stored: Plan | None) -> int:
    if spec.map_only:
        return 0
    asked = sizing.asked_reducers(run, spec.step)
    if stored:
        planned = len(stored.reducers)
        steps_own = run.runner.jobconf(spec.step, "mapreduce.job.reduces")[0]
        if (steps_own or run.options.reducers) and asked != planned:
            raise UsageError(
                f"{run.options.plan}: the plan has {planned} reducers, not the {asked} asked for"
            )
        return planned
    return asked or (1 if has_small_limit(run, spec) else sizing.default_reducers(run, spec.step, size))


def _with_splits(run: Run, spec: Spec, maps: int, shares: Sequence[Collection[int]]) -> Spec:
    if not run.on_cluster:
        of_shares = [_simulated_splits(spec, sorted(share), maps) for share in shares]
        splits = [Split(some[0].node, [s for split in some for s in split.spans]) for some in zip(*of_shares)]
        return replace(spec, splits=splits)
    stays_here = run.options.dry_run and not samples_on_cluster(run)
    sources = spec.sources if stays_here else run.backend.upload(spec.sources)
    split_up = {number for share in shares for number in share}
    extents = [extent for extent in run.backend.extents(sources) if extent.source in split_up]
    return replace(
        spec,
        sources=sources,
        splits=located_splits(sources, extents, spec.hosts, maps, run.backend.topology.racks),
    )


def _simulated_splits(spec: Spec, numbers: Sequence[int], maps: int) -> list[Split]:
    """Of the sources with these numbers."""
    splits = consecutive_splits([spec.sources[number] for number in numbers], len(spec.hosts), maps)
    return [Split(node, [s._replace(source=numbers[s.source]) for s in spans]) for node, spans in splits]
