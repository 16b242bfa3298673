"""From ``bounds``, ``resolution`` and the observations to a `Support`, or to what is wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph.basic import Variable
from pytensor.tensor.sharedvar import TensorSharedVariable

from pmhist.distributions.learned.data import training_values
from pmhist.distributions.learned.observations import as_floats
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
# A step with this many times the rows of either neighbour is a point mass.
_TOWER = 10


def read_support(
    bounds: object, resolution: float | None, exact: Array, ranges: Intervals | None, center: Center
) -> Support:
    """``exact`` holds the rows whose value is known, and ``ranges`` the others."""
    support = Support(*as_bounds(bounds))
    if resolution is not None:
        support = _on_steps(support, as_number(resolution, "resolution", positive=True), exact)
    refuse_outside(support, exact, ranges)
    low, high = support.is_on(exact, support.low), support.is_on(exact, support.high)
    if exact.size and ranges is None and (low | high).all():
        raise ValueError(
            "Every row lies on a bound, so there is no shape to learn. For an outcome with two "
            "values, use pm.Bernoulli."
        )
    if support.step and exact.size:
        _refuse_towering_step(support, exact)
    else:
        _refuse_ties(support, exact[~(low | high)])
    if center == "mean":
        return replace(support, inflated=(bool(low.any()), bool(high.any())))
    if (low | high).any() and not support.step:
        raise ValueError(
            f"{np.count_nonzero(low | high):,} row(s) lie on a bound, where a quantile may stay "
            "whatever the predictors. If they were rounded to it, as times are to whole days, pass "
            'resolution=. Otherwise use center="mean", and read quantiles with conditional.'
        )
    return support


def refuse_outside(support: Support, exact: Array, ranges: Intervals | None) -> None:
    """Such rows would have no likelihood."""
    slack = STEP_TOLERANCE * support.step
    outside = np.count_nonzero((exact < support.low - slack) | (exact > support.high + slack))
    if ranges is not None:
        outside += np.count_nonzero(~_overlaps(ranges, support))
    if outside:
        raise ValueError(
            f"{outside:,} row(s) lie outside the bounds, {support.low:g} to {support.high:g}, or "
            "hold no possible value. Widen the bounds or correct those rows."
        )


def as_whole(observed: Any, resolution: Any, model: pm.Model) -> Any:
    """Round what is whole but for rounding error, since PyMC would truncate it to its type."""
    is_batch = isinstance(observed, Variable) and not isinstance(observed, TensorSharedVariable)
    if observed is None or resolution is None or is_batch:
        return observed
    values = as_floats(training_values(observed, model))
    errors = np.abs(values - values.round())
    if as_number(resolution, "resolution") % 1 or (errors > STEP_TOLERANCE).any():
        return observed
    if isinstance(observed, Variable):
        return pt.round(observed) if observed.dtype.startswith("float") else observed
    return np.round(observed) if (errors > 0).any() else observed


def _on_steps(support: Support, step: float, exact: Array) -> Support:
    """The steps pass through the rows, and the bounds move in to the nearest."""
    anchors = exact if exact.size else [end for _, end in support.ends] or [0.0]
    phases = np.divide(anchors, step) % 1
    rough, first, counts = np.unique(phases.round(2) % 1, return_index=True, return_counts=True)
    origin = float(anchors[first[counts.argmax()]] % step) if rough[counts.argmax()] else 0.0
    origin = (
        round(origin) if step % 1 == 0 and abs(origin - round(origin)) <= STEP_TOLERANCE else origin
    )
    off = np.abs(((exact - origin) / step + 0.5) % 1 - 0.5) > STEP_TOLERANCE
    if off.any():
        raise ValueError(
            f"{off.sum():,} row(s), such as {exact[off][0]:.10g}, are not on steps of {step:g} "
            "with the others. Pass the finest step in the data, round those rows, or give each its "
            "own range with pmhist.Intervals."
        )
    steps = Support(step=step, origin=origin)
    low = origin + step * np.ceil((support.low - origin) / step - STEP_TOLERANCE)
    high = origin + step * steps.step_index(support.high, np)
    # A bound that is a step stays as it was given, lest draws pass it by a float.
    low, high = (
        given if np.isinf(given) or steps.is_on(own, given) else own
        for given, own in ((support.low, low), (support.high, high))
    )
    if not low < high:
        raise ValueError(f"The bounds hold fewer than two steps of {step:g}. Widen them.")
    return Support(float(low), float(high), step, origin)


def _overlaps(ranges: Intervals, support: Support) -> NDArray[np.bool_]:
    """Whether each range holds a step, or else a stretch, of the support."""
    if not support.step:
        return np.maximum(ranges.low, support.low) < np.minimum(ranges.high, support.high)
    low, high = support.half_open(ranges.low, ranges.high, ranges.includes, np)
    ends = np.maximum(low, support.low - support.step), np.minimum(high, support.high)
    return np.less(*(support.step_index(each, np) for each in ends))


def _refuse_ties(support: Support, inside: Array) -> None:
    """A density would grow a spike on a point mass or a coarse step, and read ``loc`` from it."""
    values, counts = np.unique(inside, return_counts=True)
    least = max(_LEAST_TIE, _POINT_MASS * inside.size)
    if counts.max(initial=0) < least:
        return
    masses = values
    if values.size > 1:
        masses = read_ties(ValueCounts.of_rows(inside), (support.low, support.high)).point_masses[0]
    sizes = np.where(np.isclose(values[:, None], masses, 1e-9, 0).any(axis=1), counts, 0)
    if sizes.max() >= least:
        hint = " For whole numbers, add resolution=1." * (not (inside % 1).any())
        raise ValueError(_point_mass(support, values, sizes.argmax(), sizes.max()) + hint)
    if counts.max() >= _COARSE_STEP * inside.size:
        raise ValueError(
            f"observed comes in coarse steps: {counts.max():,} rows are "
            f"{values[counts.argmax()]:g}. Pass resolution={np.diff(values).min():.6g}, with "
            "bounds=(0, None) for counts or both bounds for a rating. If only some rows were "
            "rounded, give their ranges with pmhist.Intervals."
        )


def _refuse_towering_step(support: Support, exact: Array) -> None:
    """Steps bound the likelihood, so only what the law cannot come near is refused."""
    index, counts = np.unique(support.step_index(exact, np), return_counts=True)
    values, touches = support.origin + support.step * index, np.diff(index) == 1
    beside = np.maximum(np.r_[0, counts[:-1] * touches], np.r_[counts[1:] * touches, 0])
    least = np.where(
        np.isin(index, index[:1]) | np.isin(index, index[-1:]), _POINT_MASS, _COARSE_STEP
    )
    towers = (counts >= np.maximum(_LEAST_TIE, least * exact.size)) & (counts > _TOWER * beside)
    towers &= ~(support.is_on(values, support.low) | support.is_on(values, support.high))
    if towers.any():
        at = np.argmax(counts * towers)
        raise ValueError(_point_mass(support, values, at, counts[at]))


def _point_mass(support: Support, values: Array, at: Any, rows: int) -> str:
    value, start = values[at], f"observed has a point mass: {rows:,} rows are {values[at]:g}."
    if value == values[0] and np.isinf(support.low):
        bounds, limit = (value, support.high), "lower"
    elif value == values[-1] and np.isinf(support.high):
        bounds, limit = (support.low, value), "upper"
    else:
        return (
            f"{start} If those rows were rounded, imputed or cut off, give their ranges with "
            "pmhist.Intervals. Otherwise model whether a row has that value with pm.Bernoulli, and "
            "the rest here."
        )
    pair = ", ".join(f"{end:g}" if np.isfinite(end) else "None" for end in bounds)
    return (
        f"{start} If that is the outcome's limit, pass bounds=({pair}). If those rows were cut off "
        f"there, pass {limit}=."
    )
