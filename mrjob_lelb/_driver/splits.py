"""Splits: which map reads which bytes, and on which node."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._io.splits import Extent, Source, Span, Split

# A node keeps what it stores up to this much over its fair share. Past it, waiting costs more than moving.
_OVER_FAIR_SHARE = 1.15


def consecutive_splits(sources: Sequence[Source], nodes: int, maps: int) -> list[Split]:
    """Simulated nodes: the input as equal consecutive shares."""
    spans = [Span(number, source.skip, source.size) for number, source in enumerate(sources)]
    if maps < nodes:
        return [Split(n * nodes // maps, own) for n, own in enumerate(_cut(sources, spans, maps))]
    return _splits(sources, _cut(sources, spans, nodes), maps)


def located_splits(
    sources: Sequence[Source], extents: Sequence[Extent], hosts: Sequence[str], maps: int
) -> list[Split]:
    """Real nodes: each reads what it stores, as far as that keeps them about equally busy."""
    stored = dict.fromkeys(hosts, 0)
    for extent in extents:
        for host in stored.keys() & extent.hosts:
            stored[host] += extent.end - extent.start
    chosen = set(sorted(hosts, key=lambda host: -stored[host])[:maps])
    nodes = [node for node, host in enumerate(hosts) if host in chosen]
    node_of = {hosts[node]: node for node in nodes}
    fair = -(-sum(extent.end - extent.start for extent in extents) // len(nodes))
    shares: dict[int, list[Span]] = {node: [] for node in nodes}
    loads = dict.fromkeys(nodes, 0)

    def give(node: int, span: Span, most: float) -> Span | None:
        """Return what the node had no room for."""
        whole = sources[span.source].whole or loads[node] + span.end - span.start <= most
        end = span.end if whole else span.start + max(fair - loads[node], 0)
        if whole or end > span.start:
            shares[node].append(span._replace(end=end))
            loads[node] += end - span.start
        return None if whole else span._replace(start=end)

    homeless = []
    for extent in extents:
        span: Span | None = Span(*extent[:3])
        holders = [node_of[host] for host in extent.hosts if host in node_of]
        if span and holders:
            span = give(min(holders, key=loads.__getitem__), span, fair * _OVER_FAIR_SHARE)
        homeless.append(span)
    for span in homeless:
        while span:
            span = give(min(nodes, key=loads.__getitem__), span, fair)
    splits = _splits(sources, [sorted(shares[node]) for node in nodes], maps)
    return [split._replace(node=nodes[split.node]) for split in splits]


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
