"""A law compiled to piecewise polynomials.

A table costs one lookup a point whatever the law, and needs nothing from it afterwards, so every
PyTensor backend can evaluate any reference. Logarithms are good to about 1e-8, and quantiles to
that share of the tail probability.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from pmhist.numerics.arrays import HUGE, TINY, Array, below
from pmhist.numerics.interpolation import DEGREE, Pieces, interpolate
from pmhist.numerics.locator import Locator
from pmhist.numerics.piecewise import Piecewise

_TOLERANCE = 2e-9


class Evaluable(Protocol):
    """The part of a `Law` that its tables are made from."""

    @property
    def support(self) -> tuple[float, float]: ...
    @property
    def breaks(self) -> Array: ...
    @property
    def landmarks(self) -> Array: ...
    def logpdf(self, x: Array) -> Array: ...
    def cdf(self, x: Array) -> Array: ...
    def sf(self, x: Array) -> Array: ...
    def log_tail(self, x: Array, *, upper: bool) -> Array: ...


def signed_tail(q: Any, xp: ModuleType) -> Any:
    """The argument of `Tables.quantile` for ``ppf(q)``: ``q`` up to the median, then ``q - 1``."""
    return xp.where(q <= 0.5, q, q - 1)


@dataclass(frozen=True, eq=False)
class Tables:
    """Tables of a law, each built on first use; unless ``whole``, NaN beyond its landmarks."""

    law: Evaluable
    whole: bool

    @cached_property
    def logpdf(self) -> Piecewise:
        return self._tabulate(self.law.logpdf, lambda y: 1 + 0.01 * y, (-np.inf, -np.inf))

    @cached_property
    def logcdf(self) -> Piecewise:
        return self._tabulate(partial(self.law.log_tail, upper=False), _relative, (-np.inf, 0))

    @cached_property
    def logsf(self) -> Piecewise:
        return self._tabulate(partial(self.law.log_tail, upper=True), _relative, (0, -np.inf))

    @cached_property
    def quantile(self) -> Piecewise:
        """Quantiles by signed tail: ``ppf(z)`` for ``z > 0`` and ``isf(-z)`` for ``z < 0``.

        Both reach the median at a size of one half; this way both tails keep full precision.
        """
        law, knots = self.law, self._knots
        with np.errstate(all="ignore"):
            # Each half runs a little past the median, whose lookups the other half then takes.
            past = np.clip(np.searchsorted(law.cdf(knots), [0.499, 0.501]), 1, knots.size - 1)
            upper = interpolate(lambda x: (-law.sf(x), x), knots[past[0] - 1 :], _backward)
            lower = interpolate(lambda x: (law.cdf(x), x), knots[: past[1] + 1], _backward)
        beyond = np.zeros((2, DEGREE + 1))
        beyond[:, 0] = upper.coefficients[-1].sum(), lower.coefficients[0, 0]
        if not self.whole:
            beyond[:, 0] = np.nan
        tails = Pieces(
            np.array([upper.ends[-1], 0]), np.array([0, lower.starts[0]]), coefficients=beyond
        )
        starts, ends, coefficients = map(np.concatenate, zip(upper, tails, lower, strict=True))
        edges = np.maximum.accumulate(np.concatenate([[-1.0], ends]))
        held = np.diff(edges) > 0
        locator = Locator(np.unique(edges), (0.0, 2.0**-10))
        widths = ends - starts
        return Piecewise.build(
            locator, starts[held], widths[held], coefficients[held], (np.nan,) * 2
        )

    @cached_property
    def _knots(self) -> Array:
        law = self.law
        knots = [law.landmarks, law.breaks]
        for end, last in zip(law.support, law.landmarks[[0, -1]], strict=True):
            if np.isfinite(end):
                knots.append(np.array([below(end), end]))
            if self.whole:
                knots.append(_ladder(last, end, self._focus[0]))
        joined = np.unique(np.clip(np.concatenate(knots), -HUGE, HUGE))
        return joined[(joined >= below(law.support[0])) & (joined <= law.support[1])]

    @cached_property
    def _focus(self) -> tuple[float, float]:
        landmarks = self.law.landmarks
        with np.errstate(all="ignore"):
            low, middle, high = np.interp([0.3, 0.5, 0.7], self.law.cdf(landmarks), landmarks)
        return middle, high - low

    def _tabulate(
        self,
        function: Callable[[Array], Array],
        scale: Callable[[Array], Array],
        outside: tuple[float, float],
    ) -> Piecewise:
        with np.errstate(all="ignore"):
            starts, ends, coefficients = interpolate(
                lambda x: (x, function(x)),
                self._knots,
                lambda _, y: _TOLERANCE * scale(np.abs(y).max(axis=0)),
            )
        locator = Locator(np.append(self._knots[0], ends), self._focus)
        outside = outside if self.whole else (np.nan, np.nan)
        return Piecewise.build(locator, starts, ends - starts, coefficients, outside)


def _relative(size: Array) -> Array:
    return np.minimum(size, 1) + 0.01 * size + 1e-290


def _backward(q: Array, x: Array) -> Array:
    """The error in a quantile that moves its tail probability by the tolerance."""
    slope = (x[DEGREE] - x[0]) * (np.abs(q).min(axis=0) / (q[DEGREE] - q[0]))
    return _TOLERANCE / 2 * slope + 4 * np.spacing(np.abs(x).max(axis=0))


def _ladder(last: float, end: float, centre: float) -> Array:
    """Knots from the last landmark to the end of the support, in steps that suit a logarithm."""
    anchor, goal = (end, max(np.spacing(abs(end)), TINY)) if np.isfinite(end) else (centre, HUGE)
    if last == anchor:
        return np.empty(0)
    start, stop = np.log2([abs(last - anchor), goal])
    distances = np.exp2(np.linspace(start, stop, int(2 * abs(stop - start)) + 2))
    return anchor + np.sign(last - anchor) * distances
