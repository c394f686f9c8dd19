"""One step on the tuned path: split, sample, plan, run, measure."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
from collections import Counter
from dataclasses import replace
from typing import Iterator, Sequence

from mrjob_lelb._backends.backend import Counters, Runner, TaskFailed
from mrjob_lelb._core.ceilings import MAX_MAPS_TIMES_REDUCERS
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan, plan_for, unplanned
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.inputs import with_place
from mrjob_lelb._driver.sampling import mean_record_bytes, samples_on_cluster, take_sample
from mrjob_lelb._driver.splits import consecutive_splits, located_splits
from mrjob_lelb._driver.workloads import Workload
from mrjob_lelb._engine.parts import lay_out
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import is_redis, open_store
from mrjob_lelb._io.files import read_file, side_by_side
from mrjob_lelb._io.splits import Source
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.planner import make_plan
from mrjob_lelb._report.measured import Record, drift_note, placement_note

_SMALL_LIMIT = 100_000
_WORTH_BINDING = 0.10  # the share of the records that binding must keep local beyond what chance does


class TunedStep:
    def __init__(
        self,
        runner: Runner,
        workload: Workload,
        options: Options,
        record: Record,
        number: int,
        sources: Sequence[Source],
        stored: Sequence[Plan] | None,
        rows: slice | None,
    ) -> None:
        """`rows` is what the user wants of the result, and None in all but the last step."""
        self._runner, self._workload, self._options, self._record = runner, workload, options, record
        key, self._originals, self.header = workload.prepare(runner, number, sources)
        self._size = sum(source.size for source in sources)
        shuffles = "reducer" in runner.steps[number]
        self._given = plan_for(options.plan or "", stored, key) if stored is not None and shuffles else None
        keep = rows.stop if rows else None
        self._sliced = bool(rows and (rows.start or keep is not None))
        hosts = sizing.node_names(runner, options)
        too_small_for_arrow = options.kernel == "auto" and self._size < sizing.SMALL_INPUT
        wanted_in_order = key["job"] == "sort" or self._sliced or not options.output
        store = options.shuffle if shuffles else None
        if store and is_redis(store) and not runner.cluster:  # simulated nodes are all this machine
            store = store.replace("{host}", "localhost")
        self.spec = Spec(
            plan=unplanned(key, hosts, 1),
            sources=self._originals,
            splits=(),
            hosts=hosts,
            memory=sizing.task_memory(runner, options),
            step=number,
            map_only=not shuffles,
            kernel="stdlib" if too_small_for_arrow else options.kernel,
            combine=options.combine if workload.combines(runner, number) else "never",
            complexity=options.complexity or ("nlogn" if key["job"] == "sort" else "n"),
            ordered=bool(rows) and wanted_in_order and workload.top is None,
            header=escape(self.header),
            keep=keep,
            push_down=keep is not None and not workload.pushdown_obstacle(runner),
            by_count=workload.top is not None,
            user_job=workload.user_job(runner),
            store=store,
            overlap=bool(options.shuffle) and not options.no_overlap,
            compress=options.compress,
            job_id=os.urandom(8).hex(),
        )
        self._reducers = self._count_reducers()
        self._split()

    def sample(self, reducers: int | None = None) -> Counts:
        if any(source.compression for source in self._originals):
            self._note("only the heads of compressed files on the cluster could be sampled")
        with self._record.timing("sample"), self._naming_places():
            what = (self._runner, self.spec, self._originals, self._options, reducers or self._reducers)
            try:
                return take_sample(*what)
            except TaskFailed as failure:
                if failure.final or not self.spec.user_job:
                    raise
            # A mapper that keeps state between lines may fail on windows, and yet not on its split.
            counts = take_sample(*what, heads_only=True)
        self._note("the job's code failed on sampled windows, so only the start of each split was sampled")
        return counts

    def plan(self) -> None:
        if self.spec.map_only:
            return
        options = self._options
        reason = None if self._given else self._reason_not_to_plan()
        if self._given or reason:
            if self.spec.user_job and self.spec.combine != "never":
                self.sample(reducers=1)  # for the combiner's safety check alone
            plan = self._given or unplanned(self.spec.plan.key, self.spec.hosts, self._reducers)
        else:
            counts = self.sample()
            self._runner.progress("planning")
            with self._record.timing("plan"):
                goal = replace(options._goal(self._reducers), combine=self.spec.combine)
                unit_bytes = self.spec.unit_bytes(mean_record_bytes(counts))
                plan = make_plan(counts, replace(goal, unit_bytes=unit_bytes))
        if reason:
            self._note(f"no sampling or planning: {reason}")
        if plan.hashed and self._sliced and self.spec.user_job:
            self._note("one reducer, since hashing loses the key order that the limit needs")
            plan = unplanned(plan.key, self.spec.hosts, 1)
        self.spec = replace(self.spec, plan=plan)

    def describe(self) -> str:
        from mrjob_lelb._report.explain import describe_plan

        command = self._runner.command(self.spec, self._binds())
        plan = (
            "This step has no shuffle, so no plan." if self.spec.map_only else describe_plan(self.spec.plan)
        )
        return plan.rstrip("\n") + "\n" + (f"\n{shlex.join(command)}\n" if command else "")

    def run(self, directory: str) -> Counters:
        """Leave the parts in `directory`/parts."""
        runner, spec, binds = self._runner, self.spec, self._binds()
        with self._record.timing("job"), self._store(), self._naming_places():
            runner.run_tuned(spec, directory, binds)
        tasks = len(spec.splits) if spec.map_only else len(spec.plan.reducers)
        parts = tasks if spec.map_only else len(lay_out(spec.plan, spec.ordered)[1])
        found = [runner.parts_in(f"{directory}/{kind}") for kind in ("parts", "stats")]
        if [parts, tasks] != list(map(len, found)):
            raise LELBError(
                f"the job left {len(found[0])} of {parts} parts, from {len(found[1])} of {tasks} tasks"
            )
        stats = side_by_side(lambda path: json.loads(read_file(runner.files, path)), found[1])
        maps = [task for some in stats for task in some["maps"]]
        doubts = self._workload.verify(sum((Counter(task["tally"]) for task in maps), Counter()))
        step = self._record.add_step(
            spec, stats, simulated=not runner.cluster, bound=binds and runner.was_bound()
        )
        for note in (*doubts, self._given and drift_note(step), binds and placement_note(step)):
            if note:
                self._note(note)
        counters: Counters = {}
        for task in maps + [some["reducer"] for some in stats if "reducer" in some]:
            for group, amounts in task["counters"].items():
                for name, amount in amounts.items():
                    counters.setdefault(group, {})[name] = counters.get(group, {}).get(name, 0) + amount
        return counters

    def _count_reducers(self) -> int:
        options = self._options
        if self.spec.map_only:
            return 0
        asked = sizing.asked_reducers(self._runner, options, self.spec.step)
        if self._given:
            planned = len(self._given.reducers)
            own = self._runner.jobconf(self.spec.step, "mapreduce.job.reduces")[0]
            if (own or options.reducers) and asked != planned:
                raise UsageError(
                    f"{options.plan}: the plan has {planned} reducers, not the {asked} asked for"
                )
            return planned
        return asked or (
            1 if self._small_limit() else sizing.default_reducers(self._runner, options, self._size)
        )

    def _small_limit(self) -> bool:
        return self.spec.push_down and (self.spec.keep or 0) <= _SMALL_LIMIT and not self._options.algorithm

    def _split(self) -> None:
        runner, options, spec = self._runner, self._options, self.spec
        maps = sizing.map_count(runner, options, spec.step, self._size, self._reducers)
        if maps * self._reducers > MAX_MAPS_TIMES_REDUCERS:
            raise UsageError(
                f"{maps:,} maps x {self._reducers:,} reducers is over the limit, {MAX_MAPS_TIMES_REDUCERS:,}"
            )
        if not runner.cluster:
            self.spec = replace(spec, splits=consecutive_splits(spec.sources, options.nodes, maps))
            return
        in_place = options.dry_run and not samples_on_cluster(runner, options)
        sources = spec.sources if in_place else runner.upload(spec.sources)
        self.spec = replace(
            spec, sources=sources, splits=located_splits(sources, runner.extents(sources), spec.hosts, maps)
        )

    def _reason_not_to_plan(self) -> str | None:
        options = self._options
        # Hashed words are merged by the driver. Other rows are in key order only under ranges.
        needs_order = self.spec.ordered and self.spec.plan.key["job"] != "wordcount"
        if options.save_plan:
            return None
        if options.algorithm:
            hashes = options.algorithm == "hash" and self.spec.plan.key["job"] != "sort"
            return "hashing needs no counts" if hashes else None
        if self._reducers == 1 and self._small_limit():
            return "one reducer is enough for so small a limit"
        if (
            self._size < sizing.SMALL_INPUT
            and (self._reducers == 1 or not needs_order)
            and options.nodes == 1
        ):
            return "the input is too small for it to pay"
        return None

    def _binds(self) -> bool:
        spec, facts = self.spec, self.spec.plan.facts
        if not self._runner.cluster or spec.map_only:
            return False
        gain = facts["local"] / facts["total"] - 1 / len(spec.plan.nodes) if facts.get("total") else 0
        useless = gain < _WORTH_BINDING or spec.plan.algorithm == "hash"
        # Through a store on each worker, a reducer is better off beside its blocks in any case.
        if useless and "{host}" not in (spec.store or ""):
            obstacle: str | None = "it has no locality to gain"
        else:
            obstacle = self._runner.binding_obstacle(spec)
        if obstacle:
            self._note(f"the plan was not bound to the reducers' hosts: {obstacle}")
        return not obstacle

    @contextlib.contextmanager
    def _store(self) -> Iterator[None]:
        spec = self.spec
        if not spec.store:
            yield
            return
        store = open_store(spec.store, spec.job_id, self._runner.files if self._runner.cluster else None)
        hosts = [spec.host_of(reducer) for reducer in range(len(spec.plan.reducers))]
        store.check(hosts)
        try:
            yield
        finally:
            try:
                with uninterrupted():
                    store.clear(hosts)
            except LELBError as error:
                self._note(f"the job's data could not be removed from {error}")

    @contextlib.contextmanager
    def _naming_places(self) -> Iterator[None]:
        try:
            yield
        except TaskFailed as failure:
            raise with_place(self._runner, self._originals, failure) from None

    def _note(self, text: str) -> None:
        self._record.notes.append(
            f"step {self.spec.step + 1}: {text}" if len(self._runner.steps) > 1 else text
        )
