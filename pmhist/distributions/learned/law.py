"""The error law of `Learned`, written once for NumPy and PyTensor.

A standardised error ``z`` has the normal score ``t`` of Johnson's SU family (Johnson, 1949):

    z = (sinh(k t + e) - sinh(e)) / (sinh(k) cosh(e))
    k = hypot(skew, tail),    sinh(e) = skew / tail

It is nearly ``t`` itself for small ``k``, and lognormal with sigma ``skew`` for a small ``tail``.
The density of ``t`` is the product of two quadratic splines: a fine one of the cell masses, which
all rows share, and a coarse one of each row's own ``exp(tilts)``. A row's total, mean and cdf are
therefore sums over the few bands, of integrals that all rows share.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_grad

from pmhist.distributions.learned.lattice import Lattice
from pmhist.numerics import spline

# From a linear guess, these reach rounding error unless the density changes tenfold in the cell.
NEWTON_STEPS = 6
# Squares of larger numbers overflow in double precision.
FARTHEST = 1e150
# A band's variance keeps this share of its second moment, which rounding could otherwise undercut.
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class SharedParts:
    """What all rows have in common. Leading axes, as of posterior draws, broadcast."""

    lattice: Lattice
    masses: Any
    skew: Any
    tail: Any
    xp: ModuleType

    @cached_property
    def warp(self) -> tuple[Any, ...]:
        """The position of ``z`` is ``origin + rate * asinh(offset + gain * z)``; from ``gain``."""
        xp, lattice = self.xp, self.lattice
        k, offset = xp.sqrt(self.skew**2 + self.tail**2), self.skew / self.tail
        gain, rate = xp.sinh(k) * k / self.tail, 1 / (k * lattice.step)
        return gain, offset, rate, lattice.cells / 2 - rate * xp.arcsinh(offset)

    @cached_property
    def totals(self) -> Any:
        """The mass under each band before any tilt."""
        return self.xp.dot(self.masses, self.lattice.to_totals)

    @cached_property
    def moments(self) -> Any:
        """Likewise, the integral of ``z``."""
        return self._integrals(1)

    @cached_property
    def rule(self) -> tuple[Any, Any]:
        """The nodes and weights of Gauss's two-point rule under each band, lower nodes first."""
        xp = self.xp
        mean, second, third = (self._integrals(power) / self.totals for power in (1, 2, 3))
        variance = xp.maximum(second - mean**2, LEAST_VARIANCE * second)
        middle = (third - mean * second) / (2 * variance) - mean
        radius = xp.sqrt(variance + middle**2)
        nodes = xp.concatenate([mean + middle - radius, mean + middle + radius], axis=-1)
        weights = [self.totals * (1 + sign * middle / radius) / 2 for sign in (1, -1)]
        return nodes, xp.concatenate(weights, axis=-1)

    def mirrored(self) -> "SharedParts":
        """Those of ``-z``."""
        return replace(self, masses=self.masses[..., ::-1], skew=-self.skew)

    @cached_property
    def cumulative(self) -> Any:
        """The mass to the left of each cell under each band, as a matrix with a column a band."""
        return self.xp.dot(self.masses, self.lattice.to_cumulative).reshape(
            (-1, self.lattice.bands)
        )

    def _integrals(self, power: int) -> Any:
        z, weights = self._nodes
        return self.xp.dot(weights * z**power, self.lattice.quadrature[2])

    @cached_property
    def _nodes(self) -> tuple[Any, Any]:
        """The ``z`` and the mass of each node of the lattice's quadrature."""
        gain, offset, rate, origin = (each[..., None] for each in self.warp)
        scores, to_nodes, _ = self.lattice.quadrature
        positions = scores / self.lattice.step + self.lattice.cells / 2
        z = (self.xp.sinh((positions - origin) / rate) - offset) / gain
        return z, self.xp.dot(self.masses, to_nodes)


@dataclass(frozen=True)
class ErrorLaw:
    """The law of ``z`` in each row. The last axis of ``tilts`` is that of the bands."""

    shared: SharedParts
    tilts: Any

    @property
    def lattice(self) -> Lattice:
        return self.shared.lattice

    @property
    def xp(self) -> ModuleType:
        return self.shared.xp

    def logpdf(self, z: Any) -> Any:
        cell, fraction, overshoot, log_slope = self._locate(z)
        density = _horner(self._polynomial(cell), fraction)
        return self.xp.log(density) - abs(overshoot) + log_slope

    def logcdf(self, z: Any) -> Any:
        xp = self.xp
        cell, fraction, overshoot, _ = self._locate(z)
        height = _mean_height(self._polynomial(cell), fraction)
        # In the first cell the fraction is exp(overshoot), which may underflow.
        mass = xp.where(cell > 0, self._mass_below(cell) + fraction * height, height)
        return xp.minimum(xp.log(mass) + xp.minimum(overshoot, 0), 0)

    def logsf(self, z: Any) -> Any:
        return ErrorLaw(self.shared.mirrored(), self.tilts[..., ::-1]).logcdf(-z)

    def log_mass(self, points: Any, signs: Any) -> Any:
        """The logarithm of the sum of ``signs * cdf(points)``, if the signs sum to zero."""
        xp = self.xp
        is_infinite, is_upper = abs(points) >= np.inf, points > 0
        # Not zero: PyTensor would move products into that choice, and JAX's gradient meet inf.
        z = xp.where(is_infinite, 1, points)
        # Each point counts its nearer tail, relative to the largest if they are all on one side.
        tails = xp.where(is_infinite, -np.inf, xp.where(is_upper, self.logsf(z), self.logcdf(z)))
        is_split = is_upper.any(axis=0) & ~is_upper.all(axis=0)
        top = xp.where(is_split | is_infinite.all(axis=0), 0, tails.max(axis=0))
        top = top if xp is np else disconnected_grad(top)
        parts = (1 - 2 * is_upper) * xp.exp(tails - top) + is_split * is_upper
        mass = (signs * parts).sum(axis=0)
        return xp.where(mass <= 0, -np.inf, xp.log(xp.where(mass <= 0, 1, mass)) + top)

    def ppf(self, q: Any) -> Any:
        xp, last = self.xp, self.lattice.cells - 1
        cell: Any = xp.zeros((), "int64")
        for power in reversed(range(last.bit_length())):
            trial = xp.minimum(cell + 2**power, last)
            cell = xp.where(self._mass_below(trial) < q, trial, cell)
        area, form = q - self._mass_below(cell), self._polynomial(cell)
        fraction = area / _mean_height(form, 1)
        for _ in range(NEWTON_STEPS):
            # At the root, the last step alone has the right first derivative.
            fraction = fraction if xp is np else disconnected_grad(fraction)
            excess = fraction * _mean_height(form, fraction) - area
            fraction = xp.clip(fraction - excess / _horner(form, fraction), 0, 1)
        left = 1 + xp.log(xp.where(cell > 0, 1, fraction))
        right = last - xp.log1p(-xp.where(cell < last, 0, xp.maximum(fraction, xp.floor(q))))
        position = xp.where(cell > 0, xp.where(cell < last, cell + fraction, right), left)
        gain, offset, rate, origin = self.shared.warp
        return (xp.sinh((position - origin) / rate) - offset) / gain

    def mean(self) -> Any:
        return (self._heights * self.shared.moments).sum(axis=-1)

    @property
    def rule(self) -> tuple[Any, Any]:
        """Nodes and weights, along a last axis, that integrate against each row's law."""
        nodes, weights = self.shared.rule
        return nodes, weights * self.xp.concatenate([self._heights] * 2, axis=-1)

    @cached_property
    def _heights(self) -> Any:
        """The heights of the coarse spline that give each row a total of one."""
        heights = self.xp.exp(self.tilts)
        return heights / (heights * self.shared.totals).sum(axis=-1, keepdims=True)

    def _mass_below(self, cell: Any) -> Any:
        below = self.shared.cumulative[self._flat(self.shared.masses, cell)]
        return (below * self._heights).sum(axis=-1)

    def _locate(self, z: Any) -> tuple[Any, Any, Any, Any]:
        """The cell, the fraction of it, the depth into a tail and the log slope of the position."""
        xp, cells = self.xp, self.lattice.cells
        gain, offset, rate, origin = self.shared.warp
        position = origin + rate * xp.arcsinh(offset + gain * z)
        bounded = xp.clip(offset + gain * z, -FARTHEST, FARTHEST)
        log_slope = xp.log(gain * rate) - xp.log1p(bounded**2) / 2
        inner = xp.clip(position, 1, cells - 1)
        overshoot = position - inner
        inner = inner - xp.sign(overshoot) * xp.expm1(-abs(overshoot))
        return *spline.cell_position(inner / cells, cells, xp), overshoot, log_slope

    def _polynomial(self, cell: Any) -> list[Any]:
        """The density within a cell, as the coefficients of powers of its fraction."""
        band, start, share = self.lattice.band_position(cell, self.xp)
        a, b, c = self._quadratic(self.shared.masses, cell, self.lattice.cells)
        p, q, r = self._quadratic(self._heights, band, self.lattice.bands)
        p, q, r = p + start * (q + start * r), share * (q + 2 * start * r), share**2 * r
        return [a * p, a * q + b * p, a * r + b * q + c * p, b * r + c * q, c * r]

    def _quadratic(self, heights: Any, index: Any, count: int) -> spline.Triple:
        around = spline.neighbours(index, count, self.xp)
        return spline.power_form(*(heights.ravel()[self._flat(heights, each)] for each in around))

    def _flat(self, table: Any, index: Any) -> Any:
        """Where ``index``, along the last axis of ``table``, lies in the flattened table."""
        if table.ndim == 1:
            return index
        ones = self.xp.ones_like(table[..., 0], dtype="int64")
        rows = (ones.ravel().cumsum() - 1).reshape(tuple(ones.shape))
        if self.xp is not np:
            rows = self.xp.specify_shape(rows, ones.type.shape)
        return rows * table.shape[-1] + index


def _horner(coefficients: list[Any], x: Any) -> Any:
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def _mean_height(coefficients: list[Any], x: Any) -> Any:
    """The mean of a polynomial from 0 to ``x``."""
    return _horner([each / power for power, each in enumerate(coefficients, 1)], x)
