"""The pair plot of a multivariate density."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array
from pmhist.sample.rows import Sample

MASSES = (0.95, 0.8, 0.5)
BINS = 96


@np.errstate(all="ignore")
def plot_pairs(
    law: JointLaw,
    margins: Sequence[Law],
    names: Sequence[str],
    sample: Sample | None,
    columns: list[int],
) -> Any:
    """Marginals on the diagonal and contours below it."""
    draws = quasi_draws(law, 2**18)
    low, high = np.quantile(draws, [0.004, 0.996], axis=1)
    limits = np.c_[1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low]
    rows, weights = (None, None) if sample is None else sample.rows(about=3000)
    side = min(2.0 * len(columns) + 1, 14)
    _, axes = plt.subplots(
        len(columns), len(columns), figsize=(side, side), squeeze=False, layout="constrained"
    )
    for (i, j), ax in np.ndenumerate(axes):
        up, across = columns[i], columns[j]
        if j > i:
            ax.set_visible(False)
            continue
        if i == j:
            x = np.linspace(limits[across, 0], limits[across, 1], 400)
            ax.plot(x, margins[across].pdf(x), color="C0")
            if rows is not None:
                bins = np.linspace(x[0], x[-1], 40)
                ax.hist(rows[:, across], bins, weights=weights, density=True, color="0.85")
            ax.set(ylim=0, yticks=[])
        else:
            if rows is not None:
                ax.scatter(rows[:, across], rows[:, up], s=3, color="0.7", linewidths=0)
            _contours(ax, draws[[across, up]], limits[[across, up]])
            ax.set_ylim(limits[up])
            ax.set_ylabel(names[up], parse_math=False)
        ax.set_xlim(limits[across])
        ax.set_xlabel(names[across], parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
        ax.label_outer()
    return axes


def _contours(ax: Any, draws: Array, limits: Array) -> None:
    counts, *edges = np.histogram2d(draws[0], draws[1], bins=BINS, range=limits)
    heights = gaussian_filter(counts, 1.0)
    ranked = np.sort(heights, axis=None)[::-1]
    enclosed = np.searchsorted(np.cumsum(ranked), np.array(MASSES) * draws.shape[1])
    levels = np.unique(ranked[np.minimum(enclosed, ranked.size - 1)])
    middles = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    ax.contour(*middles, heights.T, levels, colors="C0", linewidths=[0.7, 1.1, 1.6])
