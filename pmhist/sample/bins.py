"""Fine bins that record their least and greatest rows, filled at about two nanoseconds a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, inline, kernel, or_no_weights, read_only
from pmhist.numerics.locator import Guide, Locator, locate, stretch
from pmhist.sample.rows import Sample

# The centre, the reciprocal of the spread, and the bits of a float that a bucket leaves out.
type Axis = tuple[float, float, int]
type Numbers = NDArray[np.uint32]

_FINE_OCTAVES = 5
_FAR_BITS = 5


@dataclass(frozen=True, eq=False)
class Binning:
    """Buckets on a stretched axis, from ``first`` to ``last``, divided further at ``cuts``.

    They are even near the centre and widen in the tails. Taking a row's bucket as its bin, with no
    search among edges, makes the counting pass of `fit` 1.6 times as fast.
    """

    axis: Axis
    first: int
    last: int
    cuts: Locator

    @classmethod
    def over(cls, low: float, high: float, centre: float, spread: float, bits: int) -> "Binning":
        """Cover a range with ``2**bits`` buckets to each octave of the axis."""
        axis = float(centre), 1 / float(spread), 52 - bits
        return cls(axis, *_bucket_range(float(low), float(high), axis), Locator(np.empty(0)))

    def cut(self, edges: Array) -> "Binning":
        """The same bins, also divided at these right-closed edges."""
        return replace(self, cuts=Locator(np.union1d(self.cuts.edges, edges)))

    def count(self, sample: Sample) -> Array:
        """Of each occupied bin: its least and greatest value, its rows, and their weight."""
        table = sample.fold(self._table, _merge)
        columns = np.ascontiguousarray(table[table[:, 2] > 0].T)
        if sample.stats.has_counts:
            return columns[[0, 1, 3, 3]]
        return columns if sample.is_weighted else columns[[0, 1, 2, 2]]

    def _table(self, values: Array, weights: Array | None) -> Array:
        values, cuts = read_only(values), self.cuts.edges.size
        numbers = _number(values, self.axis, self.first, self.last)
        if cuts:
            _add_cuts_below(values, self.cuts.guide, numbers)
        size = self.last - self.first + 1 + cuts
        return _fill(values, or_no_weights(weights), numbers, size).reshape(-1, 4)


@inline
def _bucket(x: float, axis: Axis) -> Any:
    centre, sharpness, shift = axis
    stretched = stretch(x, centre, sharpness)
    # Far octaves get few buckets, so that a wild value costs little.
    far = (stretched >> (52 - _FAR_BITS)) + _FINE_OCTAVES * ((1 << (52 - shift)) - (1 << _FAR_BITS))
    return min(stretched >> shift, far) ^ -np.int64(x < centre)


@kernel
def _bucket_range(low: float, high: float, axis: Axis) -> tuple[Any, Any]:
    return _bucket(low, axis), _bucket(high, axis)


@kernel
def _number(values: Array, axis: Axis, first: int, last: int) -> Numbers:
    numbers = np.empty(values.size, np.uint32)
    for i in range(values.size):
        numbers[i] = max(min(_bucket(values[i], axis), last), first) - first
    return numbers


@kernel
def _add_cuts_below(values: Array, cuts: Guide, numbers: Numbers) -> None:
    for i in range(values.size):
        numbers[i] += locate(cuts, values[i])


@kernel
def _fill(values: Array, weights: Array, numbers: Numbers, size: int) -> Array:
    table = np.zeros(4 * size)
    table[0::4], table[1::4] = np.inf, -np.inf
    # Four rows far apart take turns, so that sorted ones need not wait on the same bin.
    quarter = values.size // 4
    for i in range(quarter):
        for turn in range(4):
            _enter(table, values, numbers, np.uint64(i + turn * quarter))
    for i in range(4 * quarter, values.size):
        _enter(table, values, numbers, np.uint64(i))
    for i in range(weights.size):
        table[np.uint64(4 * np.int64(numbers[i]) + 3)] += weights[i]
    return table


@inline
def _enter(table: Array, values: Array, numbers: Numbers, row: np.uint64) -> None:
    value, at = values[row], 4 * np.int64(numbers[row])
    low, high, rows = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2)
    table[low], table[high] = min(table[low], value), max(table[high], value)
    table[rows] += 1


def _merge(one: Array, other: Array) -> Array:
    ends = np.minimum(one[:, 0], other[:, 0]), np.maximum(one[:, 1], other[:, 1])
    return np.column_stack([*ends, one[:, 2] + other[:, 2], one[:, 3] + other[:, 3]])
