"""The posterior predictive overlay, and the ratio of a density to its reference."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter, MaxNLocator, NullLocator
from numpy.typing import ArrayLike
from xarray import DataTree

from pmhist.adapters.adapt import ReferenceLike, as_law
from pmhist.density.plot import as_text, bar_edges, curve_points, new_axes, view_limits
from pmhist.density.univariate import UnivariateDensity
from pmhist.diagnostics import groups
from pmhist.diagnostics.bambi_fits import AnyModel, unwrapped
from pmhist.diagnostics.censoring import stored_intervals
from pmhist.diagnostics.draws import SAMPLE_DIMS
from pmhist.diagnostics.report import Report
from pmhist.diagnostics.survival import plot_censored_check
from pmhist.numerics.arrays import Array, Seed

type Axis = tuple[Callable[[Any], Any], Callable[[Any], Any]]

# Data that span more interquartile ranges than this would be crushed on a linear axis.
_WIDEST_LINEAR = 12


def plot_ppc(
    idata: DataTree | Report,
    model: AnyModel | None = None,
    *,
    var_name: str | None = None,
    bins: ArrayLike | None = None,
    ax: Axes | None = None,
    rng: Seed = 0,
) -> Axes:
    """Draw the observations' histogram over the range of those of replicated data sets.

    With heavy tails the horizontal axis is linear about the median and logarithmic beyond, and the
    vertical one shows square roots. The bulk and every outlier then stay in view. For censored
    rows it draws survival curves instead, with that of Kaplan and Meier or of Turnbull.

    Parameters
    ----------
    idata : xarray.DataTree or Report
        What ``pm.sample`` or `check` returned. It is not changed.
    model : pm.Model or bambi.Model, optional
        Needed if ``idata`` has no predictive draws; by default, the enclosing model.
    var_name : str, optional
        The observed variable, where there are several. All its entries are pooled.
    bins : array_like, optional
        The edges of the bars, on a linear axis: to give several panels the same ones.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.
    rng : int or numpy.random.Generator
        The seed of any predictive draws.

    Examples
    --------
    >>> import arviz as az, numpy as np, pmhist
    >>> y = np.random.default_rng(0).standard_cauchy((1, 101, 300))
    >>> idata = az.from_dict({
    ...     "posterior": {"mu": np.zeros((1, 100))},
    ...     "posterior_predictive": {"y": y[:, 1:]},
    ...     "observed_data": {"y": y[0, 0]},
    ... })
    >>> pmhist.diagnostics.plot_ppc(idata).get_xlabel()
    'y (tails compressed)'
    """
    idata = idata.idata if isinstance(idata, Report) else idata
    name = groups.only_name(idata, var_name)
    idata, model = unwrapped(idata, model, 400, rng)
    observed = groups.observations(idata, name).ravel()
    if "posterior_predictive" not in idata.children:
        idata = groups.thinned(idata, 400)
    idata = groups.with_predictive(idata, model, [name], rng)
    draws = idata["posterior_predictive"][name].transpose(*SAMPLE_DIMS, ...).values
    replicates = draws.reshape(-1, observed.size)
    replicates = replicates[:: max(len(replicates) // 400, 1)]
    if (rows := stored_intervals(idata, name)) is not None:
        return plot_censored_check(rows, replicates, name, new_axes(ax))

    low, high = np.quantile(replicates[:50], [0.005, 0.995], method="lower")
    low, high = min(low, observed.min()), max(high, observed.max())
    axis = _compressed_axis(observed, low, high) if bins is None else None
    if bins is not None:
        edges = np.histogram_bin_edges(observed, bins)
    elif axis is None:
        edges = bar_edges(observed, low, high)
    else:
        count = int(np.clip(3 * observed.size**0.4, 20, 80))
        edges = axis[1](np.linspace(axis[0](low), axis[0](high), count + 1))
        edges[[0, -1]] = low, high
    shares = np.array([np.histogram(row, edges)[0] for row in replicates]) / observed.size

    ax = new_axes(ax)
    for mass, alpha in ((0.9, 0.25), (0.5, 0.45)):
        bottom, top = np.quantile(shares, [0.5 - mass / 2, 0.5 + mass / 2], axis=0)
        label = f"{mass:.0%} of replicates"
        ax.stairs(top, edges, baseline=bottom, fill=True, color="C0", alpha=alpha, label=label)
    heights = np.histogram(observed, edges)[0] / observed.size
    ax.stairs(heights, edges, color=ax.xaxis.label.get_color(), linewidth=1.5, label="observed")
    if axis is not None:
        _compress(ax, axis, low, high)
    ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.set_xlabel(as_text(name) + ("" if axis is None else " (tails compressed)"))
    ax.set_ylabel("share of observations")
    ax.legend(fontsize="small", loc="upper right")
    return ax


def plot_ratio(
    density: UnivariateDensity,
    reference: ReferenceLike | None = None,
    *,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw ``f / g``: above one the reference expects too few rows, and below one too many.

    Parameters
    ----------
    density : Density
        The estimate ``f``, of one variable.
    reference : distribution, optional
        A parametric guess ``g``, of any kind that `modified_histogram` accepts. By default, the
        density's own reference.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.
    **style
        Properties of the line.

    Examples
    --------
    >>> import numpy as np, pmhist
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).laplace(size=500)
    >>> density = pmhist.modified_histogram(sample, stats.norm(0, 1.4), cells=12)
    >>> pmhist.diagnostics.plot_ratio(density).get_ylabel()
    'estimate / reference'
    """
    if not isinstance(density, UnivariateDensity):
        raise TypeError("plot_ratio takes a fitted density of one variable.")
    base = getattr(density.tally, "reference", None) if reference is None else as_law(reference)
    if base is None:
        raise ValueError("This density has no reference. Pass one to compare it with.")
    x = curve_points(density.law, *view_limits(density.law))
    x = x[(x >= density.ppf(0.001)) & (x <= density.isf(0.001))]
    with np.errstate(all="ignore"):
        ratio = np.exp(density.logpdf(x) - base.logpdf(x))
    ratio[~np.isfinite(ratio) | (ratio == 0)] = np.nan

    ax = new_axes(ax)
    (line,) = ax.plot(x, ratio, **style)
    ax.fill_between(x, ratio, 1, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.axhline(1, color="0.5", linewidth=1)
    ax.set_yscale("log", base=2)
    reach = 1.15 * np.clip(np.nanmax(np.r_[ratio, 1 / ratio, 1]), 2, 64)
    ax.set_ylim(1 / reach, reach)
    ax.yaxis.set_major_formatter(lambda y, _: f"{y:g}" if y >= 1 else f"1/{1 / y:g}")
    ax.set(xlabel=as_text(density.names[0]) if density.names else "x")
    ax.set(ylabel="estimate / reference")
    return ax


def _compressed_axis(observed: Array, low: float, high: float) -> Axis | None:
    """An asinh axis about the median and its inverse, or None if a linear one will do."""
    first, middle, third = np.quantile(observed, [0.25, 0.5, 0.75])
    if not 0 < _WIDEST_LINEAR * (third - first) < high - low:
        return None
    unit = 1.5 * (third - first)
    if low >= 0 and third > 2 * first:
        # Positive and spread over ratios: bend the axis at zero, where the rows crowd.
        middle, unit = 0.0, float(np.quantile(observed[observed > 0], 0.01))
    return (lambda x: np.arcsinh((x - middle) / unit)), (lambda t: middle + unit * np.sinh(t))


def _compress(ax: Axes, axis: Axis, low: float, high: float) -> None:
    forward, inverse = axis
    ax.set_xscale("function", functions=axis)
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)) * np.sign(y), np.square))
    # A tick at the roundest number in the middle half of each of seven equal stretches.
    spots = inverse(np.linspace(forward(low), forward(high), 29))
    ax.set_xticks(list(map(_roundest, spots[1::4], spots[3::4])))
    ax.xaxis.set_major_formatter(lambda x, _: Formatter.fix_minus(f"{x:,.12g}"))
    if sum(len(label.get_text()) for label in ax.get_xticklabels()) > 30:
        ax.tick_params(axis="x", labelrotation=30)
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_locator(MaxNLocator(6))
    ax.set_xlim(low, high)


def _roundest(low: float, high: float) -> float:
    step = 10 ** np.ceil(np.log10(high - low))
    # Some multiple of a tenth of that step lies between the two. Adding zero turns -0 into 0.
    nearest = (np.round((low + high) / 2 / unit) * unit for unit in step / np.array([1, 2, 10]))
    return next((x + 0.0 for x in nearest if low <= x <= high), (low + high) / 2)
