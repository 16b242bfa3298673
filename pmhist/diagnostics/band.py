"""The posterior of a `Learned` error density, and its plot."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pmhist.density.plot import as_text, new_axes
from pmhist.diagnostics.draws import SAMPLE_DIMS, stored, summarised
from pmhist.diagnostics.released_band import ReleasedErrors
from pmhist.distributions.learned.record import TypicalErrors
from pmhist.sample.arguments import as_probability

# By the data that marks a trace as theirs.
_READERS: dict[str, Any] = {"settings": TypicalErrors, "reference": ReleasedErrors}


def density_band(
    idata: xr.DataTree,
    name: str,
    *,
    grid: ArrayLike | None = None,
    prob: float = 0.9,
    group: str = "posterior",
) -> xr.Dataset:
    """The density of ``y - loc`` under each draw of a `Learned` variable, and its band.

    It is that of a typical row, with every predictor but ``group`` at its average; `conditional`
    gives any other. Where the model passed its own ``scale``, it is of ``(y - loc) / scale``.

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
    prob = as_probability(prob, "prob")
    errors = _read(idata, name, group)
    if grid is None:
        quantiles = errors.ppf((np.arange(200) + 0.5) / 200)
        ends = np.quantile(quantiles, [0.0025, 0.9975], axis=(0, 1, 3))
        grid = np.linspace(ends.min(), ends.max(), 200)
    grid = np.asarray(grid, dtype=float)
    if grid.ndim != 1 or not np.isfinite(grid).all():
        raise ValueError("grid must be a one-dimensional array of finite errors.")
    # In pieces, as the formulas hold many arrays of the result's size at once.
    pieces = np.array_split(grid, grid.size // 20 + 1)
    values = np.concatenate([errors.pdf(piece) for piece in pieces], axis=-1)
    coords = (
        {dim: idata[group][dim].values for dim in SAMPLE_DIMS} | errors.coords | {"error": grid}
    )
    density = xr.DataArray(values if errors.coords else values[:, :, 0], coords, tuple(coords))
    return summarised(density, "density", name, prob)


def plot_density_band(
    idata: xr.DataTree, name: str, *, ax: Axes | None = None, **kwargs: Any
) -> Axes:
    """Draw the mean error density of a `Learned` variable with its band, one for each group.

    Other keywords go to `density_band`. Returns the axes.
    """
    band = density_band(idata, name, **kwargs).drop_vars("density")
    ax = new_axes(ax)
    dim = band["mean"].dims[0]
    parts = [band] if dim == "error" else [band.sel({dim: label}) for label in band[dim].values]
    handles = [plot_band(ax, part["error"], part) for part in parts]

    group = kwargs.get("group", "posterior")
    mean, interval = f"{group} mean", f"{100 * band.prob:g}% pointwise interval"
    if dim == "error":
        ax.legend(handles[0], [mean, interval])
    else:
        labels = [as_text(str(label)) for label in band[dim].values]
        ax.legend(handles, labels, title=f"{mean} and\n{interval}")
    ax.set(xlabel=_error_formula(idata, name, group), ylabel="density", ylim=(0, None))
    return ax


def plot_band(ax: Axes, x: ArrayLike, band: xr.Dataset, label: str = "") -> tuple[Artist, Artist]:
    """Draw what `summarised` gives: the mean as a line, within its shaded interval."""
    [line] = ax.plot(x, band["mean"], label=label)
    low, high = band["lower"], band["upper"]
    return line, ax.fill_between(x, low, high, color=line.get_color(), alpha=0.2, lw=0)


def _error_formula(idata: xr.DataTree, name: str, group: str) -> str:
    """What the band is the density of, which depends on whether the model passed a scale."""
    settings = stored(idata, "constant_data").get(f"{name}_settings")
    inferred = f"{name}_scale" in idata[group] if settings is None else settings[1]
    error = f"{as_text(name)} \N{MINUS SIGN} loc"
    return f"error: {error}" if inferred else f"standardised error: ({error}) / scale"


def _read(idata: xr.DataTree, name: str, group: str) -> TypicalErrors | ReleasedErrors:
    if group not in idata:
        raise ValueError(f"idata has no group {group!r}. For prior draws, pass group='prior'.")
    constants, readers = stored(idata, "constant_data"), {}
    for key in constants:
        owner, _, kind = str(key).rpartition("_")
        if kind in _READERS:
            readers[owner] = _READERS[kind]
    if name not in readers:
        raise ValueError(f"{name!r} is not a Learned variable of idata, which has {list(readers)}.")
    try:
        return readers[name].read(idata[group].to_dataset(), constants, name)
    except KeyError as error:
        raise ValueError(
            f"The {group} lacks a variable of {name!r}. Include all that begin with {name}_ in "
            "var_names when sampling."
        ) from error
