"""A density whose logarithm is a cubic spline on an asinh axis, with power tails."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pmhist.laws.base import LEVELS, Law
from pmhist.numerics.arrays import TINY, Array, kernel

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
# The slope in u beyond the outer knots. The density falls as |x|**-5, so it has a variance.
_TAIL = 4.0


@dataclass(frozen=True, eq=False)
class LogSpline(Law):
    """The law of ``centre + scale * sinh(u)``, where the log-density of ``u`` is a Hermite spline.

    It has ``heights`` and ``slopes`` at the ``knots``, and integrates to one. Past an outer knot it
    goes on straight, unless ``low`` or ``high`` is finite and ends the support there.
    """

    record = "log spline"
    centre: float
    scale: float
    knots: Array
    heights: Array
    slopes: Array
    low: float
    high: float
    name: str

    @classmethod
    def through(
        cls,
        centre: float,
        scale: float,
        knots: Array,
        logpdf: Array,
        bounds: tuple[float, float],
        name: str,
    ) -> Self:
        """Interpolate a log-density of ``x``, known up to a constant at knots in ``u``."""
        steps = np.diff(knots)
        chords = np.diff(logpdf) / steps
        inner = (chords[:-1] * steps[1:] + chords[1:] * steps[:-1]) / (steps[:-1] + steps[1:])
        # Hyman's limit keeps the spline from overshooting beside a jump.
        limit = 3 * np.minimum(np.abs(chords[:-1]), np.abs(chords[1:]))
        slopes = np.r_[chords[0], np.clip(inner, -limit, limit), chords[-1]] + np.tanh(knots)
        slopes[[0, -1]] = np.where(np.isinf(bounds), [_TAIL, -_TAIL], slopes[[0, -1]])
        heights = logpdf + _log_cosh(knots)
        heights = heights - heights.max()
        raw = cls(centre, scale, knots, heights, slopes, *bounds, name)
        return replace(raw, heights=heights - math.log(raw._below[-1] + raw._mirror._below[0]))

    @property
    def label(self) -> str:
        return self.name

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    @cached_property
    def breaks(self) -> Array:
        inner = self.knots[math.isfinite(self.low) : self.knots.size - math.isfinite(self.high)]
        return np.union1d(self._from_axis(inner), super().breaks)

    def logpdf(self, x: Array) -> Array:
        u = self._to_axis(x)
        inside = _log_density(self.knots, self.heights, self.slopes, u) - _log_cosh(u)
        return np.where((x < self.low) | (x > self.high), -np.inf, inside - math.log(self.scale))

    def logcdf(self, x: Array) -> Array:
        result, upper = np.empty(x.size), x > self._middle
        result[~upper] = self._log_lower_tail(x[~upper])
        result[upper] = np.log1p(-np.exp(self._mirror._log_lower_tail(-x[upper])))
        return result

    def logsf(self, x: Array) -> Array:
        return self._mirror.logcdf(-x)

    @cached_property
    def hints(self) -> Array:
        beyond = np.arange(1.0, 9.0)
        return self._from_axis(
            np.r_[self.knots[0] - beyond[::-1], self.knots, self.knots[-1] + beyond]
        )

    @cached_property
    def landmarks(self) -> Array:
        """Near the usual quantiles. Solving for those would take a sixth of the time of `fit`."""
        return np.union1d(
            self._rough_quantiles(LEVELS), -self._mirror._rough_quantiles(LEVELS[:-1])
        )

    @cached_property
    def _mirror(self) -> "LogSpline":
        """The law of ``-x``, whose lower tail is this one's upper tail."""
        spline = -self.knots[::-1], self.heights[::-1].copy(), -self.slopes[::-1]
        return LogSpline(-self.centre, self.scale, *spline, -self.high, -self.low, self.name)

    @cached_property
    def _below(self) -> Array:
        """The mass below each knot."""
        tail = math.exp(self.heights[0]) / _TAIL if np.isinf(self.low) else 0.0
        return _accumulate(self.knots, self.heights, self.slopes, tail)

    @cached_property
    def _middle(self) -> float:
        """Near the median. Each side of it is integrated from its own tail."""
        return float(self._rough_quantiles(np.array([0.5]))[0])

    def _rough_quantiles(self, levels: Array) -> Array:
        beyond = np.log(np.minimum(levels / (self._below[0] or TINY), 1)) / _TAIL
        return self._from_axis(np.interp(levels, self._below, self.knots) + beyond)

    def _log_lower_tail(self, x: Array) -> Array:
        logs = _log_below(self.knots, self.heights, self.slopes, self._below, self._to_axis(x))
        return np.where(x <= self.low, -np.inf, logs)

    def _to_axis(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            u = np.arcsinh((x - self.centre) / self.scale)
        far = np.isinf(u)
        u[far] = np.sign(u[far]) * (np.log(np.abs(x[far])) + math.log(2) - math.log(self.scale))
        return u

    def _from_axis(self, u: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip(self.centre + self.scale * np.sinh(u), self.low, self.high)


def _log_cosh(u: Array) -> Array:
    return np.abs(u) + np.log1p(np.exp(-2 * np.abs(u))) - math.log(2)


@kernel
def _cubic(knots: Array, heights: Array, slopes: Array, k: int, u: float) -> float:
    width, rise = knots[k + 1] - knots[k], heights[k + 1] - heights[k]
    t = (u - knots[k]) / width
    bow = (slopes[k] * width - rise) * (1 - t) - (slopes[k + 1] * width - rise) * t
    return heights[k] + t * (rise + (1 - t) * bow)


@kernel
def _integral(knots: Array, heights: Array, slopes: Array, k: int, stop: float) -> float:
    """From the start of piece ``k``, in panels short enough for Gauss's rule to be exact."""
    width = knots[k + 1] - knots[k]
    variation = abs(heights[k + 1] - heights[k]) + width * (abs(slopes[k]) + abs(slopes[k + 1]))
    panels = int(min(variation, 2000.0)) + 1
    half, total = (stop - knots[k]) / (2 * panels), 0.0
    for panel in range(panels):
        for j in range(_NODES.size):
            u = knots[k] + half * (2 * panel + 1 + _NODES[j])
            total += _WEIGHTS[j] * math.exp(_cubic(knots, heights, slopes, k, u))
    return total * half


@kernel
def _accumulate(knots: Array, heights: Array, slopes: Array, tail: float) -> Array:
    below = np.empty(knots.size)
    below[0] = tail
    for k in range(knots.size - 1):
        below[k + 1] = below[k] + _integral(knots, heights, slopes, k, knots[k + 1])
    return below


@kernel
def _log_density(knots: Array, heights: Array, slopes: Array, points: Array) -> Array:
    result = np.empty(points.size)
    for i, u in enumerate(points):
        nearest = knots[0] if u < knots[0] else knots[-1] if u > knots[-1] else u
        spline = _cubic(knots, heights, slopes, np.searchsorted(knots[1:-1], nearest), nearest)
        result[i] = spline - _TAIL * abs(u - nearest)
    return result


@kernel
def _log_below(knots: Array, heights: Array, slopes: Array, below: Array, points: Array) -> Array:
    result = np.empty(points.size)
    for i, u in enumerate(points):
        if u > knots[0]:
            k = np.searchsorted(knots[1:-1], u)
            result[i] = math.log(below[k] + _integral(knots, heights, slopes, k, u))
        else:
            result[i] = math.log(below[0]) + _TAIL * (u - knots[0])
    return result
