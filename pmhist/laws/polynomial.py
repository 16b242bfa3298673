"""A law whose density is a piecewise polynomial: histograms in x, and the weight w on [0, 1]."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, below, kernel
from pmhist.numerics.locator import Guide, Locator
from pmhist.numerics.piecewise import Piecewise, evaluate
from pmhist.numerics.roots import find_roots_in_kernel


@dataclass(frozen=True, eq=False)
class PolynomialLaw(Law):
    """The density is ``coefficients[i] @ (1, t, t**2)`` at fraction ``t`` of a left-closed piece.

    One column of coefficients makes steps, and three a quadratic spline. It must integrate to 1.
    """

    record = "polynomial"
    edges: Array
    coefficients: Array

    @property
    def label(self) -> str:
        return "histogram" if self.has_steps else "spline"

    @property
    def support(self) -> tuple[float, float]:
        return float(self.edges[0]), float(self.edges[-1])

    @cached_property
    def breaks(self) -> Array:
        return below(self.edges)

    @property
    def landmarks(self) -> Array:  # type: ignore[override]
        return self.edges

    @property
    def has_steps(self) -> bool:
        return self.coefficients.shape[1] == 1

    @property
    def is_tabular(self) -> bool:
        return True

    def pdf(self, x: Array) -> Array:
        heights = self._pdf(x)
        return heights if self.has_steps else np.maximum(heights, 0, out=heights)

    def logpdf(self, x: Array) -> Array:
        return self._log_steps(x) if self.has_steps else np.log(self.pdf(x))

    def cdf(self, x: Array) -> Array:
        mass = self._cdf(x)
        return np.clip(mass, 0, 1, out=mass)

    def sf(self, x: Array) -> Array:
        return self._mirror.cdf(-x)

    def logcdf(self, x: Array) -> Array:
        return np.log(self.cdf(x))

    def logsf(self, x: Array) -> Array:
        return np.log(self.sf(x))

    def ppf(self, q: Array) -> Array:
        if self.has_steps:
            return self._step_ppf(q)
        return _quantiles(self._locator.guide, self._cdf.rows, self._pdf.rows, self.edges, q)

    def isf(self, q: Array) -> Array:
        return -self._mirror.ppf(q)

    @cached_property
    def _pdf(self) -> Piecewise:
        return self._on_edges(self.coefficients, (0, 0))

    @cached_property
    def _log_steps(self) -> Piecewise:
        return self._on_edges(np.log(self.coefficients), (-np.inf, -np.inf))

    @cached_property
    def _cdf(self) -> Piecewise:
        powers = np.arange(1, self.coefficients.shape[1] + 1)
        integrals = self.coefficients / powers * np.diff(self.edges)[:, None]
        before = np.append(0, np.cumsum(integrals.sum(axis=1))[:-1])
        return self._on_edges(np.column_stack([before, integrals]), (0, 1))

    @cached_property
    def _step_ppf(self) -> Piecewise:
        levels = np.maximum.accumulate(self._cdf.rows[1:, 2])
        lines = np.column_stack([self.edges[:-1], np.diff(self.edges)])
        locator = Locator(levels, (0.5, 0.5))
        return Piecewise.build(locator, levels[:-1], np.diff(levels), lines, self.support)

    @cached_property
    def _mirror(self) -> "PolynomialLaw":
        """The law of ``-x``, whose lower tail is this one's upper tail at full precision."""
        size = self.coefficients.shape[1]
        flip = np.array([[1, 0, 0], [1, -1, 0], [1, -2, 1]])[:size, :size]
        return PolynomialLaw(-self.edges[::-1], self.coefficients[::-1] @ flip)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.breaks)

    def _on_edges(self, coefficients: Array, outside: tuple[float, float]) -> Piecewise:
        widths = np.diff(self.edges)
        return Piecewise.build(self._locator, self.edges[:-1], widths, coefficients, outside)


@kernel
def _cdf_and_pdf(x: Array, tables: tuple[Guide, Array, Array]) -> tuple[Array, Array]:
    return evaluate(tables[0], tables[1], x), evaluate(tables[0], tables[2], x)


@kernel
def _quantiles(guide: Guide, cdf: Array, pdf: Array, edges: Array, q: Array) -> Array:
    return find_roots_in_kernel(_cdf_and_pdf, (guide, cdf, pdf), q, edges, cdf[1:, 2])
