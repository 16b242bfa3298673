"""The coordinates in which a sampler sees a prior that has several variables or separate peaks.

No chain crosses the valley between two peaks, so each would keep to one and give it all the mass.
In normal scores, ``ndtri(cdf(x))``, the valley is too narrow to notice.
"""

import warnings

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor
from scipy import special, stats

from pmhist.distributions.family import LocationScale
from pmhist.distributions.peaks import outline
from pmhist.fitting.fit import fit
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.maps import RationalQuadraticSpline, ToUnconstrained
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array

# Each closed valley is a cliff in the likelihood, and among more of them NUTS comes to a halt.
_MOST_SCORES = 5
_DRAWS = 2**14
_SCORES = np.linspace(-4, 4, 33)
# This much mass is spread evenly, so that data can still pull a variable into an empty valley.
_FLOOR = 1e-4
# A piece is halved while the logarithm of its slope varies by more than this, which keeps the
# density of the scores smooth enough for long steps.
_MOST_BEND = 0.25
# Jumps would be halved for ever. The transform is exact wherever the halving stops.
_MOST_HALVINGS, _MOST_KNOTS, _LEAST_STEP = 30, 1000, 1e-7


class MapTransform(Transform):
    """From ``loc + scale * z`` to ``z``, freed of its bounds and warped where it has peaks."""

    def __init__(
        self, link: ToUnconstrained, warp: RationalQuadraticSpline | None, ndim_supp: int
    ) -> None:
        self.link, self.warp, self.ndim_supp = link, warp, ndim_supp
        self.name = "scores" if warp else "box"

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, loc, scale = LocationScale.split(inputs)
        z = (value - loc) / scale
        y = self.link.forward(self._points(z), pt)[0]
        return self._like(self.warp.forward(y, pt)[0] if self.warp else y, z)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, loc, scale = LocationScale.split(inputs)
        return loc + scale * self._like(self.link.backward(self._unwarped(value), pt), value)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        y, log_scale = self._unwarped(value), pt.log(LocationScale.split(inputs)[2])
        log_slope = self.link.log_slope(y) + (self.warp.forward(y, pt)[1] if self.warp else 0)
        batch = tuple(value.shape)[: value.ndim - self.ndim_supp]
        return (log_scale.sum(axis=-1) if self.ndim_supp else log_scale) - log_slope.reshape(batch)

    def _unwarped(self, value: Tensor) -> Tensor:
        return self.warp.backward(self._points(value), pt) if self.warp else self._points(value)

    def _points(self, value: Tensor) -> Tensor:
        return value.reshape((-1, len(self.link.low))).T

    def _like(self, points: Tensor, value: Tensor) -> Tensor:
        return points.T.reshape(tuple(value.shape)).astype(value.dtype)


def transform_for(law: Law | JointLaw, size: Tensor | None) -> MapTransform | None:
    """See `Family.transform`. None where no transform is needed, or only PyMC's for an interval."""
    link, joint = _link(law), isinstance(law, JointLaw)
    warp = None if size is None else _to_scores(law)
    if warp and warp.rows.size * pt.prod(size).eval(mode="FAST_COMPILE") > _MOST_SCORES:
        warp = None
    return MapTransform(link, warp, int(joint)) if warp or (joint and link.rows.size) else None


def _link(law: Law | JointLaw) -> ToUnconstrained:
    return ToUnconstrained(*np.array(law.support, dtype=np.float64).reshape(2, -1))


@np.errstate(all="ignore")
def _to_scores(law: Law | JointLaw) -> RationalQuadraticSpline | None:
    """Gives its normal scores to each coordinate that has separate peaks."""
    margins = _smooth_margins(law) if isinstance(law, JointLaw) else [law]
    rows = np.flatnonzero([outline(each).has_separate_peaks for each in margins])
    knots = tuple(_knots(margins[row]) for row in rows)
    return RationalQuadraticSpline(len(margins), rows, knots, "scores") if knots else None


def _smooth_margins(law: JointLaw) -> list[Law]:
    """Fits to draws. `marginals` interpolates them, and its ripples would slow the sampler."""
    with warnings.catch_warnings(action="ignore"):
        columns = zip(quasi_draws(law, _DRAWS), *law.support, strict=True)
        return [fit(draws, bounds=(low, high)).law for draws, low, high in columns]


def _knots(law: Law) -> Array:
    """The positions, normal scores and slopes of a spline, on the law's unbounded axis."""
    link = _link(law)
    y = np.unique(link.forward(law.ppf(special.ndtr(_SCORES))[None], np)[0])
    low, high = y[0], y[-1]
    for _ in range(_MOST_HALVINGS):
        x = link.backward(y[None], np)[0]
        levels = (1 - _FLOOR) * law.cdf(x) + _FLOOR * (y - low) / (high - low)
        own = np.exp(law.logpdf(x) - link.log_slope(y[None]))
        heights = (1 - _FLOOR) * own + _FLOOR / (high - low)
        scores = special.ndtri(levels)
        slopes = heights / stats.norm.pdf(scores)
        knots, chords = np.stack([y, scores, slopes]), np.diff(scores) / np.diff(y)
        bends = np.abs(np.log(slopes[1:] / chords)) + np.abs(np.log(slopes[:-1] / chords))
        coarse = (bends > _MOST_BEND) & (np.diff(scores) > _LEAST_STEP)
        if not coarse.any() or y.size > _MOST_KNOTS:
            break
        y = np.union1d(y, (y[1:] / 2 + y[:-1] / 2)[coarse])
    return knots[:, np.diff(np.maximum.accumulate(scores), prepend=-np.inf) > 0]
