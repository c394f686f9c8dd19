"""Dealing input to hosts. Each reads what it stores, as far as that keeps all about equally busy."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import Iterable, Mapping, Sequence

from mrjob_lelb._io.splits import Extent, Source

# A host keeps what it stores up to this much over its fair share. Past it, waiting costs more than moving.
_OVER_FAIR_SHARE = 1.15


def share_out(
    sources: Sequence[Source], extents: Sequence[Extent], hosts: Sequence[str], racks: Mapping[str, str]
) -> dict[str, list[Extent]]:
    """Each extent goes to a host that stores it, or else to one in such a host's rack, or else to any."""
    shares = _Shares(sources, hosts, sum(map(_size, extents)))
    # Those with the fewest replicas choose first, and the others fill in around them.
    by_freedom = sorted(extents, key=lambda extent: len(shares.holders_of(extent)))
    left = [rest for extent in by_freedom if (rest := shares.give_to_a_holder(extent))]

    hosts_in: dict[str, list[str]] = defaultdict(list)
    for host in hosts:
        if host in racks:
            hosts_in[racks[host]].append(host)
    for replica in range(max((len(extent.hosts) for extent in left), default=0)):
        by_rack: dict[str, list[Extent]] = defaultdict(list)
        for extent in left:
            by_rack[racks.get(extent.hosts[replica], "") if replica < len(extent.hosts) else ""].append(
                extent
            )
        left = [rest for rack, own in by_rack.items() for rest in shares.fill(hosts_in[rack], own)]

    left = shares.fill(hosts, sorted(left, key=lambda extent: extent[:2]))
    for whole_file in sorted(left, key=_size, reverse=True):
        shares.give(min(hosts, key=shares.loads.__getitem__), whole_file)
    return shares.given


class _Shares:
    """What each host has been given so far."""

    def __init__(self, sources: Sequence[Source], hosts: Sequence[str], total: int) -> None:
        self.given: dict[str, list[Extent]] = {host: [] for host in hosts}
        self.loads = dict.fromkeys(hosts, 0)
        self._sources = sources
        self._fair = -(-total // len(hosts))
        self._most = self._fair * _OVER_FAIR_SHARE
        self._stuck: set[str] = set()  # hosts that could pass nothing on; the others only get fuller

    def holders_of(self, extent: Extent) -> list[str]:
        """The least loaded first."""
        return sorted((host for host in extent.hosts if host in self.loads), key=self.loads.__getitem__)

    def give(self, host: str, extent: Extent) -> None:
        self.given[host].append(extent)
        self.loads[host] += _size(extent)

    def give_to_a_holder(self, extent: Extent) -> Extent | None:
        """Return what no holder had room for."""
        holders = self.holders_of(extent)
        for host in holders:
            if self._has_room(host, extent):
                self.give(host, extent)
                return None
        for host in holders:
            if self._pass_one_on(host) and self._has_room(host, extent):
                self.give(host, extent)
                return None
        rest: Extent | None = extent
        for host in holders:
            rest = rest and self._top_up(host, rest)
        return rest

    def fill(self, hosts: Sequence[str], extents: Iterable[Extent]) -> list[Extent]:
        """Top up the least loaded of `hosts` in turn. Return what is left when none has room."""
        queue = [(self.loads[host], place, host) for place, host in enumerate(hosts)]
        heapq.heapify(queue)
        left = []
        for extent in extents:
            rest: Extent | None = extent
            while rest and queue:
                load, place, host = queue[0]
                rest = self._top_up(host, rest)
                if self.loads[host] == load:
                    break
                heapq.heapreplace(queue, (self.loads[host], place, host))
            if rest:
                left.append(rest)
        return left

    def _has_room(self, host: str, extent: Extent) -> bool:
        is_idle_and_cannot_cut = self._sources[extent.source].whole and not self.loads[host]
        return is_idle_and_cannot_cut or self.loads[host] + _size(extent) <= self._most

    def _pass_one_on(self, host: str) -> bool:
        """Make room, by moving one of the host's extents to another host that stores it."""
        for extent in () if host in self._stuck else self.given[host]:
            for other in self.holders_of(extent):
                if other != host and self._has_room(other, extent):
                    self.given[host].remove(extent)
                    self.loads[host] -= _size(extent)
                    self.give(other, extent)
                    return True
        self._stuck.add(host)
        return False

    def _top_up(self, host: str, extent: Extent) -> Extent | None:
        """Give as much as brings the host to its fair share, and return the rest."""
        room = max(self._fair - self.loads[host], 0)
        whole = self._sources[extent.source].whole
        if _size(extent) <= room or (whole and self._has_room(host, extent)):
            self.give(host, extent)
            return None
        if whole or not room:
            return extent
        self.give(host, extent._replace(end=extent.start + room))
        return extent._replace(start=extent.start + room)


def _size(extent: Extent) -> int:
    return extent.end - extent.start
