"""Whether the rows behind a fitted density can bear what the model asks of it."""

from typing import Any

import numpy as np
from scipy import stats

from pmhist.density.base import Density
from pmhist.diagnostics.graph import FittedLikelihood
from pmhist.diagnostics.report import Finding
from pmhist.estimators.modified import ModifiedTally
from pmhist.estimators.shifted import ShiftedTally
from pmhist.laws.reweighted import cell_edges
from pmhist.numerics.arrays import Array, Indices


def within_reach(
    likelihood: FittedLikelihood | None, rows: int, rng: np.random.Generator
) -> Indices | slice:
    """The index of as many observations as a fitted density's shape can answer for.

    A density from m rows is a little wrong in shape, as the model allows. A test of shape on more
    than about m / 2 observations would mostly find that.
    """
    if likelihood is None or likelihood.known:
        return slice(None)
    return rng.permutation(rows)[: max(int(likelihood.density.tally.informative_rows / 2), 10)]


def sample_size(likelihood: FittedLikelihood, observed: Any, rows: int) -> Finding:
    """Whether the density's own error is the larger one, and the posterior ignores it."""
    density = likelihood.density
    if density.was_estimated_from(observed):
        message = "The density was estimated from the very observations that it explains."
        advice = "Intervals are too narrow and LOO too kind. Use pmhist.Learned instead."
        return Finding.of("sample size", True, message, advice, np.inf)
    fitted = density.tally.informative_rows
    # A density from m rows is misplaced by about as much as a location inferred from m rows.
    factor = float(np.sqrt(1 + rows / fitted))
    message = f"A density from {fitted:,.0f} rows explains {rows:,} observations; "
    if likelihood.known:
        message += f"an intercept's interval should be about {factor:.2f} times as wide."
    else:
        message += (
            f"allowing for that has widened an intercept's interval about {factor:.2f} times."
        )
    advice = (
        "Gather more calibration rows, or carry their uncertainty into the posterior: with an "
        "observed pmhist.Fitted that infers loc or scale and is not known=True, or with "
        "pmhist.Learned(..., sample=calibration)."
    )
    too_few = likelihood.known and rows > fitted * (1 + 1e-9)
    return Finding.of("sample size", too_few, message, advice, factor)


def tails(density: Density, least: Array, most: Array, level: float) -> Finding:
    """Whether more observations fall where the density had no rows than chance would put there.

    An error counts if all of its rounding interval, from ``least`` to ``most``, lies there.
    """
    lows, highs = _empty_stretches(density)
    stretch = np.searchsorted(lows, least, side="right") - 1
    count = int(np.count_nonzero(most < highs[stretch]))
    # Each stretch lies between neighbouring rows of the m, and such gaps have Dirichlet masses.
    chance = stats.betabinom(
        most.size, lows.size, max(density.tally.independent_rows + 1 - lows.size, 1)
    )
    p = chance.pmf(np.arange(count, most.size + 1)).sum().clip(0, 1)
    share = count / most.size
    message = (
        f"{share:.1%} of the observations lie where the density had no data and rests on its "
        f"reference; chance gives {chance.mean() / most.size:.1%}"
    )
    advice = (
        "The calibration rows do not cover these data. Free loc and scale, calibrate over the "
        "conditions that you now observe, or use pmhist.Learned."
    )
    return Finding.of_test("tails", p, level, message, advice, share)


@np.errstate(all="ignore")
def _empty_stretches(density: Density) -> tuple[Array, Array]:
    """The sorted ends of the intervals with no rows: both tails, and empty cells between."""
    assert density.extent is not None
    low, high = density.extent
    tally, lows, highs = density.tally, np.empty(0), np.empty(0)
    if isinstance(tally, ModifiedTally) and tally.cells > 2:
        edges = cell_edges(tally.reference, tally.cells)
        empty = tally.counts[1:-1] == 0
        lows, highs = edges[:-1][empty], edges[1:][empty]
    elif isinstance(tally, ShiftedTally):
        reach = tally.lattice.shifts
        before = np.flatnonzero(np.diff(tally.keys) >= 2 * reach)
        lows = tally.lattice.edges(tally.keys[before] + reach)
        highs = tally.lattice.edges(tally.keys[before + 1] - reach + 1)
    inside = (lows >= low) & (highs <= high)
    return np.r_[-np.inf, lows[inside], np.nextafter(high, np.inf)], np.r_[
        low, highs[inside], np.inf
    ]
