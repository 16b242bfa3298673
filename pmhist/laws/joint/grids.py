"""Histograms on shifted grids in several dimensions, and their smooth limit."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.joint.cells import CellCounts, Taps
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.noise import Noise
from pmhist.laws.joint.special import choose
from pmhist.laws.polynomial import PolynomialLaw
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices, inline, kernel, read_only
from pmhist.numerics.vectorised import BLOCK

# Beyond this many cells from its origin a float no longer tells cells apart.
MOST_INDEX = 2.0**48
# The multiplier of Fibonacci hashing: 2**64 over the golden ratio.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Grids:
    """Lattices of left-closed cells, one through each row of ``origins``.

    A smooth lattice shares each point among three cells an axis, by the quadratic B-spline.
    """

    record = "grids"
    origins: Array
    width: Array
    smooth: bool

    @property
    def cost(self) -> int:
        return len(self.origins) * (3 ** len(self.width) if self.smooth else 1)

    def taps(self, x: Any, xp: ModuleType) -> list[Taps]:
        """What points touch: first the grids, then each axis."""
        axes: list[Taps] = [[(np.arange(len(self.origins))[:, None], 1.0)]]
        for axis, width in enumerate(self.width):
            position = (x[axis] - self.origins[:, axis, None]) / width
            position = xp.clip(position, -2 * MOST_INDEX, 2 * MOST_INDEX)
            index = xp.floor(position).astype("int64")
            if self.smooth:
                shares = spline.basis(position - index)
                axes.append(list(zip((index - 1, index, index + 1), shares, strict=True)))
            else:
                axes.append([(index, 1.0)])
        return axes

    def count(self, x: Array, weights: Array) -> CellCounts:
        """Count weighted points on every grid."""
        ends = np.stack([x.min(axis=1), x.max(axis=1)]) if weights.size else self.origins
        if np.any(np.abs(ends - self.origins[0]) > MOST_INDEX * self.width):
            raise ValueError(
                "Some rows lie past the limit of 2**48 cells from the origin, where floats "
                "cannot tell cells apart. Use a larger width, subtract an offset, or remove "
                "wild values."
            )
        if self.smooth:
            return CellCounts.shared(self.taps(x, np), np.tile(weights, (len(self.origins), 1)))
        x, weights = map(read_only, self._thinned(x, weights))
        return CellCounts.joined(
            CellCounts(*_count_on_grid(x, weights, grid, origin, read_only(self.width))[:2])
            for grid, origin in enumerate(read_only(self.origins))
        )

    def _thinned(self, x: Array, weights: Array) -> tuple[Array, Array]:
        """One point for each set that no grid tells apart, if the grids share most origins."""
        origins = [np.unique(column) for column in self.origins.T]
        if 4 * sum(map(len, origins)) > len(self.origins):
            return x, weights
        # Each index rises with the coordinate, so their sum changes whenever one of them does.
        sums = np.zeros(x.shape)
        for axis, width in enumerate(self.width):
            for origin in origins[axis]:
                sums[axis] += np.floor((x[axis] - origin) / width)
        unit = read_only(np.ones(len(x)))
        _, weights, firsts = _count_on_grid(read_only(sums), read_only(weights), 0, unit, unit)
        return x[:, firsts], weights


@kernel
def _count_on_grid(
    x: Array, weights: Array, grid: int, origin: Array, width: Array
) -> tuple[Indices, Array, np.ndarray]:
    """The occupied cells, their counts and their first points, through a hash table.

    A cell is known by a 64-bit hash. Among a million, two share one once in 3e7 samples.
    """
    size, cells = len(weights), 0
    keys, slots = np.empty(BLOCK, np.uint64), np.zeros(0, np.uint32)
    # Cells are numbered from one, so that zero marks an empty slot.
    known, rows, counts = (
        np.empty(size + 1, np.uint64),
        np.empty(size + 1, np.uint32),
        np.empty(size + 1),
    )
    for start in range(0, size, BLOCK):
        if 4 * (cells + BLOCK) > slots.size:
            slots = np.zeros(max(8 * slots.size, 16 * BLOCK), np.uint32)
            for cell in range(1, cells + 1):
                slots[_slot(slots, known, known[cell])] = cell
        keys[:] = 0
        for axis in range(len(x)):
            points, corner, step = x[axis, start : start + BLOCK], origin[axis], width[axis]
            for i in range(len(points)):
                index = np.int64(np.floor((points[i] - corner) / step))
                keys[i] = (keys[i] + np.uint64(index)) * _SCRAMBLE
        for i in range(min(BLOCK, size - start)):
            slot = _slot(slots, known, keys[i])
            if not slots[slot]:
                cells += 1
                slots[slot], known[cells], rows[cells], counts[cells] = cells, keys[i], start + i, 0
            counts[slots[slot]] += weights[np.uint64(start + i)]
    coordinates = np.full((len(x) + 1, cells), grid)
    for axis in range(len(x)):
        for cell in range(cells):
            position = (x[axis, rows[cell + 1]] - origin[axis]) / width[axis]
            coordinates[axis + 1, cell] = np.floor(position)
    return coordinates, counts[1 : cells + 1].copy(), rows[1 : cells + 1]


@inline
def _slot(slots: np.ndarray, known: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds this key, or the empty one where it belongs."""
    mask = np.uint64(slots.size - 1)
    slot = (key >> np.uint64(32)) & mask
    while slots[slot] and known[slots[slot]] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@dataclass(frozen=True, eq=False)
class GridLaw(JointLaw):
    """The mean of the grids' histograms; ``floor`` joins them with the mass of one more row."""

    grids: Grids
    counts: CellCounts
    floor: FlowMixture | None

    @property
    def dim(self) -> int:
        return len(self.grids.width)

    @property
    def label(self) -> str:
        count = len(self.grids.origins)
        steps = "histogram" if count == 1 else f"mean of {count} histograms"
        return "smooth shifted histogram" if self.grids.smooth else steps

    @property
    def cost(self) -> int:
        return self.grids.cost

    @property
    def has_steps(self) -> bool:
        return not self.grids.smooth

    @cached_property
    def rows(self) -> float:
        return float(self.counts.counts.sum()) / len(self.grids.origins)

    def log_density(self, x: Any, xp: ModuleType) -> Any:
        count = self.counts.read(self.grids.taps(x, xp), xp).mean(axis=0)
        log_volume = np.log(self.grids.width).sum()
        if self.floor is None:
            return xp.log(count / self.rows) - log_volume
        # The guard keeps the gradient finite where no cell is occupied.
        log_count = xp.log(xp.maximum(count, 1e-300)) - log_volume
        log_floor = self.floor.log_density(x, xp)
        both = xp.where(count > 0, xp.logaddexp(log_count, log_floor), log_floor)
        return both - np.log1p(self.rows)

    def histogram_of(self, axis: int) -> PolynomialLaw:
        """The marginal of a law with steps, which is a mean of histograms too."""
        grids, cells = (
            self.grids,
            CellCounts.of(self.counts.coordinates[[0, axis + 1]], self.counts.counts),
        )
        grid, index = cells.coordinates
        ends = grids.origins[grid, axis] + np.stack([index, index + 1]) * grids.width[axis]
        edges, place = np.unique(ends, return_inverse=True)
        heights = np.cumsum(np.bincount(place.ravel(), np.r_[cells.counts, -cells.counts]))[:-1]
        # Rounding leaves a residue in the gaps, which may be far wider than the cells.
        heights[np.cumsum(np.bincount(place.ravel(), np.repeat([1, -1], len(grid))))[:-1] == 0] = 0
        return PolynomialLaw(edges, heights[:, None] / (heights @ np.diff(edges)))

    def draw(self, noise: Noise, xp: ModuleType) -> Any:
        grids, (grid, *cell) = self.grids, self.counts.coordinates
        centres = grids.origins[grid] + (np.transpose(cell) + 0.5) * grids.width
        pick = choose(self.counts.counts, noise.uniform(1)[0], xp)
        offset = sum(noise.uniform(self.dim) - 0.5 for _ in range(3 if grids.smooth else 1))
        x = xp.take(centres, pick, axis=0).T + offset * grids.width[:, None]
        if self.floor is None:
            return x
        return xp.where(noise.uniform(1) * (self.rows + 1) < 1, self.floor.draw(noise, xp), x)
