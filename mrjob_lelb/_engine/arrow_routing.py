"""`Plan.unit_of` for a whole Arrow array of keys."""

from __future__ import annotations

from typing import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.routing import HASHES, MULTIPLIER, stripe_hash
from mrjob_lelb._io.arrow import arrays
from mrjob_lelb._io.arrow.arrays import HEAD_BYTES, Array, bytes_of, heads_of, offsets_of, ranges_of, unsigned

_SLICE_BYTES = 1 << 17  # hashed at once: the running sums of a slice stay in the cache
_LONG_KEY = 64  # bytes; from here on, a call for each key costs less than Arrow's work for each byte
_INVERSE_OF_31 = pow(31, -1, 1 << 32)


class ArrowRouter:
    """Routes arrays of binary keys by one plan. Make one for a task, since it keeps tables."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        if plan.in_key_order:
            self._ranges = _Ranges(plan.cuts)
            return
        self._ranges = _Ranges([] if plan.hashed else [each.start for each in plan.ranges[1:]])
        # On one line, range after range, each range takes `HASHES` places and each unit a stretch of them.
        places = [
            number * HASHES + lowest_hash
            for number, each in enumerate(plan.ranges)
            for lowest_hash in (0, *each.stripes)
        ]
        self._places = pa.array(places[1:], pa.uint64())
        self._placed_keys = pa.array(list(plan.placed), pa.binary())
        self._placed_units = pa.array(list(plan.placed.values()), pa.int32())
        self._powers = pa.array([1], pa.uint64())

    def units_of(self, keys: Array) -> Array:
        if not len(keys):
            return pa.array([], pa.int32())
        if self._plan.in_key_order:
            return self._ranges.of(keys)
        if self._plan.hashed:
            return _remainder(_hadoop_hashes(keys), len(self._plan.units))
        places = self._stripe_hashes(keys)
        if len(self._plan.ranges) > 1:
            ranges = self._ranges.of(keys).cast(pa.uint64())
            places = pc.add(pc.multiply(ranges, unsigned(HASHES)), places)
        units = ranges_of(places, self._places).cast(pa.int32())
        if len(self._placed_keys):
            units = pc.coalesce(self._placed_units.take(pc.index_in(keys, self._placed_keys)), units)
        return units

    def _stripe_hashes(self, keys: Array) -> Array:
        if arrays.native_columns:
            found = pa.py_buffer(arrays.native_columns.remainders(*arrays.buffers_of(keys), HASHES))
            remainders = pa.Array.from_buffers(pa.uint64(), len(keys), [None, found])
            return _modulo(pc.multiply(remainders, unsigned(MULTIPLIER)))
        size = len(bytes_of(keys))
        if size > _LONG_KEY * len(keys):
            return pa.array(map(stripe_hash, keys.to_pylist()), pa.uint64())
        if size > _SLICE_BYTES:
            half = len(keys) // 2
            return pa.concat_arrays([self._stripe_hashes(keys[:half]), self._stripe_hashes(keys[half:])])
        return self._slice_hashes(keys, size)

    def _slice_hashes(self, keys: Array, size: int) -> Array:
        """Read all the bytes as one number in base 256, modulo `HASHES`, and keep its running sum.

        A key's own number is then the difference of two sums, shifted by the bytes that follow the key.
        Multiplying by 256 for each byte up to its end makes that shift the same for all keys.
        """
        powers = self._falling_powers(size + 1)
        octets = pa.Array.from_buffers(pa.uint8(), size, [None, pa.py_buffer(bytes_of(keys))])
        sums = pc.cumulative_sum(_after(0, pc.multiply(octets.cast(pa.uint64()), powers[1:])))
        offsets = pa.Array.from_buffers(pa.int32(), len(keys) + 1, [None, pa.py_buffer(offsets_of(keys))])
        edges = pc.subtract(offsets, offsets[0])
        at_edges = sums.take(edges)
        shifted = _modulo(pc.subtract(at_edges[1:], at_edges[:-1]))
        up_to_end = powers.take(pc.subtract(pa.scalar(size, pa.int32()), edges[1:]))
        alike = _modulo(pc.multiply(shifted, up_to_end))
        return _modulo(pc.multiply(alike, unsigned(MULTIPLIER * pow(256, -size, HASHES) % HASHES)))

    def _falling_powers(self, count: int) -> Array:
        """256 to the powers of `count` - 1 down to 0, modulo `HASHES`."""
        while len(self._powers) < count:
            higher = _modulo(pc.multiply(self._powers, unsigned(pow(256, len(self._powers), HASHES))))
            self._powers = pa.concat_arrays([higher, self._powers])
        return self._powers[len(self._powers) - count :]


class _Ranges:
    """Finds the ranges of keys: by their heads, which is twice as fast, if those decide every cut."""

    def __init__(self, cuts: Sequence[bytes]) -> None:
        self._by_heads = bool(cuts) and all(
            len(cut) <= HEAD_BYTES and not cut.endswith(b"\0") for cut in cuts
        )
        self._cuts = pa.array(cuts, pa.binary())
        if self._by_heads:
            self._cuts = heads_of(self._cuts)

    def of(self, keys: Array) -> Array:
        return ranges_of(heads_of(keys) if self._by_heads else keys, self._cuts)


def _hadoop_hashes(keys: Array) -> Array:
    """Hadoop's HashPartitioner for all keys at once.

    A key's hash is a polynomial in 31 modulo 2**32. There 31 has an inverse, so one running sum over
    all bytes gives every key's hash as a difference.
    """
    data = bytes(bytes_of(keys))
    signed = pa.Array.from_buffers(pa.int8(), len(data), [None, pa.py_buffer(data)])
    values = signed.cast(pa.int32()).view(pa.uint32())
    powers = pc.cumulative_prod(_after(1, pa.repeat(pa.scalar(31, pa.uint32()), len(data))))
    inverses = pc.cumulative_prod(pa.repeat(pa.scalar(_INVERSE_OF_31, pa.uint32()), len(data)))
    sums = pc.cumulative_sum(_after(0, pc.multiply(values, inverses)))
    lengths = pc.binary_length(keys)
    ends = pc.cumulative_sum(lengths)
    spans = pc.subtract(sums.take(ends), sums.take(pc.subtract(ends, lengths)))
    hashes = pc.add(pc.multiply(spans, powers.take(ends)), powers.take(lengths))
    return pc.bit_wise_and(hashes.cast(pa.int64()), 0x7FFFFFFF)


def _after(first: int, values: Array) -> Array:
    return pa.concat_arrays([pa.array([first], values.type), values])


def _modulo(numbers: Array) -> Array:
    return _remainder(numbers, unsigned(HASHES))


def _remainder(numbers: Array, divisor: Array) -> Array:
    return pc.subtract(numbers, pc.multiply(pc.divide(numbers, divisor), divisor))
