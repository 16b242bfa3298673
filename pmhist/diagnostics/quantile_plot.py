"""A growth chart: the conditional quantiles of a `Learned` outcome along one predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from pytensor.graph.basic import Variable
from xarray import DataTree

from pmhist.density.plot import as_text, new_axes
from pmhist.diagnostics import graph, groups
from pmhist.diagnostics.band import plot_band
from pmhist.diagnostics.conditionals import conditional
from pmhist.diagnostics.draws import stored
from pmhist.diagnostics.new_rows import RowData
from pmhist.distributions.learned.data import training_values

_POINTS = 100


def plot_quantiles(
    idata: DataTree,
    model: pm.Model | None = None,
    *,
    x: str | ArrayLike | None = None,
    at: Mapping[str, ArrayLike] | None = None,
    levels: Sequence[float] = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97),
    var_name: str | None = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Draw a `Learned` variable's quantiles along a predictor, with their bands, over the data.

    Parameters
    ----------
    idata : xarray.DataTree
        What ``pm.sample`` returned.
    model : pm.Model, optional
        Its model; by default, that of the enclosing ``with`` block.
    x : str or array_like, optional
        The name of the predictor to vary, by default the only one that ``at`` leaves. Or the
        horizontal position of each row, as when the model sees ``x`` only through a spline basis.
    at : mapping, optional
        The values of the other predictors, as in `conditional`.
    levels : sequence of float
        The quantiles to draw.
    var_name, prob
        As in `conditional`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Examples
    --------
    >>> plot_quantiles(idata, model, x="age", at={"sex": 1})  # doctest: +SKIP
    """
    model = groups.needed_model(model)
    name, node = graph.learned_node(model, var_name)
    data, new = RowData(model, name, node), dict({} if at is None else at)
    if x is None or isinstance(x, str):
        left = data.others(data.read(new))
        varied = data.find(x) if x else next(iter(left), None)
        if varied is None or varied.ndim != 1 or data.others([varied, *data.read(new)]):
            raise ValueError(
                f"{name!r} has the predictors {data.names()}. Name a vector among them as x and "
                "give the others in at, or pass the horizontal position of each row as x."
            )
        label, (positions, own) = x or varied.name or "x", _grid(idata, model, varied)
        at = new | {varied: positions}
    else:
        label, positions = str(getattr(x, "name", None) or "x"), np.asarray(x)
        own = None if new else positions
    law = conditional(idata, model, at=at, var_name=name, prob=prob, draws=400)
    if positions.dtype.kind in "OU":
        positions, own = _as_texts(positions), None if own is None else _as_texts(own)
    curves = law.quantile(np.sort(np.atleast_1d(levels))[::-1])
    if curves["mean"].shape[:-1] != positions.shape:
        raise ValueError(
            f"x has shape {positions.shape}, and the rows {curves['mean'].shape[:-1]}."
        )

    ax, order = new_axes(ax), np.argsort(positions, kind="stable")
    for level in curves["level"].values:
        curve = curves.sel(level=level).isel(row=order)
        plot_band(ax, positions[order], curve, f"{100 * level:g}%")
    observed = stored(idata, "observed_data").get(name)
    if own is not None and observed is not None and observed.shape == own.shape:
        ax.scatter(own, observed, s=4, color="0.5", alpha=0.4, lw=0, zorder=0)
    ax.legend(
        title=f"quantile, with\n{100 * prob:g}% band", fontsize="small", title_fontsize="small"
    )
    ax.set(xlabel=as_text(label), ylabel=as_text(name))
    return ax


def _grid(idata: DataTree, model: pm.Model, data: Variable) -> tuple[np.ndarray, Any]:
    """Values that span a predictor, and its own as they were when the model was sampled."""
    held = stored(idata, "constant_data")
    own = held[data.name].values if data.name in held else training_values(data, model)
    if labels := getattr(data.tag, "labels", None):
        return np.array(labels), np.array(labels)[own]
    grid = np.unique(own)
    return grid if grid.size <= _POINTS else np.linspace(grid[0], grid[-1], _POINTS), own


def _as_texts(labels: np.ndarray) -> np.ndarray:
    return np.array([as_text(str(label)) for label in labels])
