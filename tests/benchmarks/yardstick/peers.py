"""What a Python user would pick instead, each at its defaults: sample in, pdf out.

Needs `KDEpy`, `arviz` and `pyvinecopulib`.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from arviz_stats.base import array_stats
from KDEpy.bw_selection import improved_sheather_jones
from pyvinecopulib.core import Kde1d
from scipy import stats

from .targets import Array, Curve


def scipy_kde(sample: Array) -> Curve:
    return stats.gaussian_kde(sample).pdf


def kdepy_isj(sample: Array) -> Curve:
    """KDEpy's bandwidth with an exact kernel sum, so that its grid costs it no accuracy."""
    bandwidth = improved_sheather_jones(sample[:, None])
    return stats.gaussian_kde(sample, bandwidth / sample.std(ddof=1)).pdf


def arviz_kde(sample: Array) -> Curve:
    grid, heights, _ = array_stats.kde(sample)
    heights = heights / np.trapezoid(heights, grid)
    return lambda x: np.interp(x, grid, heights, left=0, right=0)


def kde1d(sample: Array) -> Curve:
    estimate = Kde1d()
    estimate.fit(sample)
    return estimate.pdf


PEERS: dict[str, Callable[[Array], Curve]] = {
    "scipy": scipy_kde,
    "kdepy": kdepy_isj,
    "arviz": arviz_kde,
    "kde1d": kde1d,
}
