"""workloads/visits_per_user.py, with a merge that lets its hot user be split."""

import json

from mrjob.job import MRJob

from mrjob_lelb import splittable

PAUSE = 1800


def stitch(user, outputs):
    spans = [span for ((_, span),) in outputs]
    continued = sum(after[1] - before[2] <= PAUSE for before, after in zip(spans, spans[1:]))
    yield user, sum(visits for visits, _, _ in spans) - continued


class VisitsPerUser(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        click = json.loads(line)
        yield click["user"], [f"{click['ts']:010d}", click["url"]]

    @splittable(merge=stitch)
    def reducer(self, user, clicks):
        visits, first, last = 0, None, None
        for time, _ in clicks:
            visits += last is None or int(time) - last > PAUSE
            last = int(time)
            first = last if first is None else first
        yield user, (visits, first, last)


if __name__ == "__main__":
    VisitsPerUser.run()
