"""For each user, count the requests that look suspicious. A busy user may be split over reducers."""

import hashlib

from mrjob.job import MRJob

from mrjob_lelb import splittable


def is_suspicious(page):
    """Slow on purpose, as a model or a parser would be."""
    return hashlib.pbkdf2_hmac("sha256", page.encode(), b"audit", 600)[0] < 8


def add_up(user, pieces):
    yield user, sum(count for piece in pieces for _, count in piece)


class Audit(MRJob):
    def mapper(self, _, line):
        user, page = line.split("\t")
        yield user, page

    @splittable(merge=add_up)
    def reducer(self, user, pages):
        yield user, sum(map(is_suspicious, pages))


if __name__ == "__main__":
    Audit.run()
