"""Maps of single coordinates, as splines: to normal scores, and back from a log or a probit."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from pmhist.fitting.univariate.reference import builtin_reference
from pmhist.laws.base import Law
from pmhist.laws.joint.maps import RationalQuadraticSpline, ToUnconstrained
from pmhist.laws.joint.rational import Splines
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts


@np.errstate(all="ignore")
def fit_margins(y: Array, weights: Array, price: float) -> RationalQuadraticSpline | None:
    """Send coordinates to their normal scores under the univariate fit, if that earns ``price``."""
    size, p = weights.sum(), weights / weights.sum()
    sd = np.sqrt((y - (y @ p)[:, None]) ** 2 @ p)
    z = (y - (y @ p)[:, None]) / sd[:, None]
    # Jarque and Bera's test spares a fit for each plainly normal column. Few rows give it no power.
    departures = ((z**2 * z) @ p) ** 2 / 6 + ((z**2) ** 2 @ p - 3) ** 2 / 24
    doubtful = departures > min((np.log(size) + 2 * np.log(len(y))) / size, 0.02)
    # Past the scores of the extreme rows a spline goes on as a line, which magnifies no tail.
    scores, knots = np.linspace(1, -1, 41) * ndtri(0.5 / size), {}
    for row in np.flatnonzero(doubtful):
        law = builtin_reference(read_ties(ValueCounts.of_rows(y[row], weights)))
        if (
            weights @ law.logpdf(y[row]) + size * np.log(np.sqrt(2 * np.pi * np.e) * sd[row])
            > price
        ):
            knots[row] = spline_knots(partial(_normal_scores, law), law.ppf(ndtr(scores)))
    if not knots:
        return None
    return RationalQuadraticSpline(len(y), np.array(list(knots)), tuple(knots.values()), "margins")


def _normal_scores(law: Law, x: Array) -> Array:
    scores = ndtri(law.cdf(x))
    return np.stack([x, scores, np.exp(law.logpdf(x) + 0.5 * scores**2) * np.sqrt(2 * np.pi)])


def undoing(link: ToUnconstrained, x: Array) -> RationalQuadraticSpline:
    """The map that restores a linear scale after ``link``, everywhere but next to the bounds."""

    def knots(row: int) -> Array:
        own = ToUnconstrained(link.low[[row]], link.high[[row]])
        first, last, span = x[row].min(), x[row].max(), np.ptp(x[row])

        def curve(values: Array) -> Array:
            y, log_slope = own.forward(values[None], np)
            return np.stack([y[0], (values - first) / span, np.exp(-log_slope) / span])

        # Halfway from the rows to each bound, but no further than their span.
        start = max((first + link.low[row]) / 2, first - span)
        return spline_knots(
            curve, np.linspace(start, min((last + link.high[row]) / 2, last + span), 9)
        )

    return RationalQuadraticSpline(len(x), link.rows, tuple(map(knots, link.rows)), "")


def spline_knots(curve: Callable[[Array], Array], start: Array, tolerance: float = 2e-3) -> Array:
    """Knots at which a rational spline follows an increasing map to ``tolerance`` in log-slope.

    ``curve`` takes values of any parameter along the curve, of which ``start`` holds the first to
    try, and returns rows of positions, images and slopes.
    """
    where = start
    for _ in range(10):
        knots = curve(where)
        usable = np.isfinite(knots).all(axis=0) & (knots[2] > 0)
        where, knots = where[usable], knots[:, usable]
        rising = np.diff(np.maximum.accumulate(knots[:2], axis=1), prepend=-np.inf) > 0
        where, knots = where[rising.all(axis=0)], knots[:, rising.all(axis=0)]
        middles = (where[1:] + where[:-1]) / 2
        x, y, slope = curve(middles)
        with np.errstate(all="ignore"):
            (image,), (reached,) = Splines((knots,)).forward(x[None], np)
            error = np.abs(np.log(reached / slope)) + np.abs(image - y) / np.diff(knots[1])
        if not (error > tolerance).any() or len(where) > 500:
            break
        where = np.sort(np.r_[where, middles[error > tolerance]])
    return knots
