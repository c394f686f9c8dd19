"""The file that tells the shim where a job's work belongs. shim/lelb/Layout.java reads it."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from typing import Iterator, Mapping, Sequence

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.frames import comes_in_frames
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.formats.lines import first_byte
from mrjob_lelb._io.hadoop_files import framed
from mrjob_lelb._io.splits import Extent, Split

#: Each file's extents in order, by its path.
Stored = Mapping[str, Sequence[Extent]]

_OTHER_HOLDERS = 2  # as many as HDFS's usual three replicas leave


def layout_file(spec: Spec, topology: Topology, stored: Stored) -> bytes:
    node_of = {host: node for node, host in enumerate(spec.hosts)}

    def other_holders(split: Split) -> str:
        held = _bytes_held(spec, split, stored)
        del held[spec.hosts[split.node]]
        nodes = [node_of[host] for host, _ in held.most_common() if host in node_of]
        return " ".join(map(str, nodes[:_OTHER_HOLDERS]))

    lists = [
        framed(*(topology.full_names[host] for host in spec.hosts)),
        framed(*(topology.racks.get(host, "") for host in spec.hosts)),
        framed(*(node_of[spec.host_of(reducer)] for reducer in range(spec.reducers))),
        framed(*(split.node for split in spec.splits)),
        framed(*(split.size for split in spec.splits)),
        framed(*map(other_holders, spec.splits)),
        *(framed(*_span_fields(spec, split)) for split in spec.splits),
    ]
    return b"".join(lists)


def _bytes_held(spec: Spec, split: Split, stored: Stored) -> Counter[str]:
    """How much of a split each host stores."""
    held: Counter[str] = Counter()
    for span in split.spans:
        extents = stored.get(spec.sources[span.source].path, ())
        place = bisect_right(extents, span.start, key=lambda extent: extent.end)
        while place < len(extents) and extents[place].start < span.end:
            extent = extents[place]
            for host in extent.hosts:
                held[host] += min(extent.end, span.end) - max(extent.start, span.start)
            place += 1
    return held


def _span_fields(spec: Spec, split: Split) -> Iterator[str | int]:
    """For each span that the shim reads: the path, the first byte, the end, and how to go on past the end."""
    for span in split.spans:
        source = spec.sources[span.source]
        if not comes_in_frames(source):
            continue
        start = first_byte(source, span)
        if source.streamed:
            ending = "raw"
        elif start == span.start:
            ending = "line"
        else:
            ending = "next line"
        yield from (source.path, start, span.end, ending)
