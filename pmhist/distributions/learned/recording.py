"""From ``bounds``, ``resolution`` and the observations to a `Support`, or to what is wrong."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pmhist.distributions.learned.outcome import Center
from pmhist.distributions.learned.support import STEP_TOLERANCE, Support
from pmhist.fitting.bounds import as_bounds
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_number
from pmhist.sample.intervals import Intervals
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts

# A tie of fewer rows than this is left alone. So is a point mass with less than the first share of
# the rows, which hardly moves a fit, and rounding with less than the second on any one value.
_LEAST_TIE, _POINT_MASS, _COARSE_STEP = 10, 0.05, 0.2


def read_support(
    bounds: object, resolution: float | None, exact: Array, ranges: Intervals | None, center: Center
) -> Support:
    """``exact`` holds the rows whose value is known, and ``ranges`` the others."""
    support = Support(*as_bounds(bounds))
    if resolution is not None:
        support = _on_steps(support, as_number(resolution, "resolution", positive=True), exact)
    slack = STEP_TOLERANCE * support.step
    outside = np.count_nonzero((exact < support.low - slack) | (exact > support.high + slack))
    if ranges is not None:
        outside += np.count_nonzero(~_overlaps(ranges, support))
    if outside:
        raise ValueError(
            f"{outside:,} row(s) lie outside the bounds, {support.low:g} to {support.high:g}, or "
            "hold no possible value. Widen the bounds or correct those rows."
        )
    low, high = (np.abs(exact - end) <= slack for end in (support.low, support.high))
    if exact.size and ranges is None and (low | high).all() and not support.step:
        raise ValueError(
            "Every row lies on a bound, so there is no shape to learn. For an outcome with two "
            "values, use pm.Bernoulli."
        )
    _refuse_point_mass(support, exact[~(low | high)], exact.size + (len(ranges) if ranges else 0))
    if center == "mean":
        return replace(support, inflated=(bool(low.any()), bool(high.any())))
    if (low | high).any() and not support.step:
        raise ValueError(
            f"{np.count_nonzero(low | high):,} row(s) lie on a bound, where a quantile may stay "
            'whatever the predictors. Use center="mean", and read quantiles with conditional.'
        )
    return support


def _on_steps(support: Support, step: float, exact: Array) -> Support:
    """The steps pass through the rows, and the bounds move in to the nearest."""
    anchors = exact if exact.size else [end for _, end in support.ends] or [0.0]
    phases = np.divide(anchors, step) % 1
    rough, first, counts = np.unique(phases.round(2) % 1, return_index=True, return_counts=True)
    phase = phases[first[counts.argmax()]] if rough[counts.argmax()] else 0.0
    off = np.abs((exact / step - phase + 0.5) % 1 - 0.5) > STEP_TOLERANCE
    if off.any():
        raise ValueError(
            f"{off.sum():,} row(s), such as {exact[off][0]:.10g}, are not on steps of {step:g} "
            "with the others. Pass the finest step in the data, round those rows, or give each its "
            "own range with pmhist.Intervals."
        )
    origin = float(phase * step)
    low = origin + step * np.ceil((support.low - origin) / step - STEP_TOLERANCE)
    high = origin + step * np.floor((support.high - origin) / step + STEP_TOLERANCE)
    if not low < high:
        raise ValueError(f"The bounds hold fewer than two steps of {step:g}. Widen them.")
    return Support(float(low), float(high), step, origin)


def _overlaps(ranges: Intervals, support: Support) -> NDArray[np.bool_]:
    """Whether each range holds a step, or else a stretch, of the support."""
    if not support.step:
        return np.maximum(ranges.low, support.low) < np.minimum(ranges.high, support.high)
    low = ranges.low if ranges.closed == "right" else support.just_below(ranges.low, np)
    high = support.just_below(ranges.high, np) if ranges.closed == "left" else ranges.high
    ends = np.maximum(low, support.low - support.step), np.minimum(high, support.high)
    return np.less(*(support.step_index(each, np) for each in ends))


def _refuse_point_mass(support: Support, inside: Array, rows: int) -> None:
    """A density would grow a spike there, and read ``loc`` from it."""
    values, counts = np.unique(inside, return_counts=True)
    if counts.max(initial=0) < max(_LEAST_TIE, _POINT_MASS * rows):
        return
    masses = values
    if values.size > 1:
        masses = read_ties(ValueCounts.of_rows(inside), (support.low, support.high)).point_masses[0]
    sizes = np.where(np.isclose(values[:, None], masses, 1e-9, 0).any(axis=1), counts, 0)
    if sizes.max() >= max(_LEAST_TIE, _POINT_MASS * rows):
        value, share = values[sizes.argmax()], sizes.max() / rows
        ends = {values[-1]: f"(None, {value:g})", values[0]: f"({value:g}, None)"}
        remedy = (
            f"If that is the outcome's limit, pass bounds={ends[value]}. If those rows were cut "
            "off there, pass lower= or upper=."
            if value in ends
            else "If those rows were rounded or imputed, give their ranges with pmhist.Intervals. "
            "Otherwise model whether a row has that value with pm.Bernoulli, and the rest here."
        )
        if not support.step and not (inside % 1).any():
            remedy += " For whole numbers, add resolution=1."
        raise ValueError(
            f"observed has a point mass: {share:.0%} of the rows are {value:g}. {remedy}"
        )
    if not support.step and counts.max() >= _COARSE_STEP * rows:
        raise ValueError(
            f"observed comes in coarse steps: {counts.max() / rows:.0%} of the rows are "
            f"{values[counts.argmax()]:g}. Pass resolution={np.diff(values).min():.6g}, with "
            "bounds=(0, None) for counts or both bounds for a rating."
        )
