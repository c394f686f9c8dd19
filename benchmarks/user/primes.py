"""A job that really computes. Each line is a number, and the larger it is, the more both phases cost."""

import math

from mrjob.job import MRJob


def primes_below(limit):
    return sum(all(n % divisor for divisor in range(2, math.isqrt(n) + 1)) for n in range(2, limit))


class Primes(MRJob):
    def mapper(self, _, line):
        yield primes_below(int(line)) % 97, int(line)

    def reducer(self, remainder, limits):
        yield remainder, primes_below(max(limits))


if __name__ == "__main__":
    Primes.run()
