"""`-r hadoop`."""

from __future__ import annotations

import json
import os
import posixpath
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Mapping, Sequence

from mrjob.compat import translate_jobconf

from mrjob_lelb._backends.backend import Outcome
from mrjob_lelb._backends.bundle import Bundle
from mrjob_lelb._backends.cluster import ClusterBackend
from mrjob_lelb._backends.hadoop import credentials, jobconf, stock_inputs
from mrjob_lelb._backends.hadoop.binding import DEADLINE_SECONDS
from mrjob_lelb._backends.hadoop.client import Client
from mrjob_lelb._backends.hadoop.command import BUNDLE, LAYOUT, SPEC, as_arguments, tuned_command
from mrjob_lelb._backends.hadoop.containers import Settings, container_for, granted
from mrjob_lelb._backends.hadoop.layout import layout_file
from mrjob_lelb._backends.hadoop.placement import SHUFFLE_PLUGIN, Abilities, Placement, choose_placement
from mrjob_lelb._backends.hadoop.shim import JAR, Shim
from mrjob_lelb._backends.hadoop.submission import see_through
from mrjob_lelb._backends.waiting import waiting_for
from mrjob_lelb._core.budget import Budget
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import copy_file, read_file, with_scheme
from mrjob_lelb._io.splits import Extent, Source
from mrjob_lelb._mrjob.hadoop import HadoopRunner

_SCHEDULER_SECONDS = 10


class HadoopBackend(ClusterBackend):
    """A step is one Streaming job, with the shim as its input format, partitioner and committer."""

    runner_class = HadoopRunner
    runner: HadoopRunner
    round_seconds = 30.0

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        runner = self.runner
        runner.check_installation()
        self._bundle = Bundle(runner, ships_job, "mrjob_lelb._backends.hadoop.task")
        if has_stock_steps:
            self._bundle.offer_to_stock_steps()
        runner.prepare_files()
        secrets = runner.take_jobconf(credentials.S3A_SECRET)
        self._credentials = credentials.environment_with(secrets, f"{runner.local_scratch}/credentials")
        generic = [
            *runner.libjar_args([]),
            *as_arguments("-D", runner.option("jobconf")),
            *runner.option("hadoop_extra_args"),
        ]
        self._shim = Shim(
            runner.get_hadoop_bin(), generic, self._credentials, f"{runner.local_scratch}/shim.log"
        )
        runner.after_cleanup.callback(self._shim.close)
        self._shim.connect()
        if secrets:
            providers = f"{credentials.FROM_CREDENTIALS},{self._shim.setting(credentials.PROVIDERS)}".rstrip(
                ","
            )
            self._shim.set(credentials.PROVIDERS, providers)
            runner.add_jobconf(credentials.PROVIDERS, providers)
        self.use_files(self._shim.files)
        self._framework = self._shim.framework
        self._stored: dict[str, list[Extent]] = {}
        runner.uses_cache = self._framework != "local"
        # Without a Kerberos ticket, HDFS refuses at once, and YARN's client would try for 15 minutes.
        self._make_scratch()
        self.caller.progress("asking the scheduler for its nodes")
        settings = self._settings(0)
        container = container_for("reduce", Budget(self.options.memory or 0), settings)
        with waiting_for(self._shim.scheduler_name(), _SCHEDULER_SECONDS, self.caller.warn):
            self.topology = self._shim.topology(granted(container.size, settings), self.racks)

    def _make_scratch(self) -> None:
        runner = self.runner
        scratch = posixpath.join(runner.option("hadoop_tmp_dir"), runner.get_job_key())
        self._scratch = with_scheme(self.locate(scratch, output=True))
        self.create_scratch("--hadoop-tmp-dir")
        runner.use_files(self.files, self._shim.version, self.scratch)

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        if self._framework == "local":
            return [source._replace(path=with_scheme(source.path)) for source in sources]
        return super().upload(sources)

    def extents(self, sources: Sequence[Source]) -> list[Extent]:
        extents = super().extents(sources)
        by_source = groupby(extents, lambda extent: extent.source)
        self._stored = {sources[source].path: list(own) for source, own in by_source}
        return extents

    def setting(self, step: int, name: str) -> str:
        """The job's, or else the cluster's, which 0.20 knows only by its old name."""
        old_or_new = translate_jobconf(name, self.runner.get_hadoop_version())
        return self._settings(step).in_force(old_or_new)

    def command(self, spec: Spec) -> list[str]:
        return self._command(replace(spec, job_dir=self._job_dir), f"{self.scratch}/output")

    def run(self, spec: Spec, directory: str) -> Outcome:
        self.runner.jobs_begun += 1
        placement = self._placement(spec)
        awaited = min(spec.reducers, self.topology.reduce_slots)
        binding = {"expected": awaited, "deadline": DEADLINE_SECONDS} if placement.reducers_announce else {}
        spec = replace(spec, job_dir=self._job_dir, placement=binding)
        for name in ("announced", "claims/maps", "claims/reducers"):
            self.files.mkdir(f"{spec.job_dir}/{name}")

        own = {name: f"{self.runner.local_scratch}/{name}" for name in (SPEC, LAYOUT, BUNDLE)}
        Path(own[SPEC]).write_bytes(spec.dumps())
        Path(own[LAYOUT]).write_bytes(layout_file(spec, self.topology, self._stored))
        self._bundle.write_zip(own[BUNDLE], spec)
        self._submit(self._command(spec, with_scheme(directory)), spec.step, own)

        if placement.reducers_announce:
            announced = json.loads(read_file(self.files, f"{spec.job_dir}/binding"))["announced"]
            return Outcome(bound=announced >= awaited)
        return Outcome([placement.note] if placement.note else [], bound=placement.reducers_claim or None)

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        runner, settings = self.runner, self._settings(step)
        described = runner.steps[step]
        runner.aim_stock_step(
            step,
            stock_inputs.as_few_globs(self.files, inputs) if runner.opens_its_input(step) else inputs,
            directory,
        )
        if described["type"] != "streaming":
            return runner.counters_in(self._submit(runner.stock_jar_command(step), step, {}))

        layers = [described.get("jobconf") or {}]
        if "reducer" not in described:
            layers.append({"mapreduce.job.reduces": 0})
        elif reducers:
            layers.append({"mapreduce.job.reduces": reducers})
        if not settings.in_force("mapred.output.committer.class"):
            layers.append(jobconf.watched(self._job_dir))
        if self._framework == "yarn":
            layers.append(jobconf.stock_yarn_jvms(settings))
        globs, generic = self._stock_input_arguments(runner.step_inputs)
        properties = jobconf.merged(runner.get_hadoop_version(), *layers)
        command = runner.stock_streaming_command(step, globs, properties, generic, JAR)
        return runner.counters_in(self._submit(command, step, {}))

    @property
    def _job_dir(self) -> str:
        return f"{self.scratch}/job-{self.runner.jobs_begun}"

    def _settings(self, step: int) -> Settings:
        def of_job(name: str) -> str:
            steps_own, shared = self.runner.jobconf(step, name)
            return (steps_own or shared or "").strip()

        return Settings(of_job, in_force=lambda name: of_job(name) or self._shim.setting(name))

    def _placement(self, spec: Spec) -> Placement:
        abilities = Abilities(
            self._framework,
            self.runner.get_hadoop_version(),
            self._shim.renames_atomically(self.scratch),
            self._settings(spec.step).in_force(SHUFFLE_PLUGIN),
        )
        return choose_placement(spec, abilities)

    def _command(self, spec: Spec, directory: str) -> list[str]:
        settings, on_yarn = self._settings(spec.step), self._framework == "yarn"
        roots = jobconf.roots_of(spec, [directory, spec.job_dir])
        is_plain = not jobconf.asks_for_encryption(settings) and all(map(self._shim.is_plain, roots))
        return tuned_command(self.runner, spec, directory, self._placement(spec), settings, on_yarn, is_plain)

    def _stock_input_arguments(self, paths: Sequence[str]) -> tuple[list[str], list[str]]:
        """What to give as `-input`, and as generic options."""
        globs = [stock_inputs.glob_for(self.files, path, not self.runner.is_0_20) for path in paths]
        if stock_inputs.fit_a_command_line(globs):
            return globs, []
        listed = f"{self.runner.local_scratch}/inputs-{self.runner.jobs_begun}.xml"
        Path(listed).write_bytes(stock_inputs.as_conf_file(globs))
        nothing = f"{self._job_dir}/no-input"  # Streaming insists on an -input, and adds it to the list
        self.files.mkdir(nothing)
        return [nothing], ["-conf", listed]

    def _submit(self, command: list[str], step: int, own: Mapping[str, str]) -> list[bytes]:
        """Run a job to its end, and return the client's log. Tasks get the files in `own` by those names."""
        for name in ("errors", "stderr"):
            self.files.mkdir(f"{self._job_dir}/{name}")
        for name, path in own.items():
            copy_file(self.files, path, f"{self._job_dir}/{name}")
        environment, directory = {**self.runner.client_environment(step), **self._credentials}, None
        if self._framework == "local":  # its tasks run in the client's process and directory
            directory = f"{self.runner.local_scratch}/wd-{self.runner.jobs_begun}"
            os.mkdir(directory)
            self.runner.copy_files_to(self.files, directory)
            for name, path in own.items():
                copy_file(self.files, path, f"{directory}/{name}")
            classpath = [JAR, environment.get("HADOOP_CLASSPATH")]
            environment["HADOOP_CLASSPATH"] = os.pathsep.join(filter(None, classpath))
        else:
            self.runner.upload_files()
        client = Client(command, environment, directory)
        see_through(client, self._shim, step, self._job_dir, self.caller)
        return client.lines
