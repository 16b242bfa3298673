"""Whether a density has separate peaks, and a Student's t of its size to stand in for it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor
from scipy.special import gammaln

from pmhist.distributions.family import Family
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array

_LEVELS = np.arange(0.5, 100) / 100
_EM_STEPS = 50
# A valley traps chains only if the lower of its two peaks is higher than this many times its floor.
LEAST_DEPTH = 1.5
# The walls stand this many spreads inside the bounds, and are stiff enough that no row is left
# further beyond them than that.
_MARGIN, _STIFFNESS = 0.02, 10


@dataclass(frozen=True, eq=False)
class Outline:
    """A law of one variable or several, seen through a few evenly spread points."""

    law: Law | JointLaw

    @cached_property
    @np.errstate(all="ignore")
    def points(self) -> Array:
        """One point a column."""
        if isinstance(self.law, JointLaw):
            return quasi_draws(self.law, 128)
        return self.law.ppf(_LEVELS)[None]

    @cached_property
    @np.errstate(all="ignore")
    def has_separate_peaks(self) -> bool:
        """Whether the density dips halfway between some two points."""
        heights = self.logpdf(self.points)
        # Bumps further out hold too few rows to matter.
        inner = (
            np.abs(self.points.argsort().argsort() / (heights.size - 1) - 0.5).max(axis=0) < 0.48
        )
        points, heights = self.points[:, inner], heights[inner]
        first, second = np.triu_indices(heights.size, 1)
        floors = self.logpdf(points[:, first] / 2 + points[:, second] / 2)
        banks = np.minimum(heights[first], heights[second])
        return bool(np.any(banks - floors > np.log(LEAST_DEPTH)))

    def student(self, freedom: float) -> tuple[Array, Array]:
        """The centre and the root of the scatter of the t that best explains the points, by EM."""
        points, weights = self.points / self.spread[:, None], np.ones(self.points.shape[1])
        for _ in range(_EM_STEPS):
            centre = np.average(points, axis=1, weights=weights)
            scatter = np.atleast_2d(np.cov(points, aweights=weights, bias=True))
            offsets = points - centre[:, None]
            weights = 1 / (freedom + (offsets * np.linalg.solve(scatter, offsets)).sum(axis=0))
        return self.spread * centre, self.spread[:, None] * np.linalg.cholesky(scatter)

    @cached_property
    def spread(self) -> Array:
        """The mean deviation, since a square may overflow."""
        return np.abs(self.points - self.points.mean(axis=1, keepdims=True)).mean(axis=1)

    def logpdf(self, points: Array) -> Array:
        """At points that are columns, whatever the law's dimension."""
        return self.law.logpdf(points if isinstance(self.law, JointLaw) else points[0])


@lru_cache(maxsize=16)  # A model builds its graphs many times over.
def outline(law: Law | JointLaw) -> Outline:
    """The outline of a law."""
    return Outline(law)


class StandIn(Family):
    """The Student's t nearest to a law, with soft walls at the law's bounds."""

    name = "StandIn"

    def __init__(self, outline: Outline, freedom: float, signature: str) -> None:
        self.outline, self.freedom, self.signature = outline, freedom, signature
        self.centre, self.root = outline.student(freedom)

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        z = value[..., None] if self.signature.endswith("()") else value
        squares = (pt.dot(z - self.centre, np.linalg.inv(self.root).T) ** 2).sum(axis=-1)
        half, dim = self.freedom / 2, len(self.root)
        # The constant matters inside a mixture.
        peak = gammaln(half + dim / 2) - gammaln(half) - np.log(2 * np.pi * half) * dim / 2
        logp = peak - np.log(np.diag(self.root)).sum()
        return logp - (half + dim / 2) * pt.log1p(squares / self.freedom) - self._walls(z)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return pm.logcdf(pm.Normal.dist(), self._score(value))

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return pm.logcdf(pm.Normal.dist(), -self._score(value))

    def _score(self, value: Tensor) -> Tensor:
        """Nearly the normal score. PyMC's own cdf of a t has no gradient far out."""
        t = pt.clip((value - self.centre.item()) / self.root.item(), -1e15, 1e15)
        square = t * t + 1e-12
        return t * pt.sqrt((self.freedom - 0.5) * pt.log1p(square / self.freedom) / square)

    def _walls(self, z: Tensor) -> Tensor | float:
        """A penalty on coordinates that lie out of bounds, finite so that it has a slope."""
        low, high = self.outline.law.support
        if np.isinf(low).all() and np.isinf(high).all():
            return 0
        beyond = pt.maximum(pt.maximum(low - z, z - high) / self.outline.spread + _MARGIN, 0)
        return _STIFFNESS * z.size * (beyond**2).sum(axis=-1)
