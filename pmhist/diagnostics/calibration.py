"""Significance tests of whether the observations look like draws from the model."""

from itertools import product

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from scipy import special, stats

from pmhist.diagnostics.placement import LooPit
from pmhist.diagnostics.report import Finding
from pmhist.numerics.arrays import Array

_MOST_LEVELS = 12
# Where a failed calibration is looked for: round levels, since the message quotes them.
_TAIL_AREAS = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.25)
_INTERVALS = (0.2, 0.5, 0.8, 0.9, 0.98)
_NEW_SHAPE = (
    "If spread and trend pass, the likelihood has the wrong shape, location or scale: free its loc "
    "and scale, or use pmhist.Learned."
)


def calibration(placed: LooPit, level: float) -> Finding:
    """ArviZ's test that the LOO-PIT values are uniform, which is most alert in the tails."""
    p, *_ = array_stats.uniformity_test(placed.pit)
    cover50, cover90 = (np.mean(np.abs(placed.pit - 0.5) < half) for half in (0.25, 0.45))
    message = (
        f"LOO 50% and 90% intervals hold {cover50:.0%} and {cover90:.0%} of the observations, and "
        f"{np.mean(placed.pit > 0.5):.0%} lie above their median"
    )
    if p < level:
        message = f"{_worst_miss(placed.pit)}. {message}"
    advice = f"{_NEW_SHAPE} az.plot_loo_pit(report.idata) shows where it fails."
    return Finding.of_test("calibration", float(p), level, message, advice, float(cover90))


def discrepancy(placed: LooPit, level: float, rng: np.random.Generator) -> Finding:
    """A posterior predictive test on the L1 distance, over cells of equal predicted probability.

    By Scheffe's identity, half that distance is the largest error in the probability of any union
    of cells. Each replicated data set is placed among the others and measured in the same way.
    """
    rows = placed.pit.size
    cells = max(round(1.5 * rows ** (1 / 3)), 2)
    replicates = placed.replicates[:: max(len(placed.replicates) // 500, 1)]
    order = np.lexsort((rng.random(replicates.shape), replicates), axis=0)
    positions = np.empty(order.shape)
    ranks = np.arange(len(order))[:, None] + rng.random(order.shape)
    np.put_along_axis(positions, order, ranks / len(order), axis=0)

    observed = _l1_from_uniform(placed.pit, cells)
    expected = np.array([_l1_from_uniform(replicate, cells) for replicate in positions])
    p = (1 + np.sum(expected >= observed)) / (1 + expected.size)
    message = (
        f"L1 distance {observed:.2f} from the model on {cells} cells; "
        f"replicated data give {expected.mean():.2f}"
    )
    advice = f"{_NEW_SHAPE} plot_ppc(report) shows the data over the replicates."
    return Finding.of_test("l1", p, level, message, advice, observed)


def spread(placed: LooPit, predictors: dict[str, Array], level: float) -> Finding:
    """Whether the size of the errors follows a predictor in a way that the model ignores."""
    # The logarithm of the two-sided tail area stresses large errors, as a variance does.
    sizes = -np.log(2 * np.minimum(placed.pit, 1 - placed.pit) + 0.02)
    advice = "Model the scale, as in scale=pm.math.exp(c + d * x), or take logs of the outcome."
    scores = {"The size of the errors changes": sizes}
    return _pattern("spread", "size", scores, predictors, level, advice)


def shape(placed: LooPit, predictors: dict[str, Array], level: float) -> Finding:
    """Whether the skew or the tails of the errors follow a predictor: Neyman's smooth test."""
    # These Legendre polynomials are orthogonal to those that a location and a scale move most.
    scores = {
        f"The {aspect} of the errors changes": special.eval_legendre(degree, 2 * placed.pit - 1)
        for aspect, degree in (("skew", 3), ("tail weight", 4))
    }
    advice = "If spread and trend pass, let the shape follow that predictor: use pmhist.Learned."
    return _pattern("shape", "shape", scores, predictors, level, advice)


def trend(placed: LooPit, predictors: dict[str, Array], level: float) -> Finding:
    """Whether the errors are high for some values of a predictor and low for others."""
    advice = "The location misses something: add that predictor, or a curve in it."
    scores = {"The errors rise or fall": placed.pit}
    return _pattern("trend", "sign", scores, predictors, level, advice)


def _worst_miss(pit: Array) -> str:
    """The tail, interval or median whose count of observations is least likely, in words."""
    # Each has its probability, its rows, where they lie, and the fault if too many or too few do.
    regions = [(0.5, pit > 0.5, "above their median", "median is too", "low", "high")]
    for area in _TAIL_AREAS:
        below, above = (f"their {100 * end:g}% quantile" for end in (area, 1 - area))
        regions += [
            (area, pit < area, f"below {below}", "lower tail is too", "light", "heavy"),
            (area, pit > 1 - area, f"above {above}", "upper tail is too", "light", "heavy"),
        ]
    for prob in _INTERVALS:
        inside = np.abs(pit - 0.5) < prob / 2
        regions.append((prob, inside, "in it", f"{prob:.0%} interval is too", "wide", "narrow"))

    def surprise(prob: float, rows: NDArray[np.bool_]) -> float:
        # The likelihood ratio still ranks gross misses, whose p-values would all round to zero.
        return special.rel_entr([rows.mean(), 1 - rows.mean()], [prob, 1 - prob]).sum()

    prob, rows, where, part, too_many, too_few = max(regions, key=lambda each: surprise(*each[:2]))
    count, expected = rows.sum(), prob * pit.size
    rounded = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
    return (
        f"The model's {part} {too_many if count > expected else too_few}: {count:,} of "
        f"{pit.size:,} observations lie {where}, where it expects {rounded}"
    )


def _l1_from_uniform(positions: Array, cells: int) -> float:
    counts = np.bincount(np.minimum(positions * cells, cells - 1).astype(np.intp), minlength=cells)
    # Whole numbers until the end, so that equal distances compare equal.
    return float(np.abs(counts * cells - positions.size).sum() / (cells * positions.size))


def _pattern(
    test: str,
    aspect: str,
    scores: dict[str, Array],
    predictors: dict[str, Array],
    level: float,
    advice: str,
) -> Finding:
    """The predictor that best explains any scores, its Bonferroni p-value and its R-squared."""
    results = [(1.0, 0.0, "")]
    for (change, own), (name, values) in product(scores.items(), predictors.items()):
        basis, centred = _basis(values), own - own.mean()
        coefficients, _, terms, _ = np.linalg.lstsq(basis, centred)
        if terms > 1:
            share = float(np.sum((basis @ coefficients) ** 2) / np.sum(centred**2))
            p = stats.chi2.sf((own.size - 1) * share, terms - 1)
            results.append((p, share, f"{change} with {name}"))
    p, share, message = min(results, key=lambda result: (result[0], -result[1]))
    p = min(p * len(predictors) * len(scores), 1.0)
    message = message if p < level else f"The {aspect} of the errors follows no predictor"
    return Finding.of_test(test, p, level, message, advice, share)


def _basis(values: Array) -> Array:
    """Indicators for a few well-filled levels, and otherwise a cubic in the ranks."""
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if levels.size <= _MOST_LEVELS:
        # One odd observation in a level of its own would look like a pattern.
        common = np.eye(levels.size)[codes][:, counts >= 5]
        return np.column_stack([np.ones(values.size), common * (np.sum(counts >= 5) > 1)])
    return np.vander(stats.rankdata(values) / values.size - 0.5, 4)
