"""Where the peaks of a law are, and which of them a point belongs to."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np
from scipy import signal

from pmhist.distributions.peaks import LEAST_DEPTH, outline
from pmhist.laws.base import Law
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.maps import back_through, through
from pmhist.laws.joint.reweighted import ReweightedJoint
from pmhist.numerics.arrays import Array, Indices

# Where a valley is looked for between two points.
_SECTIONS = np.linspace(0.1, 0.9, 9)
# In standard deviations. Bumps further out hold too little mass to matter.
_SCAN = np.linspace(-2, 2, 81)
_MOST_COMBINATIONS = 64


@dataclass(frozen=True, eq=False)
class Peaks:
    """Points that are passed and returned have their coordinates along the last axis."""

    law: Law | JointLaw

    @property
    def tops(self) -> Array:
        """The highest point of each peak, highest first."""
        return self._tops.T

    def nearest(self, points: Array) -> Indices:
        """The position in `tops` of each point's peak."""
        spread = outline(self.law).spread
        gaps = [np.square((points - top) / spread).sum(axis=-1) for top in self._tops.T]
        return np.argmin(gaps, axis=0)

    @cached_property
    @np.errstate(all="ignore")
    def _tops(self) -> Array:
        """Those candidates that a valley parts from every higher one, as columns."""
        shape, reference = outline(self.law), self.law
        if isinstance(reference, ReweightedJoint):
            reference = reference.partition.reference
        if isinstance(reference, FlowMixture):
            points = _candidates(reference)
        else:
            points = shape.points[:, : None if shape.has_separate_peaks else 1]
        heights = shape.logpdf(points)
        points, heights = points[:, np.argsort(-heights)], -np.sort(-heights)
        higher, lower = np.triu_indices(heights.size, 1)
        is_joined = np.ones(lower.size, bool)
        for t in _SECTIONS if lower.size else ():
            floors = shape.logpdf((1 - t) * points[:, higher] + t * points[:, lower])
            is_joined &= floors > heights[lower] - np.log(LEAST_DEPTH)
        return np.delete(points, lower[is_joined], axis=1)


@dataclass(frozen=True, eq=False)
class WhitenedPeaks(Peaks):
    """The same in the coordinates ``whiten @ (y - centre)``, for the image ``y`` of the maps.

    The maps may close a valley that a likelihood opens again.
    """

    law: FlowMixture
    centre: Array
    whiten: Array

    @property
    def tops(self) -> Array:
        return (through(self.law.maps, self._tops, np)[0].T - self.centre) @ self.whiten.T

    def nearest(self, points: Array) -> Indices:
        y = np.linalg.solve(self.whiten, points.reshape(-1, self.law.dim).T)
        x = back_through(self.law.maps, self.centre[:, None] + y, np)
        return super().nearest(x.T).reshape(points.shape[:-1])


def _candidates(law: FlowMixture) -> Array:
    """The components' means, and each combination of the peaks along the axes of their mixture.

    Among many variables, no draw is near enough to a peak to show the valleys.
    """
    centre, cov = law.components.moments()
    root, steps = np.linalg.cholesky(cov), []
    for axis in root.T:
        heights = law.logpdf(back_through(law.maps, centre[:, None] + np.outer(axis, _SCAN), np))
        found = signal.find_peaks(np.r_[-np.inf, heights, -np.inf], prominence=np.log(LEAST_DEPTH))
        steps.append(_SCAN[found[0] - 1] if found[0].size > 1 else [0])
    combined = centre + np.array(list(islice(product(*steps), _MOST_COMBINATIONS))) @ root.T
    return back_through(law.maps, np.vstack([law.components.means, combined]).T, np)
