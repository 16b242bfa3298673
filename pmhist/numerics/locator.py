"""Sorted edges with a constant-time lookup: the search behind both counting and evaluation.

It is a guide table. With ``np.searchsorted``, a RASH's ``logpdf`` would be ten times as slow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, Indices, inline, kernel, or_no_weights, read_only

# Edges padded with +inf, the first edge in each bucket, and the bucket axis.
type Guide = tuple[Array, NDArray[np.uint32], float, float, int]

_BITS_OF_ONE = 0x3FF0000000000000
_MOST_OCTAVES = 24


@dataclass(frozen=True, eq=False)
class Locator:
    """Right-closed pieces: piece ``i`` is ``(edges[i - 1], edges[i]]``, unbounded at both ends.

    ``focus`` is the centre and spread of the points that will be looked up. It affects only
    speed, and by default follows the edges.
    """

    edges: Array
    focus: tuple[float, float] | None = None

    @cached_property
    def guide(self) -> Guide:
        """What `locate` needs, in a form that kernels accept."""
        edges = self.edges if self.edges.size else np.zeros(1)
        low, middle, high = edges[np.array([1, 2, 3]) * edges.size // 4]
        centre, spread = self.focus or (middle, high / 2 - low / 2)
        spread = max(float(spread), 1e-300)
        reach = max(float(edges[-1]) - float(centre), float(centre) - float(edges[0]), spread)
        octaves = int(np.ceil(min(np.log2(1 + reach / spread), _MOST_OCTAVES)))
        # With several buckets an edge, nearly every lookup is one comparison.
        bits = int(np.clip(np.log2(16 * edges.size / octaves), 4, 18))
        axis = float(centre), 1 / spread, 52 - bits
        padded = np.append(self.edges, np.inf)
        return padded, _first_edges(padded, *axis, octaves << bits), *axis

    def locate(self, x: Array) -> Indices:
        """The piece that holds each point, as ``np.searchsorted(edges, x)`` gives it."""
        pieces = np.empty(x.size, np.intp)
        _locate_all(self.guide, read_only(x), pieces)
        return pieces

    def count(self, x: Array, weights: Array | None = None) -> Array:
        """The number or weight of the points in each of the ``edges.size + 1`` pieces."""
        counts = np.zeros(self.edges.size + 1)
        _count(self.guide, read_only(x), or_no_weights(weights), counts)
        return counts


@inline
def stretch(x: float, centre: float, sharpness: float) -> Any:
    """A distance from the centre that is linear nearby and logarithmic far away."""
    # The bits of a float grow like its logarithm, which stretches the axis at no cost.
    return np.float64(abs(x - centre) * sharpness + 1.0).view(np.int64) - _BITS_OF_ONE


@inline
def bucket_of(x: float, centre: float, sharpness: float, shift: int, half: int) -> np.uint64:
    """One of ``2 * half`` buckets, in order, that widen away from the centre."""
    step = min(stretch(x, centre, sharpness) >> shift, half - 1)
    return np.uint64(half + (step ^ -np.int64(x < centre)))


@inline
def locate(guide: Guide, x: float) -> np.uint64:
    """The number of edges under ``x``, for use inside kernels."""
    edges, first, centre, sharpness, shift = guide
    one = np.uint64(1)  # Unsigned indices spare Numba its check for negative ones.
    bucket = bucket_of(x, centre, sharpness, shift, first.size >> 1)
    low, high = np.uint64(first[bucket]), np.uint64(first[bucket + one])
    while high - low > one:
        middle = (low + high) >> one
        if edges[middle] < x:
            low = middle + one
        else:
            high = middle
    return low + np.uint64(edges[low] < x)


@kernel
def _first_edges(
    edges: Array, centre: float, sharpness: float, shift: int, half: int
) -> NDArray[np.uint32]:
    first = np.zeros(2 * half + 1, np.uint32)
    for i in range(edges.size - 1):
        first[bucket_of(edges[i], centre, sharpness, shift, half) + np.uint64(1)] += 1
    for i in range(2 * half):
        first[i + 1] += first[i]
    return first


@kernel
def _locate_all(guide: Guide, x: Array, pieces: Indices) -> None:
    for i in range(x.size):
        pieces[i] = locate(guide, x[i])


@kernel
def _count(guide: Guide, x: Array, weights: Array, counts: Array) -> None:
    for i in range(x.size):
        counts[locate(guide, x[i])] += weights[i] if weights.size else 1.0
