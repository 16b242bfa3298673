"""The few functions that NumPy and PyTensor name differently or do not have."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from pmhist.numerics.locator import Locator


def ndtr(z: Any, xp: ModuleType) -> Any:
    """The standard normal cdf."""
    return special.ndtr(z) if xp is np else 0.5 * xp.erfc(-z / np.sqrt(2))


def ndtri(u: Any, xp: ModuleType) -> Any:
    """The standard normal quantile, kept finite at 0 and 1."""
    u = xp.clip(u, 1e-300, 1 - 1e-16)
    return special.ndtri(u) if xp is np else -np.sqrt(2) * xp.erfcinv(2 * u)


def stdtr(df: float, t: Any, xp: ModuleType) -> Any:
    """Student's cdf, to absolute precision."""
    if xp is np:
        return special.stdtr(df, t)
    square = t * t + 1e-40  # The gradient of the incomplete beta function is infinite at zero.
    return 0.5 + 0.5 * xp.sign(t) * xp.betainc(0.5, df / 2, square / (df + square))


def stdtrit(df: float, u: Any, xp: ModuleType) -> Any:
    """Student's quantile, kept finite at 0 and 1."""
    tail = xp.maximum(2 * xp.minimum(u, 1 - u), 1e-16)
    share = (special if xp is np else xp).betaincinv(df / 2, 0.5, tail)
    return xp.sign(u - 0.5) * xp.sqrt(df * (1 - share) / share)


def log_sum(terms: Any, xp: ModuleType) -> Any:
    """The logarithm of the sum of ``exp(terms)`` down the rows."""
    if xp is not np:
        return xp.logsumexp(terms, axis=0)
    # SciPy's logsumexp makes several more passes, and exp is slow where it underflows.
    top = terms.max(axis=0)
    gaps = terms - top
    return top + np.log(np.exp(gaps.clip(-500.0, out=gaps), out=gaps).sum(axis=0))


def squared_lengths(z: Any, xp: ModuleType) -> Any:
    """The sums of squares along the middle of three axes."""
    return np.einsum("kdn,kdn->kn", z, z) if xp is np else (z * z).sum(axis=1)


def choose(masses: Any, u: Any, xp: ModuleType) -> Any:
    """Turn uniform draws into indices drawn in proportion to constant ``masses``."""
    edges = np.cumsum(masses) / np.sum(masses)
    # For many draws from a forest's components, the guide table saves a third of the time.
    is_many = xp is np and u.size > 10 * len(masses)
    index = Locator(edges).locate(u) if is_many else xp.searchsorted(edges, u, side="right")
    return xp.minimum(index, len(masses) - 1)


def replace_rows(x: Any, rows: Any, new: Any, dim: int, xp: ModuleType) -> Any:
    """A copy of ``x``, which has ``dim`` rows, with ``new`` in place of the given ones."""
    if len(rows) in (0, dim):
        return new if len(rows) else x
    # Joining and then reordering would do, but PyTensor 3.4 turns descending indices into a
    # reversed slice, and reads the wrong end of that when a single row is asked for.
    source = np.zeros(dim, np.intp)
    source[rows] = np.arange(len(rows))
    return xp.where(np.isin(np.arange(dim), rows)[:, None], new[source], x)
