"""Counts on an integer lattice, in memory that follows the occupied cells."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array, Indices

# The most cells among which smoothing may share one row: three on each of six axes, or two on ten.
MOST_TAPS = 1024
# A lattice whose bounding box has at most this many cells, plus a few for each occupied one, is
# indexed directly.
DENSE_CELLS = 2**16
MOST_STORED = 30_000_000

# The cells that a point touches along one axis, as (index, share) pairs.
type Taps = Sequence[tuple[Any, Any]]


class Digit(NamedTuple):
    """How one axis joins a cell's key: ``key * size + coordinate - low``.

    Keys stay below 2**53, which every backend multiplies exactly. To that end the key so far may
    first be replaced by its rank among ``prefixes``, and the coordinate by its rank in ``values``.
    Zero, and the rim of the box, stand for whatever is not occupied.
    """

    low: int
    size: int
    values: Indices | None
    prefixes: Indices | None


def _encode(coordinates: Indices) -> tuple[list[Digit], Indices, int]:
    """The digits that tell these cells apart, the cells' keys, and a bound on the keys."""
    digits, keys, span = [], np.zeros(coordinates.shape[1], np.int64), 1
    for row in coordinates:
        low, values, prefixes = int(row.min()) - 1, None, None
        size = int(row.max()) - low + 2
        if size > DENSE_CELLS:
            values, row = np.unique(row, return_inverse=True)
            low, size = -1, values.size + 1
        if span * size > 2**53:
            prefixes, keys = np.unique(keys, return_inverse=True)
            keys, span = keys + 1, prefixes.size + 1
        digits.append(Digit(low, size, values, prefixes))
        keys, span = keys * size + (row - low), span * size
    return digits, keys, span


def _rank(known: Indices, wanted: Any, xp: ModuleType) -> Any:
    """The position of each value in a sorted array, counted from one; zero if it is absent."""
    place = xp.minimum(xp.searchsorted(known, wanted.ravel()), len(known) - 1)
    gap = xp.take(known, place) - wanted.ravel()
    ranks = xp.where(xp.abs(gap) < 1, place + 1, 0).reshape(wanted.shape)
    return ranks if xp is np else xp.specify_shape(ranks, wanted.type.shape)


@dataclass(frozen=True, eq=False)
class CellCounts:
    """The coordinates ``(axes, cells)`` of the occupied cells, and their counts."""

    record = "cell counts"
    coordinates: Indices
    counts: Array

    @classmethod
    def of(cls, coordinates: Indices, weights: Array) -> "CellCounts":
        """Add up the weights of equal columns, and sort them."""
        if weights.size == 0:
            return cls(coordinates, weights)
        _, keys, span = _encode(coordinates)
        if span <= DENSE_CELLS + 4 * weights.size:
            counts, example = np.bincount(keys, weights), np.empty(span, np.intp)
            example[keys] = np.arange(keys.size)
        else:
            order = np.argsort(keys)
            starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
            counts, example = np.add.reduceat(weights[order], starts), order[starts]
        occupied = np.flatnonzero(counts > 0)
        return cls(coordinates.take(example[occupied], axis=1), counts[occupied])

    @classmethod
    def shared(cls, axes: Sequence[Taps], weights: Array) -> "CellCounts":
        """Count points that are each shared among the cells they touch."""

        def count(taps: Taps) -> CellCounts:
            indices, shares = zip(*taps, strict=True)
            coordinates = np.stack([np.broadcast_to(i, weights.shape).ravel() for i in indices])
            return cls.of(coordinates, (math.prod(shares) * weights).ravel())

        return cls.total(map(count, itertools.product(*axes)))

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
    def joined(cls, parts: Iterable["CellCounts"]) -> "CellCounts":
        """Counts that have no cell in common, side by side."""
        held, stored = [], 0
        for part in parts:
            held.append(part)
            _check_size(stored := stored + part.coordinates.size)
        return cls(*_side_by_side(held))

    @classmethod
    def _merge(cls, parts: list["CellCounts"]) -> "CellCounts":
        _check_size(max(part.coordinates.size for part in parts))
        return parts[0] if len(parts) == 1 else cls.of(*_side_by_side(parts))

    def __add__(self, other: "CellCounts") -> "CellCounts":
        return self._merge([self, other])

    @cached_property
    def _table(self) -> tuple[list[Digit], Indices | None, Array]:
        """The digits, the sorted keys (None if keys index the counts directly), and the counts."""
        digits, keys, span = _encode(self.coordinates)
        if span <= DENSE_CELLS + 32 * self.counts.size:
            return digits, None, np.bincount(keys, self.counts, span)
        order = np.argsort(keys)
        return digits, keys[order], np.r_[0.0, self.counts[order]]

    def read(self, axes: Sequence[Taps], xp: ModuleType) -> Any:
        """The counts of the cells that each point touches, added up by their shares.

        Indices and shares are two-dimensional, and broadcast against each other.
        """
        digits, keys, counts = self._table
        key, share = np.zeros((1, 1, 1), np.int64), np.ones((1, 1, 1))
        for taps, (low, size, values, prefixes) in zip(axes, digits, strict=True):
            stem = (key if prefixes is None else _rank(prefixes, key, xp)) * np.int64(size)
            if values is None:
                steps = [xp.clip(index - low, 0, size - 1) for index, _ in taps]
            else:
                steps = [_rank(values, index, xp) for index, _ in taps]
            key = xp.concatenate([stem + step for step in steps])
            if len(taps) > 1:
                share = xp.concatenate([share * part for _, part in taps])
        return (share * xp.take(counts, key if keys is None else _rank(keys, key, xp))).sum(axis=0)


def _side_by_side(parts: list[CellCounts]) -> tuple[Indices, Array]:
    return np.hstack([p.coordinates for p in parts]), np.hstack([p.counts for p in parts])


def _check_size(coordinates: int) -> None:
    if coordinates > MOST_STORED:
        raise ValueError(
            f"The occupied cells are past the limit of {MOST_STORED:,} coordinates in all. Use "
            "larger cells, fewer shifts or smooth=False."
        )
