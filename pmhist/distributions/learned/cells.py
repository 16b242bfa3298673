"""The cells of `Learned`: everything about them that does not depend on the weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import integrate, special

from pmhist.core import spline
from pmhist.core.arguments import as_count, as_number
from pmhist.core.arrays import Array
from pmhist.core.law import Law

# The cells are those of the reference widened this many times. They then resolve the tails, and
# no end cell can swallow a distant mode, which would give the posterior a local maximum.
_STRETCH = 2.5
# In scales: where the axis of the anchors and of the smoothness prior turns logarithmic.
_BEND = 1.2
# In scales: where the prior starts to narrow. Tail weights have such leverage on the mean that,
# left as free as the others, they make it overreact to a few long-tailed rows.
_TAPER = 3.0
# The prior spread of a linear trend in the log weights, which is the score of the mean, and the
# distance in scales at which it levels off. It lets a long tail count in full.
_SKEW, _REACH = 0.2, 12.0
# The modes kept at a smoothness of one, beyond the first four.
_MODES = 8
_LEVELS = (np.arange(2000) + 0.5) / 2000


@dataclass(frozen=True)
class Cells:
    """``count`` cells of equal probability under a widened reference, on a standard axis.

    On that axis the reference has the robust location and scale of a standard normal variable:
    both give ``asinh(z / 1.2)`` the same mean and variance.
    """

    reference: Law
    count: int
    #: The share of a standard normal density in what the prior shrinks to.
    normal_share: float = 0.0

    def __post_init__(self) -> None:
        if as_count(self.count, "cells", 400) < 8:
            raise ValueError(f"cells must be at least 8, not {self.count}.")
        if np.isfinite(self.reference.support).any() or self.reference.has_steps:
            raise ValueError(
                "The reference of Learned must be smooth and positive on the whole line, because "
                "residuals can fall anywhere during sampling. The weights find an edge themselves."
            )

    @cached_property
    def frame(self) -> tuple[float, float]:
        """``origin`` and ``factor``, such that a value ``r`` lies at ``factor * (r - origin)``."""
        values = self.reference.ppf(_LEVELS)
        target = _bent(special.ndtri(_LEVELS)).std()
        origin, unit = np.median(values), np.ptp(np.quantile(values, [0.3, 0.7]))
        for _ in range(100):
            bent = _bent((values - origin) / unit)
            origin, unit = origin + unit * bent.mean(), unit * bent.std() / target
        return float(origin), float(_STRETCH / unit)

    @cached_property
    def masses(self) -> Array:
        """The cell masses that undo the widening, and so give what the prior shrinks to."""
        origin, factor = self.frame
        edges = self._place(np.arange(1, self.count) / self.count)
        cdf = self.reference.cdf(origin + _STRETCH / factor * edges)
        cdf = cdf + self.normal_share * (special.ndtr(edges) - cdf)
        masses = np.maximum(np.diff(cdf, prepend=0, append=1), 1e-8)
        return masses / masses.sum()

    @cached_property
    def anchors(self) -> Array:
        """Two columns whose means under the weights measure a shape's location and scale."""
        return self._linear_and_quadratic(_bent(self._middles))

    def basis(self, smoothness: float) -> Array:
        """Columns of log weights: two tilts that move the anchors, then modes that hardly do.

        The modes are the leading ones of a unit Matern 5/2 process plus a linear trend, both made
        orthogonal to the anchors. The tilts level off, or a small step would blow up the tails.
        """
        smoothness = as_number(smoothness, "smoothness", positive=True)
        axis = _bent(self._middles)
        gaps = 5**0.5 * np.abs(axis[:, None] - axis) / smoothness
        centre = (np.eye(self.count) - self.masses) / np.hypot(1, self._middles / _TAPER)
        covariance = centre @ ((1 + gaps + gaps**2 / 3) * np.exp(-gaps)) @ centre.T
        given = self.masses[:, None] * self.anchors
        cross = covariance @ given
        covariance -= cross @ np.linalg.solve(given.T @ cross, cross.T)
        tilts = self._linear_and_quadratic(np.tanh(self._middles / _BEND))
        skew = (np.eye(self.count) - self.masses) @ np.clip(self._middles, -_REACH, _REACH)
        skew -= tilts @ np.linalg.solve(given.T @ tilts, given.T @ skew)
        covariance += _SKEW**2 * np.outer(skew, skew)
        variances, modes = np.linalg.eigh(self._roots * covariance * self._roots.T)
        modes *= np.sqrt(np.abs(variances)) / self._roots
        # LAPACK's choice of sign must not decide what saved draws mean on another machine.
        modes *= np.sign(modes[0])
        kept = min(round(_MODES / smoothness) + 4, self.count // 2)
        return np.column_stack([tilts, modes[:, ::-1][:, :kept]])

    def means(self) -> Array:
        """The mean of each cell's share of the spline, so that ``weights @ means`` is the mean."""
        if np.abs(self._place(np.array([1e-12, 1 - 1e-12]))).max() > 1e9:
            raise ValueError(
                "The reference's tails are too heavy for a mean. "
                'Choose a lighter one, or center="median".'
            )

        def integrand(t: Array, cell: Array, neighbour: Array) -> Array:
            u = np.clip((cell + t) / self.count, 1e-16, 1 - 1e-16)
            share = np.choose(neighbour.astype(int), spline.basis(t))
            return share * self._place(u.ravel()).reshape(u.shape)

        cell, neighbour = np.arange(self.count), np.arange(3)[:, None]
        parts = integrate.tanhsinh(integrand, 0, 1, args=(cell, neighbour), maxlevel=4).integral
        return np.bincount(np.ravel(spline.neighbours(cell, self.count, np)), parts.ravel())

    def table(self) -> Array:
        """Rows of points, log density and cdf of the widened reference, on the standard axis."""
        origin, factor = self.frame
        levels = special.expit(np.sinh(np.linspace(-4, 4, 1001)))
        points = self._place(levels)
        logpdf = self.reference.logpdf(origin + points / factor) - np.log(factor)
        return np.array([points, logpdf, levels])

    @cached_property
    def _middles(self) -> Array:
        return self._place((np.arange(self.count) + 0.5) / self.count)

    @cached_property
    def _roots(self) -> Array:
        return np.sqrt(self.masses)[:, None]

    def _linear_and_quadratic(self, axis: Array) -> Array:
        """Polynomials of degree one and two in ``axis``, orthonormal under `masses`."""
        orthonormal, triangle = np.linalg.qr(self._roots * np.vander(axis, 3, increasing=True))
        return (orthonormal * np.sign(triangle.diagonal()) / self._roots)[:, 1:]

    def _place(self, levels: Array) -> Array:
        origin, factor = self.frame
        return factor * (self.reference.ppf(levels) - origin)


def _bent(z: Array) -> Array:
    return _BEND * np.arcsinh(z / _BEND)
