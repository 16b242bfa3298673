"""Histograms on shifted grids in several dimensions, and their smooth limit."""

from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.joint.cells import CellCounts, Taps
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.kernels import plain
from pmhist.laws.joint.law import JointLaw, blocks
from pmhist.laws.joint.noise import Noise
from pmhist.laws.joint.special import choose
from pmhist.laws.polynomial import PolynomialLaw
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices, kernel

# Beyond this many cells from its origin a float no longer tells cells apart.
MOST_INDEX = 2.0**48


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

    def taps(self, x: Any, xp: ModuleType, grids: slice = slice(None)) -> list[Taps]:
        """What points touch: first the grids, then each axis."""
        axes: list[Taps] = [[(np.arange(len(self.origins))[grids, None], 1.0)]]
        for axis, width in enumerate(self.width):
            position = (x[axis] - self.origins[grids, axis, None]) / width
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
        if np.any(np.abs(x - self.origins[0, :, None]) > MOST_INDEX * self.width[:, None]):
            raise ValueError(
                "Some rows lie past the limit of 2**48 cells from the origin, where floats "
                "cannot tell cells apart. Use a larger width, subtract an offset, or remove "
                "wild values."
            )
        # The box of cells that holds the points on any of the grids, in units of cells.
        ends = np.stack([x.min(axis=1, initial=np.inf), x.max(axis=1, initial=-np.inf)])
        first, last = np.floor((ends[:, None] - self.origins) / self.width)
        sizes = (last - first).max(axis=0) + 1
        if self.smooth or not weights.size or sizes.prod() > 32 * weights.size:
            count, cost = partial(self._count_sparsely, x, weights), weights.size + 1
        else:
            count = partial(self._count_in_box, plain(x), plain(weights), first, sizes.astype(int))
            cost = int(sizes.prod())
        return CellCounts.joined(map(count, blocks(len(self.origins), cost, least=1)))

    def _count_sparsely(self, x: Array, weights: Array, grids: slice) -> CellCounts:
        repeated = np.tile(weights, (len(self.origins[grids]), 1))
        return CellCounts.shared(self.taps(x, np, grids), repeated)

    def _count_in_box(
        self, x: Array, weights: Array, first: Array, sizes: Indices, grids: slice
    ) -> CellCounts:
        """Count on some grids in a dense array, whose corners are the cells ``first``."""
        origins, first = plain(self.origins[grids]), plain(first[grids])
        counts = np.zeros((len(first), sizes.prod()))
        _add_to_box(x, weights, origins, plain(self.width), first, sizes, counts)
        occupied = np.flatnonzero(counts > 0)
        coordinates = np.stack(np.unravel_index(occupied, (len(first), *sizes)))
        coordinates[1:] += first.T.astype(int).take(coordinates[0], axis=1)
        coordinates[0] += grids.start
        return CellCounts(coordinates, counts.take(occupied))


@kernel
def _add_to_box(
    x: Array, weights: Array, origins: Array, width: Array, first: Array, sizes: Indices, out: Array
) -> None:
    keys = np.empty(len(weights))
    for grid in range(len(origins)):
        keys[:] = 0.0
        for axis in range(len(x)):
            origin, low = origins[grid, axis], first[grid, axis]
            step, size = width[axis], sizes[axis]
            for i in range(len(keys)):
                keys[i] = keys[i] * size + (np.floor((x[axis, i] - origin) / step) - low)
        for i in range(len(keys)):
            out[grid, np.uint64(keys[i])] += weights[i]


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
