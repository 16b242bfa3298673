"""The multivariate modified histogram: a reference reweighted on cells of equal mass."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.core import spline
from pmhist.core.arrays import Array
from pmhist.core.multivariate.cells import CellCounts, Taps
from pmhist.core.multivariate.law import JointLaw
from pmhist.core.multivariate.noise import Noise
from pmhist.core.multivariate.reference import Reference
from pmhist.core.multivariate.special import choose, ndtr, ndtri


@dataclass(frozen=True, eq=False)
class Partition:
    """Cells cut at the normal quantiles of a reference's whitened coordinates.

    Each component of a mixture has its own cells, and the components share a row by their
    probabilities of having drawn it.
    """

    reference: Reference
    cells: tuple[int, ...]
    smooth: bool

    @property
    def split(self) -> list[int]:
        """The axes with more than one cell."""
        return [axis for axis, count in enumerate(self.cells) if count > 1]

    @property
    def tap_count(self) -> int:
        """How many cells of a component a point touches."""
        return math.prod(min(count, 3) for count in self.cells) if self.smooth else 1

    @property
    def cost(self) -> int:
        return self.reference.cost + self.tap_count * len(self.reference.components.weights)

    def taps(self, z: Any, xp: ModuleType) -> list[Taps]:
        """What whitened points touch: first the components, then each split axis."""
        axes: list[Taps] = [[(np.arange(len(self.reference.components.weights))[:, None], 1.0)]]
        for axis in self.split:
            count = self.cells[axis]
            index, t = spline.cell_position(ndtr(z[:, axis], xp), count, xp)
            taps = list(zip(spline.neighbours(index, count, xp), spline.basis(t), strict=True))
            if not self.smooth:
                taps = [(index, 1.0)]
            elif count == 2:
                upper = sum(cell * share for cell, share in taps)
                taps = [(0 * index, 1 - upper), (0 * index + 1, upper)]
            axes.append(taps)
        return axes

    def memberships(self, x: Array) -> tuple[list[Taps], Array]:
        """The taps of points, and each component's share of each."""
        z, log_terms, _ = self.reference.decompose(x, np)
        return self.taps(z, np), np.exp(log_terms - self.reference.total(log_terms, np))

    def count(self, x: Array, weights: Array) -> CellCounts:
        """Count weighted points."""
        axes, shares = self.memberships(x)
        return CellCounts.shared(axes, shares * weights)


@dataclass(frozen=True, eq=False)
class ReweightedJoint(JointLaw):
    """``g(x) * (count + 1) / (n / cells + 1)``, component by component."""

    partition: Partition
    counts: CellCounts

    @property
    def dim(self) -> int:
        return self.partition.reference.dim

    @property
    def label(self) -> str:
        return f"{self.partition.reference.label} on {self.partition.cells} cells"

    @property
    def cost(self) -> int:
        return self.partition.cost

    @property
    def support(self) -> tuple[Array, Array]:
        return self.partition.reference.support

    @property
    def has_steps(self) -> bool:
        return not self.partition.smooth

    @cached_property
    def cell_count(self) -> float:
        return float(math.prod(self.partition.cells))

    @cached_property
    def totals(self) -> Array:
        """The rows counted in each component."""
        components = len(self.partition.reference.components.weights)
        return np.bincount(self.counts.coordinates[0], self.counts.counts, components)

    def log_density(self, x: Any, xp: ModuleType) -> Any:
        reference = self.partition.reference
        z, log_terms, log_jacobian = reference.decompose(x, xp)
        counts = self.counts.read(self.partition.taps(z, xp), xp)
        log_weights = xp.log1p(counts) - np.log1p(self.totals / self.cell_count)[:, None]
        return reference.total(log_terms + log_weights, xp) + log_jacobian

    def draw(self, noise: Noise, xp: ModuleType) -> Any:
        # The ones added to every cell amount to a draw from the reference itself.
        partition, coordinates = self.partition, self.counts.coordinates
        unit = partition.reference.components.weights / (self.totals + self.cell_count)
        masses = np.r_[unit * self.cell_count, unit[coordinates[0]] * self.counts.counts]
        pick = choose(masses, noise.uniform(1)[0], xp)
        component = xp.take(np.r_[np.arange(len(unit)), coordinates[0]], pick)
        u = noise.uniform(self.dim)
        rows = [u[axis] for axis in range(self.dim)]
        for axis, cell in zip(partition.split, coordinates[1:], strict=True):
            offset = u[axis] + (noise.uniform(2).sum(axis=0) - 1 if partition.smooth else 0)
            inside = (xp.take(cell, xp.maximum(pick - len(unit), 0)) + offset) / partition.cells[
                axis
            ]
            reflected = xp.minimum(xp.abs(inside), 2 - inside)
            rows[axis] = xp.where(pick < len(unit), u[axis], reflected)
        return partition.reference.place(component, ndtri(xp.stack(rows), xp), xp)
