"""Counting on a stretch of a lattice, at little more than a nanosecond a row.

The edges are periodic, so one small table serves them all. `ash` and `rash` of 1e7 rows are 1.8
times as fast with it as with a `Locator`, and 1.4 times if that finds its buckets on vectors.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, kernel, or_no_weights, read_only

type Table = NDArray[np.uint32]

_SLOTS = 1 << 14
_UNSURE = 1 << 30


@dataclass(frozen=True, eq=False)
class Window:
    """Left-closed pieces whose ``edges`` repeat every ``shifts``, one ``width`` further on.

    Each cell is cut into equal slots, and one table serves all cells. It gives the least piece
    that a row in each slot can be in, counted from the cell before, and marks the few slots where
    the edges must decide.
    """

    edges: Array
    shifts: int
    width: float
    table: Table

    @classmethod
    def of(cls, edges: Array, offsets: Array, width: float, origin: float) -> "Window":
        """The window with these edges: whole cells, with two spare ones at each end."""
        # All the rounding in an edge and in a row's slot, in cells.
        doubt = 2.0**-50 * (max(abs(edges[0]), abs(edges[-1]), abs(origin)) / width + 1)
        around = (offsets - offsets[0] + np.arange(-1, 2)[:, None]).ravel()
        least = _last_reached(np.ceil((around + doubt) * _SLOTS))
        greatest = _last_reached(np.floor((around - doubt) * _SLOTS))
        least[greatest > least] += _UNSURE
        return cls(edges, offsets.size, width, least)

    def count(self, values: Array, weights: Array | None) -> Array:
        """The number or weight of the rows in each piece."""
        weights = or_no_weights(weights)
        rate = _SLOTS / self.width
        return _count(read_only(values), weights, self.edges, self.shifts, rate, self.table)


def _last_reached(slots: Array) -> Table:
    """For each slot, the last edge whose own slot is no later."""
    runs = np.diff(np.clip(slots, 0, _SLOTS), append=_SLOTS).astype(np.intp)
    return np.repeat(np.arange(slots.size, dtype=np.uint32), runs)


@kernel
def _count(
    values: Array, weights: Array, edges: Array, shifts: int, rate: float, table: Table
) -> Array:
    counts, start = np.zeros(edges.size - 1), edges[shifts]
    # Unsigned indices spare Numba its check for negative ones.
    one, slots, last = np.uint64(1), np.uint64(_SLOTS), np.uint64(edges.size - 2)

    def piece(x: float) -> np.uint64:
        slot = np.uint64(np.int64((x - start) * rate))
        found = slot // slots * np.uint64(shifts) + np.uint64(table[slot % slots])
        if found > last:
            found = min(found - np.uint64(_UNSURE), last - one)
            found += np.uint64(edges[found + one] <= x)
            while edges[found + one] <= x and found < last:
                found += one
        return found

    # Four rows far apart take turns, so that sorted ones need not wait on the same piece.
    quarter = 0 if weights.size else values.size // 4
    for i in range(quarter):
        for turn in range(4):
            counts[piece(values[np.uint64(i + turn * quarter)])] += 1
    for i in range(4 * quarter, values.size):
        counts[piece(values[i])] += weights[i] if weights.size else 1.0
    return counts
