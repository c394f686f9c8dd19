"""An expensive reducer: it sums the edit distances of a customer's searches from a product's name."""

from mrjob.job import MRJob

from mrjob_lelb import splittable

PRODUCT = "stainless steel water bottle"


def distance(one, other):
    above = list(range(len(other) + 1))
    for number, letter in enumerate(one, 1):
        row = [number]
        for place, rival in enumerate(other):
            row.append(min(above[place] + (letter != rival), above[place + 1] + 1, row[-1] + 1))
        above = row
    return above[-1]


def add_up(customer, outputs):
    yield customer, sum(total for output in outputs for _, total in output)


class Distances(MRJob):
    def mapper(self, _, line):
        customer, search = line.split("\t")
        yield customer, search

    @splittable(merge=add_up)
    def reducer(self, customer, searches):
        yield customer, sum(distance(search, PRODUCT) for search in searches)


if __name__ == "__main__":
    Distances.run()
