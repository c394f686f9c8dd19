"""The command, with a driver that asks tasks for their work at random: eager.py SEED at-once|in-rounds ARGS.

In rounds, this machine divides work as a cluster does. The blocks then need a store that outlives a job.
"""

import random
import sys
from dataclasses import replace

from mrjob_lelb._backends.backend import Backend
from mrjob_lelb._backends.fork.backend import ForkBackend
from mrjob_lelb._cli import main
from mrjob_lelb._driver.slicing import asking, division
from mrjob_lelb._driver.watching import Watcher

chance = random.Random(sys.argv.pop(1))
if sys.argv.pop(1) == "in-rounds":
    ForkBackend.starts_slices_at_once = False
    ForkBackend.run_dividing = Backend.run_dividing
watched, slices_of, begin = Watcher.watched, division.slices_of, division.Division.begin
requests_left = {}


def wants_to_ask():
    requests_left["job"] -= 1
    return requests_left["job"] >= 0 and chance.random() < 0.8


def often(watcher, job):
    job = watched(watcher, job)
    return replace(job, watch=job.watch._replace(interval=0.01, window=0))


def begin_with_requests(self, job):
    requests_left["job"] = 0 if job.round.number > 4 else 1000
    begin(self, job)


Watcher.watched = often
division.Division.begin = begin_with_requests
asking.to_relieve = lambda tasks, *_: [number for number in range(len(tasks)) if wants_to_ask()]
asking.is_round_worthwhile = lambda tasks, *_: any(not task.is_whole for task in tasks) and wants_to_ask()
division.slices_of = lambda leftovers, workers, _: slices_of(
    [each._replace(seconds=chance.uniform(1, 5), setup_seconds=0.01) for each in leftovers], workers, 0.1
)
main()
