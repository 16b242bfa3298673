"""Reading and checking the posterior draws that a prior is made from."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import stats

from pmhist.numerics.arrays import Array, Indices

MOST_PARAMETERS = 256
MOST_ROWS = 10_000
LEAST_EFFECTIVE_DRAWS = 50


def posterior_draws(idata: xr.DataTree | xr.Dataset, names: list[str]) -> xr.Dataset:
    """The named continuous variables as floats, with ``chain`` and ``draw`` first."""
    if isinstance(idata, xr.DataTree):
        idata = (idata["posterior"] if "posterior" in idata.children else idata).to_dataset()
    if not isinstance(idata, xr.Dataset) or not {"chain", "draw"} <= set(idata.dims):
        raise TypeError(
            "idata must be the result of pm.sample, or a posterior group with `chain` and `draw` "
            f"dimensions; got {type(idata).__name__} without them."
        )
    if not names:
        raise ValueError("var_names is empty. Name at least one variable.")
    if missing := [name for name in names if name not in idata.data_vars]:
        raise KeyError(f"The posterior has no {missing}. It has {list(idata.data_vars)}.")
    for name in names:
        values = idata[name].values
        if values.dtype.kind != "f" or (
            (values == values.round()).all() and 0 < np.ptp(values) < 1e9
        ):
            raise TypeError(
                f"{name!r} is discrete ({values.dtype}, whole numbers), and a density needs "
                "continuous draws. Leave it out of var_names, or marginalise it."
            )
        if bad := np.count_nonzero(~np.isfinite(values)):
            raise ValueError(f"{name!r} has {bad} draws that are NaN or infinite.")
    return idata[names].transpose("chain", "draw", ...).astype(np.float64)


def effective_weights(weights: ArrayLike, posterior: xr.Dataset) -> Array:
    """One weight for each draw, chain after chain, scaled to sum to their effective number."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    if isinstance(weights, xr.DataArray) and set(weights.dims) == {"chain", "draw"}:
        weights = weights.transpose("chain", "draw")
    if isinstance(weights, str):
        raise TypeError(f"weights must be an array, not the name {weights!r}. Pass its values.")
    values = np.asarray(weights, dtype=np.float64)
    if values.shape not in (shape, (math.prod(shape),)):
        raise ValueError(
            f"weights has shape {values.shape}. Pass one weight for each draw, in the shape "
            f"(chain, draw) = {shape} or flattened."
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise ValueError(
            "weights must be finite and non-negative, and not all zero. If they are logarithms, "
            "pass np.exp(weights - weights.max())."
        )
    values = values.ravel() / values.max()
    # One chain may be a nested sampler's or a grid, whose order is no sign of stickiness.
    efficiency = _efficiency(posterior) if shape[0] > 1 and shape[1] > 2 else 1
    return values * (values.sum() / (values @ values) * efficiency)


def _efficiency(posterior: xr.Dataset) -> float:
    """What a draw is worth in an autoregression with the typical element's rank autocorrelation."""
    elements = [v.values.reshape(*v.shape[:2], -1) for v in posterior.data_vars.values()]
    ranks = stats.rankdata(np.concatenate(elements, axis=2), axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    products, squares = (ranks[:, 1:] * ranks[:, :-1]).sum((0, 1)), (ranks * ranks).sum((0, 1))
    correlation = max(float(np.median(products / np.maximum(squares, 1))), 0)
    return (1 - correlation) / (1 + correlation)


def _systematic_resample(weights: Array, size: int) -> Indices:
    """The positions of ``size`` equally weighted draws that stand for weighted ones."""
    return np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size * weights.sum())


def stacked(
    free: Mapping[str, Array], chains: int, weights: Array | None = None
) -> tuple[Array, float]:
    """Unconstrained draws of equal weight as one point a column, and their effective number."""
    x = np.vstack([values.reshape(len(values), -1).T for values in free.values()])
    labels = np.array(
        [
            name + (str(list(index)) if index else "")
            for name, values in free.items()
            for index in np.ndindex(values.shape[1:])
        ]
    )
    if len(x) > MOST_PARAMETERS:
        raise ValueError(
            f"var_names holds {len(x)} parameters and the limit is {MOST_PARAMETERS}. Split them "
            "into groups that are independent, with one call for each."
        )
    # A draw that rounded onto its bound has an infinite image; it joins the most extreme one.
    finite = np.ma.masked_invalid(x)
    x = np.clip(x, finite.min(axis=1).filled(0)[:, None], finite.max(axis=1).filled(0)[:, None])
    if np.isnan(x).any():
        raise ValueError(
            f"{labels[np.isnan(x).any(axis=1)].tolist()} have draws outside their support in "
            "`model`. Pass the model that was sampled."
        )
    if (constant := np.ptp(x, axis=1) == 0).any():
        raise ValueError(
            f"{labels[constant].tolist()} are constant. Leave their variables out of var_names, or "
            "pass `model` if a transform fixes them."
        )

    needed = max(LEAST_EFFECTIVE_DRAWS, 2 * len(x))
    if weights is None:
        size = _effective_draws(x.reshape(len(x), chains, -1), labels, needed)
    elif (size := weights.sum()) < needed:
        raise ValueError(
            f"Too few effective draws: with these weights there are {size:.0f}, and {needed} are "
            "needed. Draw more, or from a proposal that is nearer to the posterior."
        )
    else:
        # With three draws for each effective one, rounding the weights costs little.
        x = x[:, _systematic_resample(weights, min(round(3 * size), MOST_ROWS))]

    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(x)))
    if values[0] < 1e-12:
        raise ValueError(
            f"{labels[np.abs(vectors[:, 0]) > 1e-4].tolist()} are linear functions of each other, "
            "so they have no joint density. Leave out the deterministic ones, or pass `model`."
        )
    return x, float(size)


def _effective_draws(by_chain: Array, labels: np.ndarray, needed: int) -> float:
    """The lower quartile of the parameters' effective sample sizes."""
    from arviz_stats.base import array_stats

    sizes = np.minimum(
        array_stats.ess(by_chain, method="bulk"), array_stats.ess(by_chain, method="sd")
    )
    sizes = np.minimum(np.nan_to_num(sizes), by_chain[0].size)
    size = float(np.quantile(sizes, 0.25))
    if sizes.min() < LEAST_EFFECTIVE_DRAWS or size < needed:
        raise ValueError(
            f"Too few effective draws: {labels[sizes.argmin()]} has {sizes.min():.0f}. Each "
            f"parameter needs {LEAST_EFFECTIVE_DRAWS}, and most need {needed}. Sample for longer, "
            "and check that the chains agree."
        )
    return size
