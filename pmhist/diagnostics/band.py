"""The posterior of a `Learned` error density, and its plot."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pmhist.core import spline
from pmhist.core.arrays import Array
from pmhist.density.plot import as_text, new_axes


def density_band(
    idata: Any,
    name: str,
    *,
    grid: ArrayLike | None = None,
    prob: float = 0.9,
    group: str = "posterior",
) -> xr.Dataset:
    """The density of ``y - loc`` under each draw of a `Learned` variable, and its band.

    Where the model passed its own ``scale``, it is the density of ``(y - loc) / scale``.

    Parameters
    ----------
    idata : DataTree
        From ``pm.sample`` or ``pm.sample_prior_predictive``. The model is not needed.
    name : str
        The name of the `Learned` variable.
    grid : array_like, optional
        The errors at which to evaluate. By default 200 that span about 99.5% of the mass.
    prob : float
        The probability of the equal-tailed interval at each point.
    group : str
        The group of ``idata`` to read, such as ``"prior"``.

    Returns
    -------
    xarray.Dataset
        ``density`` along ``chain``, ``draw`` and ``error``, and its ``mean``, ``lower`` and
        ``upper`` along ``error``. With groups, all have the dimension ``<name>_group`` too.

    Examples
    --------
    >>> import pymc as pm, pmhist
    >>> with pm.Model():
    ...     _ = pmhist.Learned("y", scale=1)
    ...     idata = pm.sample_prior_predictive(5, compile_kwargs={"mode": "FAST_COMPILE"})
    >>> density_band(idata, "y", group="prior")["density"].shape
    (1, 5, 200)
    """
    if not 0 < prob < 1:
        raise ValueError(f"prob must be strictly between 0 and 1; got {prob!r}.")
    weights, shift, scale, table = _read(idata, name, group)
    grid = _span(weights, shift, scale, table) if grid is None else np.asarray(grid, dtype=float)
    if grid.ndim != 1 or not np.isfinite(grid).all():
        raise ValueError("grid must be a one-dimensional array of finite errors.")

    points, logpdf, cdf = table
    z = grid / scale.values[..., None] + shift.values[..., None]
    cells = weights.shape[-1]
    cell, t = spline.cell_position(np.interp(z, points, cdf), cells, np)
    shares = zip(spline.neighbours(cell, cells, np), spline.basis(t), strict=True)
    weight = cells * sum(np.take_along_axis(weights.values, i, -1) * share for i, share in shares)
    reference = np.exp(np.interp(z, points, logpdf, left=-np.inf, right=-np.inf))
    density = xr.DataArray(
        weight * reference / scale.values[..., None],
        dims=(*shift.dims, "error"),
        coords={**shift.coords, "error": grid},
    )
    draws = ("chain", "draw")
    ends = density.quantile([(1 - prob) / 2, (1 + prob) / 2], draws, skipna=False)
    lower, upper = ends.drop_vars("quantile")
    return xr.Dataset(
        {"density": density, "mean": density.mean(draws), "lower": lower, "upper": upper},
        attrs={"name": name, "prob": prob},
    )


def plot_density_band(idata: Any, name: str, *, ax: Axes | None = None, **kwargs: Any) -> Axes:
    """Draw the mean error density of a `Learned` variable with its band, one for each group.

    Other keywords go to `density_band`. Returns the axes.
    """
    band = density_band(idata, name, **kwargs).drop_vars("density")
    ax = new_axes(ax)
    dim = band["mean"].dims[0]
    parts = {"mean": band} if dim == "error" else {v: band.sel({dim: v}) for v in band[dim].values}
    lines = []
    for part in parts.values():
        lines += ax.plot(part["error"], part["mean"])
        color = lines[-1].get_color()
        ax.fill_between(part["error"], part["lower"], part["upper"], color=color, alpha=0.25, lw=0)
    ax.legend(lines, [as_text(str(label)) for label in parts], title=f"{100 * band.prob:g}% band")
    ax.set(xlabel=f"error of {as_text(name)}", ylabel="density", ylim=(0, None))
    return ax


def _read(
    idata: Any, name: str, group: str
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray, Array]:
    """The draws of the weights, the shift and the scale, and the table of the reference."""
    if group not in idata:
        raise ValueError(f"idata has no group {group!r}. For prior draws, pass group='prior'.")
    draws, constants = idata[group], idata.get("constant_data", {})
    if f"{name}_reference" not in constants:
        known = [key.removesuffix("_reference") for key in constants if key.endswith("_reference")]
        raise ValueError(f"{name!r} is not a Learned variable of idata, which has {known}.")
    needed = [f"{name}_weights", f"{name}_shift"]
    if missing := [key for key in needed if key not in draws]:
        raise ValueError(f"The {group} lacks {missing}. Include them in var_names when sampling.")
    weights, shift = (draws[key] for key in needed)
    scale = draws.get(f"{name}_group_scale", draws.get(f"{name}_scale"))
    if scale is None or scale.dims != shift.dims:  # The model's own, which may vary by row.
        scale = xr.ones_like(shift)
    return weights, shift, scale, constants[f"{name}_reference"].values


def _span(weights: xr.DataArray, shift: xr.DataArray, scale: xr.DataArray, table: Array) -> Array:
    """An even grid over the bulk of every group's typical density."""
    points, _, cdf = table
    draws = ("chain", "draw")
    masses = np.atleast_2d(weights.mean(draws))
    edges = np.linspace(0, 1, masses.shape[-1] + 1)
    levels = [np.interp([0.0025, 0.9975], np.r_[0, row.cumsum()], edges) for row in masses]
    ends = np.interp(levels, cdf, points).T - shift.median(draws).values
    ends *= scale.median(draws).values
    return np.linspace(ends.min(), ends.max(), 200)
