"""Whether a density has separate peaks, and a Student's t of its size to stand in for it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array

_LEVELS = np.arange(0.5, 100) / 100
_EM_STEPS = 50
# A valley traps chains only if the lower of its two peaks is higher than this many times its floor.
_LEAST_DEPTH = 1.5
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
        heights = self._logpdf(self.points)
        # Bumps further out hold too few rows to matter.
        inner = (
            np.abs(self.points.argsort().argsort() / (heights.size - 1) - 0.5).max(axis=0) < 0.48
        )
        points, heights = self.points[:, inner], heights[inner]
        first, second = np.triu_indices(heights.size, 1)
        floors = self._logpdf(points[:, first] / 2 + points[:, second] / 2)
        banks = np.minimum(heights[first], heights[second])
        return bool(np.any(banks - floors > np.log(_LEAST_DEPTH)))

    def student(self, freedom: float) -> tuple[Array, Array]:
        """The centre and the root of the scatter of the t that best explains the points, by EM."""
        points, weights = self.points / self._spread[:, None], np.ones(self.points.shape[1])
        for _ in range(_EM_STEPS):
            centre = np.average(points, axis=1, weights=weights)
            scatter = np.atleast_2d(np.cov(points, aweights=weights, bias=True))
            offsets = points - centre[:, None]
            weights = 1 / (freedom + (offsets * np.linalg.solve(scatter, offsets)).sum(axis=0))
        return self._spread * centre, self._spread[:, None] * np.linalg.cholesky(scatter)

    def walls(self, z: Tensor) -> Tensor:
        """A penalty on each coordinate that lies out of bounds, finite so that it has a slope."""
        low, high = self.law.support
        if np.isinf(low).all() and np.isinf(high).all():
            return pt.zeros_like(z)
        spread = self._spread.reshape(np.shape(low))
        beyond = pt.maximum(pt.maximum(low - z, z - high) / spread + _MARGIN, 0)
        return _STIFFNESS * z.size * beyond**2

    @cached_property
    def _spread(self) -> Array:
        """The mean deviation, since a square may overflow."""
        return np.abs(self.points - self.points.mean(axis=1, keepdims=True)).mean(axis=1)

    def _logpdf(self, points: Array) -> Array:
        return self.law.logpdf(points if isinstance(self.law, JointLaw) else points[0])


@lru_cache(maxsize=16)  # A model builds its graphs many times over.
def outline(law: Law | JointLaw) -> Outline:
    """The outline of a law."""
    return Outline(law)
