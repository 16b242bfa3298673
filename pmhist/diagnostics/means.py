"""Whether the model's group means and slopes are those of the data."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, stats

from pmhist.diagnostics.placement import LooPit
from pmhist.diagnostics.report import Finding
from pmhist.numerics.arrays import Array

# A mean of fewer rows is too far from normal to be tested.
_LEAST_ROWS = 10


def means(placed: LooPit, predictors: dict[str, Array], level: float) -> Finding:
    """Least squares on the residuals from the predicted means, with robust standard errors.

    A likelihood may read its location from an edge or a mode, and miss the mean by far. Where the
    parameters were fitted to the same rows, the test is conservative.
    """
    fitted = placed.replicates.mean(axis=0)
    residuals, replicated = placed.values - fitted, placed.replicates[:200] - fitted
    labels, blocks = zip(*_contrasts(predictors, residuals.size), strict=True)
    names, contrasts = [name for each in labels for name in each], sparse.vstack(blocks).tocsr()
    gaps, squared = contrasts @ residuals, contrasts.power(2)
    # A skewed sample that lacks its long tail understates its own variance, so the model has a say.
    variances = np.maximum(squared @ residuals**2, np.median(squared @ replicated.T**2, axis=1))
    scores = np.abs(gaps) / np.sqrt(np.where(variances > 0, variances, np.inf))
    worst = int(np.argmax(np.nan_to_num(scores)))
    p = min(2 * stats.norm.sf(np.nan_to_num(scores[worst])) * scores.size, 1.0)
    message = (
        f"The data's {names[worst]} is {abs(gaps[worst]):.3g} "
        f"{'above' if gaps[worst] > 0 else 'below'} the model's, or {scores[worst]:.1f} standard "
        "errors"
        if p < level
        else "The model's means and slopes agree with the data's"
    )
    advice = (
        "Do not read the location as the mean. Add any term that it lacks; otherwise the "
        "likelihood has the wrong shape for some rows: use pmhist.Learned."
    )
    return Finding.of_test("means", p, level, message, advice, float(scores[worst]))


def _contrasts(
    predictors: dict[str, Array], rows: int
) -> Iterator[tuple[list[str], sparse.sparray]]:
    """Names, and the weights on the rows that estimate each: the mean, slopes and group means."""
    yield ["mean"], sparse.csr_array(np.full((1, rows), 1 / rows))
    for name, values in predictors.items():
        levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        centred = values - values.mean()
        if rows - counts.max() >= _LEAST_ROWS:
            yield [f"slope on {name}"], sparse.csr_array(centred[None] / (centred @ centred))
        kept = np.flatnonzero(counts >= _LEAST_ROWS)
        if levels.size > 2 and counts[kept].sum() > rows / 2:
            weights = sparse.csr_array((1 / counts[codes], (codes, np.arange(rows))))
            yield [f"mean where {name} is {each:g}" for each in levels[kept]], weights[kept]
