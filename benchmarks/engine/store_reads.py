"""A reducer's reads from each layout, by block size. `write` runs on worker2, and `read` on worker1."""

from __future__ import annotations

import json
import os
import sys
import time
from functools import partial

from benchmarks import inputs
from benchmarks.measuring import Run, in_turn, median, require_same, row, table
from mrjob_lelb._backends.hadoop.shim import Shim
from mrjob_lelb._engine.stores import Parcel, Ticket, open_store

STORES = {"files on HDFS": "hdfs:///store-reads", "objects in Redis": "redis://:open-sesame@worker2"}
SIZES = (20_000, 200_000, 2_000_000)
MAPS = 50
PLACES = inputs.DATA / "places.json"


def block(size: int) -> bytes:
    with inputs.wordnet().open("rb") as text:
        return text.read(size)


def write(shim: Shim) -> None:
    places: dict[str, list[str]] = {}
    for uri in STORES.values():
        for size in SIZES:
            for _ in range(MAPS):
                store = open_store(uri, str(size), shim.files)
                places.setdefault(f"{uri} {size}", []).extend(store.put([Parcel(0, "worker2", block(size))]))
                store.finish()
    PLACES.write_text(json.dumps(places))


def read(shim: Shim) -> None:
    places = json.loads(PLACES.read_text())

    def fetch(uri: str, size: int) -> Run:
        tickets = [Ticket(place, size) for place in places[f"{uri} {size}"]]
        step = 10_000_000 // size  # as a reducer fetches
        began = time.perf_counter()
        store = open_store(uri, str(size), shim.files)
        found = [data for at in range(0, MAPS, step) for data in store.get(0, tickets[at : at + step])]
        seconds = time.perf_counter() - began
        require_same(uri, found, [block(size)] * MAPS)
        return Run(seconds, 0)

    table(f"a block from each of {MAPS} maps", *STORES, "objects are faster by")
    for size in SIZES:
        runs = in_turn({name: partial(fetch, uri, size) for name, uri in STORES.items()}, rounds=7)
        files, objects = map(median, runs.values())
        row(
            f"{size // 1000} KB",
            f"{files * 1000:.0f} ms",
            f"{objects * 1000:.0f} ms",
            f"{files / objects:.1f}",
        )


if __name__ == "__main__":
    hadoop = Shim(["hadoop"], generic_args=[], environment={}, log=os.devnull)
    try:
        hadoop.connect()
        {"write": write, "read": read}[sys.argv[1]](hadoop)
    finally:
        hadoop.close()
