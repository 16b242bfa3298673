"""Whether the data have bent a template further than its own rows allow."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from xarray import DataTree

from pmhist.diagnostics.report import Finding

# Along a direction that keeps more of its prior variance, the mean is mostly Monte Carlo error.
_MOST_VARIANCE = 0.6


def template_conflict(idata: DataTree, name: str, level: float) -> Iterator[Finding]:
    """A test of prior-data conflict, if ``name`` is a `Templates` with an estimated template.

    The shapes have a standard normal prior. Where their posterior variance is ``v``, the posterior
    mean of a right model has the variance ``1 - v``.
    """
    shapes, dim = idata["posterior"].to_dataset().get(f"{name}_shapes"), f"{name}_estimated"
    if shapes is None or dim not in shapes.dims:
        return
    draws = shapes.transpose("chain", "draw", dim, ...).values
    means = draws.mean(axis=(0, 1))
    variances, axes = np.linalg.eigh(np.cov(draws.reshape(-1, means.size).T))
    is_informed = variances < _MOST_VARIANCE
    squares = (means.ravel() @ axes[:, is_informed]) ** 2 / (1 - variances[is_informed])
    p = stats.chi2.sf(squares.sum(), squares.size) if squares.size else 1.0
    most_bent = str(shapes[dim].to_numpy()[np.linalg.norm(means, axis=1).argmax()])
    yield Finding.of_test(
        "templates",
        p,
        level,
        f"The data bend the templates, {most_bent!r} most, by a chi-square of {squares.sum():.1f} "
        f"in {squares.size} direction(s)",
        "That is more than their rows allow, so the fractions are biased. Add a template for any "
        "missing component, or correct the simulation.",
        float(squares.sum()),
    )
