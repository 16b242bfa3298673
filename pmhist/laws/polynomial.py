"""A law whose density is a piecewise polynomial: histograms in x, and the weight w on [0, 1]."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, Indices, below, kernel, read_only
from pmhist.numerics.locator import Locator
from pmhist.numerics.piecewise import Piecewise


@dataclass(frozen=True, eq=False)
class PolynomialLaw(Law):
    """The density is ``coefficients[i] @ (1, t, t**2)`` at fraction ``t`` of a left-closed piece.

    One column of coefficients makes steps, and three a quadratic spline. It must integrate to 1.
    """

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
        pieces = np.clip(self._step_ppf.locator.locate(q), 1, self.edges.size - 1)
        return _solve_cubics(self._cdf.rows, self.edges, pieces, read_only(q))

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
def _solve_cubics(rows: Array, edges: Array, pieces: Indices, q: Array) -> Array:
    """Invert the increasing cubic of each piece by Newton's method, kept inside a bracket."""
    roots = np.empty(q.size)
    for i in range(q.size):
        piece = pieces[i]
        target, a, b, c = q[i] - rows[piece, 2], rows[piece, 3], rows[piece, 4], rows[piece, 5]
        low, high, t = 0.0, 1.0, min(target / (a + b + c), 1.0)
        for _ in range(100):
            excess = ((c * t + b) * t + a) * t - target
            if not abs(excess) > 4e-16 * q[i]:
                break
            low, high = (t, high) if excess < 0 else (low, t)
            t -= excess / ((3 * c * t + 2 * b) * t + a)
            if not low < t < high:
                t = 0.5 * (low + high)
        roots[i] = edges[piece - 1] + t * (edges[piece] - edges[piece - 1])
    return roots
