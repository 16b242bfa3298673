"""A reference reweighted in its own probability scale: f(x) = g(x) * w(G(x))."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pmhist.laws.base import Law
from pmhist.laws.polynomial import PolynomialLaw
from pmhist.laws.weight import Weight
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, inline, kernel, read_only
from pmhist.numerics.locator import Locator

_basis = inline(spline.basis)


def cell_heights(counts: Any, total: Any, cells: Any) -> Any:
    """Equation 1's ``(count + 1) / (total / cells + 1)``."""
    # One division of whole numbers, so that heights that are equal compare equal.
    return (counts + 1) * cells / (total + cells)


def cell_edges(reference: Law, cells: int) -> Array:
    """The inner edges of the right-closed cells that hold equal shares of the reference."""
    return reference.ppf(np.arange(1, cells) / cells)


def share_rows(u: Array, weights: Array | None, cells: int) -> Array:
    """Smooth counts: each row, at ``u = G(x)``, is shared among three cells by the spline basis."""
    return _share_rows(
        read_only(u), read_only(np.ones(u.size) if weights is None else weights), cells
    )


@kernel
def _share_rows(u: Array, weights: Array, cells: int) -> Array:
    counts = np.zeros(cells)
    for i in range(u.size):
        cell = min(max(int(u[i] * cells), 0), cells - 1)
        before, own, after = _basis(u[i] * cells - cell)
        counts[max(cell - 1, 0)] += weights[i] * before
        counts[cell] += weights[i] * own
        counts[min(cell + 1, cells - 1)] += weights[i] * after
    return counts


@dataclass(frozen=True, eq=False)
class ReweightedLaw(Law):
    """``w`` has positive ``heights`` that average one on equal cells: steps, or their spline."""

    record = "reweighted"
    reference: Law
    heights: Array
    smooth: bool

    @property
    def label(self) -> str:
        return f"{self.reference.label} on {self.heights.size} cells"

    @property
    def support(self) -> tuple[float, float]:
        return self.reference.support

    @cached_property
    def breaks(self) -> Array:
        return np.union1d(self.reference.breaks, self._cells.edges)

    @cached_property
    def landmarks(self) -> Array:
        return np.union1d(self.reference.landmarks, self._cells.edges)

    @property
    def has_steps(self) -> bool:
        return not self.smooth or self.reference.has_steps

    def logpdf(self, x: Array) -> Array:
        return self.reference.logpdf(x) + np.log(self._weight_at(x))

    def cdf(self, x: Array) -> Array:
        return self._weight.cdf(self.reference.cdf(x))

    def sf(self, x: Array) -> Array:
        return self._weight.mirrored.cdf(self.reference.sf(x))

    def logcdf(self, x: Array) -> Array:
        return self._weight.logcdf(self.reference.logcdf(x))

    def logsf(self, x: Array) -> Array:
        return self._weight.mirrored.logcdf(self.reference.logsf(x))

    def ppf(self, q: Array) -> Array:
        return self.reference.ppf(self._weight_laws[0].ppf(q))

    def isf(self, q: Array) -> Array:
        return self.reference.isf(self._weight_laws[1].ppf(q))

    def _weight_at(self, x: Array) -> Array:
        if self.smooth:
            return self._weight.pdf(self.reference.cdf(x))
        # Looking x up, not G(x), keeps a point on an edge in the cell where it was counted.
        return self.heights[self._cells.locate(x)]

    @cached_property
    def _cells(self) -> Locator:
        with np.errstate(all="ignore"):
            return Locator(cell_edges(self.reference, self.heights.size))

    @cached_property
    def _weight(self) -> Weight:
        return Weight(self.heights[None], self.smooth)

    @cached_property
    def _weight_laws(self) -> list[PolynomialLaw]:
        """The weight and its mirror image, in a form that makes `ppf` up to twice as fast."""
        edges = np.linspace(0, 1, self.heights.size + 1)
        return [PolynomialLaw(edges, w.coefficients) for w in (self._weight, self._weight.mirrored)]
