"""The law of one coordinate, interpolated from evenly spread draws of the joint law."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri

from pmhist.laws.base import Law
from pmhist.laws.joint.grids import GridLaw
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.maps import (
    Map,
    RationalQuadraticSpline,
    Standardise,
    ToUnconstrained,
    back_through,
    through,
)
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array

KNOTS = 160


def marginals(law: JointLaw) -> list[Law]:
    """The law of each coordinate."""
    if isinstance(law, GridLaw) and law.has_steps:
        return [law.histogram_of(axis) for axis in range(law.dim)]
    return list(map(Marginal.of, quasi_draws(law, 2**19), *law.support))


@dataclass(frozen=True, eq=False)
class Marginal(Law):
    """The law of a number that ``maps`` carry to a standard normal."""

    record = "marginal"
    maps: tuple[Map, ...]
    ends: tuple[float, float]

    @classmethod
    def of(cls, draws: Array, low: float, high: float) -> "Marginal":
        """Join the normal scores of draws by a monotone spline."""
        from scipy.interpolate import PchipInterpolator

        link = ToUnconstrained(np.array([low]), np.array([high]))
        maps: tuple[Map, ...] = (link,) if link.rows.size else ()
        y = np.sort(through(maps, draws[None], np)[0][0])
        levels = (np.arange(y.size) + 0.5) / y.size
        first, center, last = y[np.array([1, 2, 3]) * y.size // 4]
        y = (y - center) / (last - first)
        # Knots go at equal steps in probability, score and position together, so that they
        # resolve peaks, tails and gaps alike.
        arc = 4 * levels + ndtri(levels) / 4 + np.arcsinh(y) / 2
        chosen = np.searchsorted(arc, np.linspace(arc[8], arc[-9], KNOTS))
        chosen = np.r_[chosen, chosen[1:][np.diff(chosen) == 0] - 1]
        positions, distinct = np.unique(y[chosen], return_index=True)
        scores = ndtri(levels[chosen[distinct]])
        slopes = PchipInterpolator(positions, scores)(positions, 1)
        # The last few draws may be far apart, so a tail is no wider than its chord to the median.
        chords = np.diff(scores) / np.diff(positions), scores / np.where(positions, positions, 1)
        slopes[[0, -1]] = np.maximum(*(chord[[0, -1]] for chord in chords))
        warp = RationalQuadraticSpline(
            1, np.zeros(1, int), (np.stack([positions, scores, slopes]),), ""
        )
        units = Standardise(np.array([center]), np.array([last - first]))
        return cls((*maps, units, warp), (low, high))

    @property
    def label(self) -> str:
        return "marginal"

    @property
    def support(self) -> tuple[float, float]:
        return self.ends

    def _score(self, x: Array) -> Array:
        score = through(self.maps, x[None], np)[0][0]
        return np.select([x <= self.ends[0], x >= self.ends[1]], [-np.inf, np.inf], score)

    def logpdf(self, x: Array) -> Array:
        score, log_slope = through(self.maps, x[None], np)
        return log_slope - 0.5 * (score[0] ** 2 + np.log(2 * np.pi))

    def logcdf(self, x: Array) -> Array:
        return log_ndtr(self._score(x))

    def logsf(self, x: Array) -> Array:
        return log_ndtr(-self._score(x))

    def ppf(self, q: Array) -> Array:
        return back_through(self.maps, ndtri(q)[None], np)[0]

    def isf(self, q: Array) -> Array:
        return back_through(self.maps, -ndtri(q)[None], np)[0]
