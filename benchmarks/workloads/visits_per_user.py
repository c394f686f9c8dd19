"""Visits for each user in clicks.jsonl: a pause of over 30 minutes starts a new one.

One user has 30% of the rows.
"""

import json

from mrjob.job import MRJob


class VisitsPerUser(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        click = json.loads(line)
        yield click["user"], [f"{click['ts']:010d}", click["url"]]  # padded, since values sort as text

    def reducer(self, user, clicks):
        visits, last = 0, None
        for time, _ in clicks:
            visits += last is None or int(time) - last > 1800
            last = int(time)
        yield user, visits


if __name__ == "__main__":
    VisitsPerUser.run()
