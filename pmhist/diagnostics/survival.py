"""Survival and hazard curves, of a model and of censored rows themselves."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import stats
from xarray import DataTree

from pmhist.density.plot import as_text, new_axes
from pmhist.diagnostics import groups
from pmhist.diagnostics.band import plot_band
from pmhist.diagnostics.conditionals import conditional
from pmhist.diagnostics.graph import Predictors
from pmhist.numerics.arrays import Array, below
from pmhist.sample.intervals import Intervals
from pmhist.sample.turnbull import turnbull

_MOST_CURVES = 12


def plot_survival(
    idata: DataTree,
    model: pm.Model | None = None,
    *,
    at: Predictors | None = None,
    times: ArrayLike | None = None,
    hazard: bool = False,
    var_name: str | None = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Draw a `Learned` variable's survival or hazard curve, with its band, for each row of ``at``.

    Parameters
    ----------
    idata : xarray.DataTree
        What ``pm.sample`` returned.
    model : pm.Model, optional
        Its model; by default, that of the enclosing ``with`` block.
    at : mapping, DataFrame or array_like, optional
        The predictors of each curve, as in `conditional`. A model with none needs none.
    times : array_like, optional
        Where to evaluate. By default, over the range of the observations.
    hazard : bool
        Whether to draw the hazard in place of the survival function.
    var_name, prob
        As in `conditional`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Examples
    --------
    >>> plot_survival(idata, model, at={"treated": [0, 1]})  # doctest: +SKIP
    """
    law = conditional(idata, model, at=at, var_name=var_name, prob=prob, draws=400)
    if law.shape[1:] or np.prod(law.shape) > _MOST_CURVES:
        raise ValueError(
            f"That would be {np.prod(law.shape):,} curves. Give the predictors of at most "
            f"{_MOST_CURVES} in at=. plot_ppc draws the curve of all rows together."
        )
    if times is None:
        observed = groups.observations(idata, law.name)
        times = np.linspace(observed.min(), observed.max(), 100)
    curves = law.hazard(times) if hazard else law.survival(times)
    ax = new_axes(ax)
    rows = [curves.isel(row=i) for i in range(*law.shape)] if law.shape else [curves]
    for number, curve in enumerate(rows):
        given = (f"{key} = {each.item()}" for key, each in curve.coords.items() if not each.ndim)
        plot_band(ax, curve["time"], curve, as_text(", ".join(given) or f"row {number}"))
    ax.legend(title=f"mean, with {100 * prob:g}% band", fontsize="small", title_fontsize="small")
    ax.set(xlabel=as_text(law.name), ylabel="hazard" if hazard else "survival", ylim=(0, None))
    return ax


def plot_censored_check(rows: Intervals, replicates: Array, name: str, ax: Axes) -> Axes:
    """The rows' own survival curve over the range of those of uncensored replicates."""
    ends = np.r_[rows.low, rows.high]
    grid = np.linspace(ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max(), 200)
    shares = [1 - np.searchsorted(np.sort(each), grid, "right") / each.size for each in replicates]
    for mass, alpha in ((0.9, 0.25), (0.5, 0.45)):
        bottom, top = np.quantile(shares, [0.5 - mass / 2, 0.5 + mass / 2], axis=0)
        ax.fill_between(
            grid, bottom, top, color="C0", alpha=alpha, lw=0, label=f"{mass:.0%} of replicates"
        )
    style: dict[str, Any] = {"color": ax.xaxis.label.get_color(), "where": "post"}
    if (rows.is_exact | np.isinf(rows.high)).all() and np.isfinite(rows.low).all():
        times = np.where(~rows.is_exact & rows.includes[0], below(rows.low), rows.low)
        curve = stats.ecdf(stats.CensoredData.right_censored(times, ~rows.is_exact)).sf
        ax.step(curve.quantiles, curve.probabilities, label="Kaplan-Meier", **style)
        with warnings.catch_warnings(action="ignore"):  # It has no interval once it is zero.
            interval = curve.confidence_interval(0.9)
        for end, label in ((interval.low, "its 90% interval"), (interval.high, None)):
            ax.step(end.quantiles, end.probabilities, ls=":", lw=1, label=label, **style)
    else:
        ax.plot(*turnbull(rows), "o-", ms=2, color=style["color"], label="Turnbull's estimate")
    ax.set(xlabel=as_text(name), ylabel="share of rows above", ylim=(0, 1.02))
    ax.legend(fontsize="small", loc="upper right")
    return ax
