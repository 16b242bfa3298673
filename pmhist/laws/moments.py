"""Mean and standard deviation of any law, by integrating its quantile function."""

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array
from pmhist.numerics.interpolation import DEGREE


@np.errstate(all="ignore")
def mean_and_std(law: Law) -> tuple[float, float]:
    """Both are infinite or NaN, as in SciPy, where the tails are too heavy for them."""
    table = law.tables.quantile
    edges = np.unique(np.clip(table.locator.edges, -0.5, 0.5))
    # Gauss's rule is exact for the square of a piece.
    nodes, weights = np.polynomial.legendre.leggauss(DEGREE + 1)
    half = np.diff(edges)[:, None] / 2
    tails = (edges[:-1, None] + half * (nodes + 1)).ravel()
    mass = (half * weights).ravel()
    lower, median, upper = table(np.array([1e-3, 0.5, -1e-3]))
    unit = upper - lower
    x = (np.clip(table(tails), *law.support) - median) / unit
    x, mass, tails = x[mass > 1e-300], mass[mass > 1e-300], tails[mass > 1e-300]
    remote = np.abs(tails) < 1e-100
    mean = _total(np.maximum(x, 0) * mass, remote) - _total(np.maximum(-x, 0) * mass, remote)
    variance = _total((x - mean) * mass * (x - mean), remote) if np.isfinite(mean) else abs(mean)
    return float(median + unit * mean), float(unit * np.sqrt(variance))


def _total(terms: Array, remote: np.ndarray) -> float:
    """The sum, or infinity when the remotest tail still adds to it."""
    return np.inf if terms[remote].sum() > 0.01 * terms.sum() else terms.sum()
