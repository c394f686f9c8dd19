"""Which of two attempts at a task takes up the driver's request for its work."""

from dataclasses import replace
from types import SimpleNamespace

from mrjob_lelb._driver.slicing.division import Division
from mrjob_lelb._driver.watching import Watcher
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.status import Status
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.splits import Split


def test_a_twin_hands_back_only_once_it_has_caught_up(tmp_path):
    topology = SimpleNamespace(workers=8, map_slots=8)
    cluster = SimpleNamespace(
        topology=topology, round_seconds=30, starts_slices_at_once=False, scratch=tmp_path
    )
    run = SimpleNamespace(backend=cluster, files=AnyFiles())
    spec = Spec(None, None, [], [Split(0, ())], ["host"], None, map_only=True)
    watcher = Watcher(run, spec, ["map"])
    job = watcher.watched(spec)
    job = replace(job, watch=job.watch._replace(interval=0))

    def attempt(name, start, done):
        status = Status(job, TaskContext(name, "", "", None))
        figures = {"number": 0, "task_id": name, "start": start, "seconds": 1, "pace": {"seconds_left": 900}}
        status.begin("map", 100, lambda: figures)
        status.advance(done)
        watcher.refreshed()
        return status

    first = attempt("first", start=0, done=30)  # and silent since, in a slow row
    twin = attempt("twin", start=60, done=2)
    division = Division(run, spec, watcher)
    division.begin(job)
    division.ask()
    assert (first.workers_waiting(), twin.workers_waiting()) == (8, 0)
    twin.advance(30)
    assert twin.workers_waiting() == 8
