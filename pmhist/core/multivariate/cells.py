"""Counts on an integer lattice, in memory that follows the occupied cells."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.core.arrays import Array, Indices

# The most cells among which smoothing may share one row: three on each of six axes, or two on ten.
MAX_TAPS = 1024
# A lattice whose bounding box has at most this many cells, plus a few for each occupied one, is
# indexed directly.
DENSE_CELLS = 2**16
MAX_STORED = 30_000_000

# The cells that a point touches along one axis, as (index, share) pairs.
type Taps = Sequence[tuple[Any, Any]]


def touched(axes: Sequence[Taps]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The coordinates and share of every cell in the product of the axes' taps."""
    for taps in itertools.product(*axes):
        indices, shares = zip(*taps, strict=True)
        yield indices, math.prod(shares)


def hash_multipliers(axes: int) -> Indices:
    """Odd numbers that fold coordinates into one 64-bit key, wrapping around.

    Among a million occupied cells, the chance that two share a key is below 1e-7.
    """
    return np.random.default_rng(0).integers(2**63, size=axes) | 1


@dataclass(frozen=True, eq=False)
class CellCounts:
    """The coordinates ``(axes, cells)`` of the occupied cells, and their counts."""

    coordinates: Indices
    counts: Array

    @classmethod
    def of(cls, coordinates: Indices, weights: Array) -> "CellCounts":
        """Add up the weights of equal columns."""
        if weights.size == 0:
            return cls(coordinates, weights)
        low = coordinates.min(axis=1)
        shape = (coordinates.max(axis=1) - low + 1).tolist()
        if math.prod(shape) <= DENSE_CELLS + 4 * weights.size:
            keys = np.ravel_multi_index(tuple(coordinates - low[:, None]), shape)
            counts = np.bincount(keys, weights)
            occupied = np.flatnonzero(counts)
            return cls(np.array(np.unravel_index(occupied, shape)) + low[:, None], counts[occupied])
        keys = hash_multipliers(len(shape)) @ coordinates
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return cls(coordinates[:, first], np.bincount(inverse, weights))

    @classmethod
    def shared(cls, axes: Sequence[Taps], weights: Array) -> "CellCounts":
        """Count points that are each shared among the cells they touch."""

        def count(indices: tuple[Any, ...], share: Any) -> CellCounts:
            coordinates = np.stack([np.broadcast_to(index, weights.shape) for index in indices])
            return cls.of(coordinates.reshape(len(indices), -1), (share * weights).ravel())

        return cls.total(itertools.starmap(count, touched(axes)))

    @classmethod
    def total(cls, parts: Iterable["CellCounts"]) -> "CellCounts":
        """Add counts together."""
        held: list[CellCounts] = []
        waiting = 0
        for part in parts:
            held.append(part)
            waiting += part.counts.size
            # Merging only once as much again is waiting keeps the time and the memory linear.
            if waiting > 2 * held[0].counts.size + DENSE_CELLS:
                held = [cls._merge(held)]
                waiting = held[0].counts.size
        return cls._merge(held)

    @classmethod
    def _merge(cls, parts: list["CellCounts"]) -> "CellCounts":
        if max(part.coordinates.size for part in parts) > MAX_STORED:
            raise ValueError(
                f"The occupied cells are past the limit of {MAX_STORED:,} coordinates in all. Use "
                "larger cells, fewer shifts or smooth=False."
            )
        coordinates = np.concatenate([part.coordinates for part in parts], axis=1)
        return cls.of(coordinates, np.concatenate([part.counts for part in parts]))

    def __add__(self, other: "CellCounts") -> "CellCounts":
        return self._merge([self, other])

    @cached_property
    def _box(self) -> tuple[Indices, list[int]]:
        """The corner and shape of the occupied cells' bounding box, with an empty rim."""
        low = self.coordinates.min(axis=1) - 1
        return low, (self.coordinates.max(axis=1) - low + 2).tolist()

    @cached_property
    def _table(self) -> tuple[Indices, Indices | None, Array]:
        """Multipliers that make keys, the sorted keys (None for a dense table), and counts."""
        low, shape = self._box
        if math.prod(shape) <= DENSE_CELLS + 16 * self.counts.size:
            strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
            keys = strides @ (self.coordinates - low[:, None])
            return strides, None, np.bincount(keys, self.counts, math.prod(shape))
        multipliers = hash_multipliers(len(shape))
        keys = multipliers @ (self.coordinates - low[:, None])
        order = np.argsort(keys)
        return multipliers, keys[order], self.counts[order]

    def read(self, axes: Sequence[Taps], xp: ModuleType) -> Any:
        """The counts of the cells that each point touches, added up by their shares.

        Indices and shares are two-dimensional, and broadcast against each other.
        """
        multipliers, keys, counts = self._table
        key, share = np.zeros((1, 1, 1), np.int64), np.ones((1, 1, 1))
        for taps, low, size, multiplier in zip(axes, *self._box, multipliers, strict=True):
            steps = [xp.clip(index - low, 0, size - 1) * multiplier for index, _ in taps]
            key = xp.concatenate([key + step for step in steps])
            if len(taps) > 1:
                share = xp.concatenate([share * part for _, part in taps])
        if keys is None:
            return (share * xp.take(counts, key)).sum(axis=0)
        place = xp.minimum(xp.searchsorted(keys, key.ravel()), len(keys) - 1).reshape(key.shape)
        found = (xp.take(keys, place) >= key) & (xp.take(keys, place) <= key)
        return (share * found * xp.take(counts, place)).sum(axis=0)
