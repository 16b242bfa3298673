"""A density whose logarithm is a cubic spline on an asinh axis, with power tails."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, kernel
from pmhist.numerics.roots import find_roots_in_kernel

# A row for each knot: its place, height and slope, and the mass below it.
type Spline = Array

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
        return replace(
            raw, heights=heights - math.log(raw._spline[-1, 3] + raw._mirror._spline[0, 3])
        )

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
        inside = _log_density(u, self._spline) - _log_cosh(u)
        return np.where((x < self.low) | (x > self.high), -np.inf, inside - math.log(self.scale))

    def logcdf(self, x: Array) -> Array:
        result, upper = np.empty(x.size), x > self._median
        result[~upper] = self._log_lower_tail(x[~upper])
        result[upper] = np.log1p(-np.exp(self._mirror._log_lower_tail(-x[upper])))
        return result

    def logsf(self, x: Array) -> Array:
        return self._mirror.logcdf(-x)

    def ppf(self, q: Array) -> Array:
        return self._from_axis(_quantiles(self._spline, self._mirror._spline, q))

    def isf(self, q: Array) -> Array:
        return -self._mirror.ppf(q)

    @cached_property
    def _mirror(self) -> "LogSpline":
        """The law of ``-x``, whose lower tail is this one's upper tail."""
        spline = -self.knots[::-1], self.heights[::-1], -self.slopes[::-1]
        return LogSpline(-self.centre, self.scale, *spline, -self.high, -self.low, self.name)

    @cached_property
    def _spline(self) -> Spline:
        tail = math.exp(self.heights[0]) / _TAIL if np.isinf(self.low) else 0.0
        spline = np.column_stack(
            [self.knots, self.heights, self.slopes, np.full(self.knots.size, tail)]
        )
        _add_masses(spline)
        return spline

    def _log_lower_tail(self, x: Array) -> Array:
        return np.where(x <= self.low, -np.inf, _log_below(self._to_axis(x), self._spline))

    @cached_property
    def _median(self) -> float:
        """Roughly. Each side of it is integrated from its own tail."""
        return float(self._from_axis(np.interp([0.5], self._spline[:, 3], self.knots))[0])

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
def _cubic(spline: Spline, k: int, u: float) -> float:
    width, rise = spline[k + 1, 0] - spline[k, 0], spline[k + 1, 1] - spline[k, 1]
    t = (u - spline[k, 0]) / width
    bow = (spline[k, 2] * width - rise) * (1 - t) - (spline[k + 1, 2] * width - rise) * t
    return spline[k, 1] + t * (rise + (1 - t) * bow)


@kernel
def _mass_below(spline: Spline, k: int, stop: float) -> float:
    """For a point in piece ``k``, in panels short enough for Gauss's rule to be exact."""
    width, rise = spline[k + 1, 0] - spline[k, 0], spline[k + 1, 1] - spline[k, 1]
    variation = abs(rise) + width * (abs(spline[k, 2]) + abs(spline[k + 1, 2]))
    panels = int(min(variation, 2000.0)) + 1
    half, total = (stop - spline[k, 0]) / (2 * panels), 0.0
    for panel in range(panels):
        for j in range(_NODES.size):
            u = spline[k, 0] + half * (2 * panel + 1 + _NODES[j])
            total += _WEIGHTS[j] * math.exp(_cubic(spline, k, u))
    return spline[k, 3] + total * half


@kernel
def _add_masses(spline: Spline) -> None:
    for k in range(len(spline) - 1):
        spline[k + 1, 3] = _mass_below(spline, k, spline[k + 1, 0])


@kernel
def _log_density(points: Array, spline: Spline) -> Array:
    result, first, last = np.empty(points.size), spline[0, 0], spline[-1, 0]
    for i, u in enumerate(points):
        nearest = first if u < first else last if u > last else u
        cubic = _cubic(spline, np.searchsorted(spline[1:-1, 0], nearest), nearest)
        result[i] = cubic - _TAIL * abs(u - nearest)
    return result


@kernel
def _log_below(points: Array, spline: Spline) -> Array:
    result = np.empty(points.size)
    for i, u in enumerate(points):
        if u > spline[0, 0]:
            result[i] = math.log(_mass_below(spline, np.searchsorted(spline[1:-1, 0], u), u))
        else:
            result[i] = math.log(spline[0, 3]) + _TAIL * (u - spline[0, 0])
    return result


@kernel
def _mass_and_density(points: Array, spline: Spline) -> tuple[Array, Array]:
    masses, densities = np.empty(points.size), np.empty(points.size)
    for i, u in enumerate(points):
        k = np.searchsorted(spline[1:-1, 0], u)
        masses[i], densities[i] = _mass_below(spline, k, u), math.exp(_cubic(spline, k, u))
    return masses, densities


@kernel
def _quantiles(lower: Spline, upper: Spline, levels: Array) -> Array:
    """In ``u``, each from its nearer tail. ``upper`` is the mirror image of ``lower``."""
    u = np.empty(levels.size)
    for spline, sign in (lower, 1), (upper, -1):
        own = np.flatnonzero((levels <= 0.5) == (sign > 0))
        masses = np.minimum(levels[own], 1 - levels[own])
        knots, below = spline[:, 0], spline[:, 3]
        roots = find_roots_in_kernel(_mass_and_density, spline, masses, knots, below)
        for i, mass in enumerate(masses):
            is_beyond = mass <= below[0]
            u[own[i]] = sign * (
                knots[0] + math.log(mass / below[0]) / _TAIL if is_beyond else roots[i]
            )
    return u
