"""Reading and checking the posterior draws that a prior is made from."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from pmhist.numerics.arrays import Array

MOST_PARAMETERS = 256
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


def stacked(free: Mapping[str, Array], chains: int) -> tuple[Array, float]:
    """Unconstrained draws as one point a column, and their effective number."""
    from arviz_stats.base import array_stats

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

    by_chain = x.reshape(len(x), chains, -1)
    sizes = np.minimum(
        array_stats.ess(by_chain, method="bulk"), array_stats.ess(by_chain, method="sd")
    )
    sizes = np.minimum(np.nan_to_num(sizes), x.shape[1])
    size, needed = np.quantile(sizes, 0.25), max(LEAST_EFFECTIVE_DRAWS, 2 * len(x))
    if sizes.min() < LEAST_EFFECTIVE_DRAWS or size < needed:
        raise ValueError(
            f"Too few effective draws: {labels[sizes.argmin()]} has {sizes.min():.0f}. Each "
            f"parameter needs {LEAST_EFFECTIVE_DRAWS}, and most need {needed}. Sample for longer, "
            "and check that the chains agree."
        )

    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(x)))
    if values[0] < 1e-12:
        raise ValueError(
            f"{labels[np.abs(vectors[:, 0]) > 1e-4].tolist()} are linear functions of each other, "
            "so they have no joint density. Leave out the deterministic ones, or pass `model`."
        )
    return x, float(size)
