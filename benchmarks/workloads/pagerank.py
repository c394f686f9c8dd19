"""Three rounds of PageRank on graph.tsv."""

from mrjob.job import MRJob
from mrjob.protocol import JSONProtocol
from mrjob.step import MRStep

PAGES = 100_000


class PageRank(MRJob):
    INPUT_PROTOCOL = JSONProtocol

    def steps(self):
        return [MRStep(mapper=self.spread, combiner=self.add, reducer=self.damp)] * 3

    def spread(self, page, state):
        rank, links = state
        yield page, [0.0, links]
        for link in links:
            yield link, [rank / len(links), None]

    def add(self, page, shares):
        total, links = 0.0, None
        for rank, own in shares:
            total, links = total + rank, own or links
        yield page, [total, links]

    def damp(self, page, shares):
        for _, (total, links) in self.add(page, shares):
            yield page, [0.15 / PAGES + 0.85 * total, links]


if __name__ == "__main__":
    PageRank.run()
