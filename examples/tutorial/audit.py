"""For each user, count the requests that look suspicious."""

import hashlib

from mrjob.job import MRJob


def is_suspicious(page):
    """Slow on purpose, as a model or a parser would be."""
    return hashlib.pbkdf2_hmac("sha256", page.encode(), b"audit", 600)[0] < 8


class Audit(MRJob):
    def mapper(self, _, line):
        user, page = line.split("\t")
        yield user, page

    def reducer(self, user, pages):
        yield user, sum(map(is_suspicious, pages))


if __name__ == "__main__":
    Audit.run()
