"""Splits: which map reads which bytes, and on which node."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

from mrjob_lelb._driver.inputs.locality import share_out
from mrjob_lelb._io.splits import Extent, Source, Span, Split


def consecutive_splits(sources: Sequence[Source], nodes: int, maps: int) -> list[Split]:
    """Simulated nodes: the input as equal consecutive shares."""
    spans = [Span(number, source.skip, source.size) for number, source in enumerate(sources)]
    if maps < nodes:
        return [Split(n * nodes // maps, own) for n, own in enumerate(_cut(sources, spans, maps))]
    return _splits(sources, _cut(sources, spans, nodes), maps)


def located_splits(
    sources: Sequence[Source],
    extents: Sequence[Extent],
    hosts: Sequence[str],
    maps: int,
    racks: Mapping[str, str] = {},
) -> list[Split]:
    """Real nodes: each one's share, cut into its maps. Fewer maps than nodes go where most is stored."""
    stored: Counter[str] = Counter()
    for extent in extents:
        for host in extent.hosts:
            stored[host] += extent.end - extent.start
    nodes = sorted(sorted(range(len(hosts)), key=lambda node: -stored[hosts[node]])[:maps])
    shares = share_out(sources, extents, [hosts[node] for node in nodes], racks)
    spans = [sorted(Span(*extent[:3]) for extent in shares[hosts[node]]) for node in nodes]
    return [split._replace(node=nodes[split.node]) for split in _splits(sources, spans, maps)]


def _splits(sources: Sequence[Source], shares: Sequence[Sequence[Span]], maps: int) -> list[Split]:
    each, spare = divmod(maps, len(shares))
    return [
        Split(node, spans)
        for node, share in enumerate(shares)
        for spans in _cut(sources, share, each + (node < spare))
    ]


def _cut(sources: Sequence[Source], spans: Sequence[Span], count: int) -> list[list[Span]]:
    """`count` consecutive lists of about equal size. A source that must stay whole does."""
    total = sum(span.end - span.start for span in spans)
    lists: list[list[Span]] = [[]]
    passed = 0
    for source, start, end in spans:
        while True:
            room = -(-total * len(lists) // count) - passed
            if room <= 0 and len(lists) < count:
                lists.append([])
                continue
            stop = end if sources[source].whole else min(end, start + room)
            own = lists[-1]
            if own and own[-1].source == source and own[-1].end == start:
                own[-1] = own[-1]._replace(end=stop)
            else:
                own.append(Span(source, start, stop))
            passed, start = passed + stop - start, stop
            if start == end:
                break
    return lists + [[] for _ in range(count - len(lists))]
