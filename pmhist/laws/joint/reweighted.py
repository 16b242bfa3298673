"""The multivariate modified histogram: a reference reweighted on cells of equal mass."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.joint.cells import CellCounts, Taps
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw, blocks
from pmhist.laws.joint.noise import Noise
from pmhist.laws.joint.special import choose
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Partition:
    """Cells cut at the quantiles of a reference's whitened coordinates.

    Each component of a mixture has its own cells, and the components share a row by their
    probabilities of having drawn it.
    """

    record = "partition"
    reference: FlowMixture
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
        return self.reference.cost + (self.reference.dim + self.tap_count) * len(
            self.reference.components.weights
        )

    def taps(self, z: Any, xp: ModuleType) -> list[Taps]:
        """What whitened points touch: first the components, then each split axis."""
        axes: list[Taps] = [[(np.arange(len(self.reference.components.weights))[:, None], 1.0)]]
        for axis in self.split:
            count, u = self.cells[axis], self.reference.components.to_uniform(z, axis, xp)
            index, t = spline.cell_position(u, count, xp)
            taps = [(index, 1.0)]
            if self.smooth:
                taps = list(zip(spline.neighbours(index, count, xp), spline.basis(t), strict=True))
            if self.smooth and count == 2:
                upper = sum(cell * share for cell, share in taps)
                taps = [(0 * index, 1 - upper), (0 * index + 1, upper)]
            axes.append(taps)
        return axes

    @np.errstate(all="ignore")
    def memberships(self, x: Array) -> tuple[list[Taps], Array]:
        """The taps of points, and each component's share of each."""
        z, log_terms, _ = self.reference.decompose(x, np)
        # Where every density overflows, the components share a point equally.
        log_terms = np.nan_to_num(log_terms, nan=-1e15).clip(-1e15, None)
        shares = np.exp(log_terms - log_terms.max(axis=0))
        return self.taps(z, np), shares / shares.sum(axis=0)

    def count(self, x: Array, weights: Array) -> CellCounts:
        """Count weighted points."""
        if not self.split:
            return CellCounts(np.zeros((1, 1), int), weights.sum(keepdims=True))
        spans = blocks(len(weights), len(self.reference.components.weights))
        parts = ((*self.memberships(x[:, span]), weights[span]) for span in spans)
        return CellCounts.total(CellCounts.shared(axes, shares * w) for axes, shares, w in parts)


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
        return self.partition.reference.over_floor(self._log_body, x, xp)

    def _log_body(self, x: Any, xp: ModuleType) -> Any:
        reference = self.partition.reference
        z, log_terms, log_jacobian = reference.decompose(x, xp)
        counts = self.counts.read(self.partition.taps(z, xp), xp)
        log_weights = xp.log1p(counts) - np.log1p(self.totals / self.cell_count)[:, None]
        return reference.total(log_terms + log_weights, xp) + log_jacobian

    def leave_one_out(self, x: Array, weights: Array) -> Array:
        """The log-density at each counted point, with that point taken out of the counts."""
        reference, values = self.partition.reference, []
        for block in blocks(len(weights), self.cost):
            axes, shares = self.partition.memberships(x[:, block])
            row = shares * np.minimum(weights[block], 1)
            own = row * math.prod(map(_self_overlap, axes))
            heights = self.counts.read(axes, np) - own + 1
            heights /= (self.totals[:, None] - row) / self.cell_count + 1
            values.append(np.log((shares * heights).sum(axis=0)))
        body = FlowMixture(reference.maps, reference.components).logpdf(x) + np.concatenate(values)
        return reference.over_floor(lambda *_: body, x, np)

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
        reference = partition.reference
        points = reference.place(component, reference.components.from_uniform(rows, xp), xp)
        return reference.or_floor(points, noise, xp)


def _self_overlap(taps: Taps) -> Array | float:
    """How much of its own count a point reads back; at an end, two of its taps are one cell."""
    return sum(a * b * (i == j) for i, a in taps for j, b in taps)
