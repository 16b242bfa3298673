"""Plots of a density and of a selection. Imported on first use, as Matplotlib is slow to load."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pmhist.density.scoreboard import Scoreboard
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, above
from pmhist.sample.censoring import as_intervals
from pmhist.sample.intake import as_rows
from pmhist.sample.intervals import Intervals
from pmhist.sample.ties.reading import rounding_step
from pmhist.sample.turnbull import turnbull

_MOST_DRAWN_BREAKS = 20_000
_LONGEST_LABEL = 48


def as_text(label: str) -> str:
    """A user's text, shortened, that Matplotlib will neither read as maths nor hide."""
    label = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
    return " " * label.startswith("_") + label.replace("$", r"\$")


def new_axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


@np.errstate(all="ignore")
def view_limits(law: Law, first: float = -np.inf, last: float = np.inf) -> tuple[float, float]:
    """The range worth showing: nearly all the mass, unless heavy tails would crush the bulk.

    It reaches only a little way past the ``first`` and ``last`` values that the data tell of.
    """
    far_low, low, high, far_high = law.ppf(np.array([0.001, 0.05, 0.95, 0.999]))
    low, high = max(far_low, low - (high - low) / 2), min(far_high, high + (high - low) / 2)
    if (margin := (min(high, last) - max(low, first)) / 4) > 0:
        low, high = max(low, first - margin), min(high, last + margin)
    return low - (high - low) / 25, high + (high - low) / 25


def curve_points(law: Law, low: float, high: float) -> Array:
    """Points between the limits that trace every peak and both sides of every step."""
    breaks = law.breaks[:: 1 + law.breaks.size // _MOST_DRAWN_BREAKS]
    with np.errstate(all="ignore"):
        quantiles = law.ppf(np.linspace(0, 1, 402)[1:-1])
    points = np.concatenate([np.linspace(low, high, 600), quantiles, breaks, above(breaks)])
    return np.unique(points[(points >= low) & (points <= high)])


def mark_edges(ax: Axes, cuts: Array, low: float, high: float) -> None:
    """Draw a thin line at each cut between the limits."""
    cuts, along = cuts[(cuts > low) & (cuts < high)], ax.get_xaxis_transform()
    ax.vlines(cuts, 0, 1, transform=along, color="0.6", linewidth=0.5, zorder=1)


def label_density(ax: Axes, name: str) -> Axes:
    """Finish the axes of a density of the variable ``name``."""
    ax.set_ylim(bottom=0, auto=None)
    ax.set(xlabel=as_text(name), ylabel="density")
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend()
    return ax


def plot_rows(ax: Axes, sample: Any, low: float, high: float) -> None:
    """Draw a histogram of the sample between the limits."""
    if (found := as_intervals(sample)) is not None:
        bins, below = _interval_bars(*found, low, high)
        heights = np.diff(below) / np.diff(bins)
    else:
        values, _ = as_rows(sample, nan_policy="omit").rows(about=200_000)
        if values.ndim > 1:
            raise ValueError(
                "The sample has several columns but the density has one. Pass one column."
            )
        bins = bar_edges(values, low, high)
        heights = np.histogram(values, bins)[0] / values.size / np.diff(bins)
    ax.stairs(heights, bins, fill=True, color="0.6", alpha=0.4, label="data")


def _interval_bars(rows: Intervals, counts: Array, low: float, high: float) -> tuple[Array, Array]:
    """The edges of bars for brackets or censored rows, and the share of the rows below each."""
    if (counts == 1).all() and np.array_equal(rows.low[1:], rows.high[:-1]):
        raise ValueError("Brackets are drawn with their counts. Pass the pair (counts, edges).")
    points, above_each = turnbull(rows, counts)
    exact = rows.low[rows.is_exact]
    points = points + rounding_step(exact) / 2
    if np.isfinite(rows.low.min()):
        points, above_each = np.append(rows.low.min(), points), np.append(1, above_each)
    bins = points
    if exact.size or points.size > 120:
        shown = max(low, points[0]), min(high, points[-1])
        bins = bar_edges(exact if exact.size else points, *shown)
    return bins, 1 - np.interp(bins, points, above_each)


def bar_edges(values: Array, low: float, high: float) -> Array:
    """Even bins between the limits for a histogram of ``values``."""
    bins = np.linspace(low, high, int(np.clip(2.5 * values.size**0.4, 10, 120)))
    shown = values[(values >= low) & (values <= high)]
    if step := rounding_step(shown):
        # Bars that do not span whole rounding steps would draw a comb that is not in the data.
        width = step * max(round((bins[1] - bins[0]) / step), 1)
        start = shown.min() - step / 2 - width * ((shown.min() - low) // width)
        bins = np.arange(start, high + width, width)
    return bins


def plot_scores(board: Scoreboard, *, ax: Axes | None = None) -> Axes:
    """See `Selection.plot`."""
    ax = new_axes(ax)
    scores, names = np.asarray(board.scores), np.array(board.names)
    cells = np.array([np.nan if count is None else np.prod(count) for count in board.cells], float)
    for index, name in enumerate(dict.fromkeys(board.names)):
        own = np.flatnonzero(names == name)
        own = own[np.argsort(cells[own])]
        style: dict[str, Any] = {"color": f"C{index}", "label": as_text(name)}
        if np.isnan(cells[own[0]]):
            ax.axhline(scores[own[0]], linestyle="--", **style)
        else:
            ax.plot(cells[own], scores[own], marker=".", **style)
    sized = cells[np.isfinite(cells)]
    at = np.nan_to_num(cells[board.winner], nan=sized.mean() if sized.size else 1)
    winner = f"selected: {as_text(board.names[board.winner])}"
    ax.plot(at, board.score, "*", color=plt.rcParams["text.color"], markersize=14, label=winner)
    if sized.size and sized.max() > min(50, 2 * np.unique(sized).size) * sized.min():
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    finite = scores[np.isfinite(scores)]
    if finite.size and finite.max() > 8 * finite.min() > 0:
        ax.set_yscale("log")
    ax.set(xlabel="cells", ylabel=f"{board.criterion} score (lower is better)")
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(fontsize="small", **(beside if len(set(board.names)) > 4 else {}))
    return ax
