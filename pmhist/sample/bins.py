"""Fine bins that record their least and greatest rows, filled at about two nanoseconds a row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, inline, kernel, or_no_weights, read_only
from pmhist.numerics.locator import stretch

# The centre, the reciprocal of the spread, and the bits of a float that a bucket leaves out.
type Axis = tuple[float, float, int]
type Numbers = NDArray[np.uint32]

_FINE_OCTAVES = 5
_FAR_BITS = 5
_BATCH = 1024


@dataclass(frozen=True, eq=False)
class Bins:
    """For each bin, a row of ``table``: its least and greatest value, its rows and their weight."""

    table: Array

    def __add__(self, other: "Bins") -> "Bins":
        return Bins(_merge(self.table, other.table))

    @property
    def is_occupied(self) -> NDArray[np.bool_]:
        return self.table[:, 2] > 0

    def occupied(self) -> Array:
        """The four columns of the bins that hold rows. Without weights each row weighs one."""
        columns = np.ascontiguousarray(self.table[self.is_occupied].T)
        return columns if columns[3].any() else columns[[0, 1, 2, 2]]


@dataclass(frozen=True, eq=False)
class Binning:
    """Buckets on a stretched axis, from ``first`` to ``last``, divided further at ``cuts``.

    The bits of the float ``1 + |x - centre| / spread`` grow like its logarithm, so their leading
    part numbers buckets that are even near the centre and widen in the tails. No search is needed
    unless there are cuts.
    """

    axis: Axis
    first: int
    last: int
    cuts: Array

    @classmethod
    def over(cls, low: float, high: float, centre: float, spread: float, bits: int) -> "Binning":
        """Cover a range with ``2**bits`` buckets to each octave of the axis."""
        axis = float(centre), 1 / float(spread), 52 - bits
        return cls(axis, *_bucket_range(float(low), float(high), axis), np.empty(0))

    @property
    def size(self) -> int:
        return self.last - self.first + 1 + self.cuts.size

    def cut(self, edges: Array) -> "Binning":
        """The same bins, also divided at these right-closed edges."""
        return replace(self, cuts=np.union1d(self.cuts, edges))

    def locate(self, values: Array) -> Numbers:
        """The bin of each value."""
        numbers = self._buckets(values)
        if self.cuts.size:
            _add_cuts_below(read_only(values), *self._search, numbers)
        return numbers

    def count(self, values: Array, weights: Array | None = None) -> Bins:
        """Bin one block of rows."""
        weights = or_no_weights(weights)
        table = _fill(read_only(values), weights, self.locate(values), self.size)
        return Bins(table.reshape(-1, 4))

    def _buckets(self, values: Array) -> Numbers:
        numbers = np.empty(values.size, np.uint32)
        _number(read_only(values), self.axis, self.first, self.last, numbers)
        return numbers

    @cached_property
    def _search(self) -> tuple[Array, Numbers, int]:
        """The cuts padded with infinity, the first one in each bucket, and the halvings needed."""
        each = np.bincount(self._buckets(self.cuts), minlength=self.last - self.first + 1)
        depth = int(each.max()).bit_length()
        padded = np.append(self.cuts, np.full(1 << depth, np.inf))
        return padded, (np.cumsum(each) - each).astype(np.uint32), depth


@inline
def _bucket(x: float, axis: Axis) -> Any:
    centre, sharpness, shift = axis
    stretched = stretch(x, centre, sharpness)
    # Far octaves get few buckets, so that a wild value costs little.
    far = (stretched >> (52 - _FAR_BITS)) + _FINE_OCTAVES * ((1 << (52 - shift)) - (1 << _FAR_BITS))
    return min(stretched >> shift, far) ^ -np.int64(x < centre)


@kernel
def _bucket_range(low: float, high: float, axis: Axis) -> tuple[int, int]:
    return _bucket(low, axis), _bucket(high, axis)


@kernel
def _number(values: Array, axis: Axis, first: int, last: int, numbers: Numbers) -> None:
    for i in range(values.size):
        numbers[i] = max(min(_bucket(values[i], axis), last), first) - first


@kernel
def _add_cuts_below(values: Array, cuts: Array, firsts: Numbers, depth: int, bins: Numbers) -> None:
    # Each halving runs over a batch of rows with no branch to mispredict.
    passed = np.empty(_BATCH, np.uint32)
    for start in range(0, values.size, _BATCH):
        x, numbers = values[start : start + _BATCH], bins[start : start + _BATCH]
        for i in range(x.size):
            passed[i] = firsts[numbers[i]]
        for level in range(depth - 1, -1, -1):
            further = cuts[(1 << level) - 1 :]
            for i in range(x.size):
                passed[i] += np.uint32(further[passed[i]] < x[i]) << level
        for i in range(x.size):
            numbers[i] += passed[i]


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


@kernel
def _merge(one: Array, other: Array) -> Array:
    table = np.empty_like(one)
    for k in range(len(table)):
        table[k, 0], table[k, 1] = min(one[k, 0], other[k, 0]), max(one[k, 1], other[k, 1])
        table[k, 2], table[k, 3] = one[k, 2] + other[k, 2], one[k, 3] + other[k, 3]
    return table
