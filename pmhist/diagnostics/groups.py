"""Fill in the groups that ArviZ needs, on a copy of the user's draws."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors
from xarray import DataTree

from pmhist.diagnostics.censoring import censored_by_row, model_intervals, with_intervals
from pmhist.diagnostics.draws import SAMPLE_DIMS, per_draw, stored
from pmhist.distributions.base import current
from pmhist.numerics.arrays import Array, Seed


def current_model(model: pm.Model | None) -> pm.Model | None:
    """The given model, or that of the enclosing ``with`` block, or None."""
    if model is not None and not isinstance(model, pm.Model):
        raise TypeError(f"model must be a pm.Model, not {type(model).__name__}.")
    return pm.Model.get_context(error_if_none=False) if model is None else model


def needed_model(model: pm.Model | None, parts: str = "predictors") -> pm.Model:
    """As `current_model`, where there must be one."""
    if (model := current_model(model)) is None:
        raise ValueError(f"The {parts} are part of the model. Pass it as well as idata.")
    return model


def check_draws(idata: DataTree, model: pm.Model | None) -> None:
    """Refuse what is no posterior, or none of this model."""
    if not isinstance(idata, DataTree):
        raise TypeError(f"idata must be what pm.sample returns, not {type(idata).__name__}.")
    if "posterior" not in idata.children:
        raise ValueError("idata has no posterior. Pass what pm.sample returns.")
    if model and idata["posterior"].attrs.get("modeling_interface") == "bambi":
        raise ValueError(
            "Bambi changes its trace after sampling, so its PyMC model would misread it. Use the "
            "bambi.Model's own predict and compute_log_likelihood."
        )
    if model and (
        absent := [rv.name for rv in model.free_RVs if rv.name not in idata["posterior"]]
    ):
        raise ValueError(
            f"The posterior has no draws of {absent}. Pass the model that idata was sampled from, "
            "and sample it without var_names."
        )


def observed_names(idata: DataTree, var_name: str | None) -> list[str]:
    """The observed variables of ``idata``, or just the one asked for."""
    check_draws(idata, None)
    names = [str(name) for name in stored(idata, "observed_data")]
    if not names:
        raise ValueError("idata has no observed data. Give the likelihood observed=.")
    if var_name is not None and var_name not in names:
        raise ValueError(f"{var_name!r} is not an observed variable. Choose from {names}.")
    return names if var_name is None else [var_name]


def observations(idata: DataTree, name: str) -> Array:
    """The values of an observed variable."""
    return np.asarray(idata["observed_data"][name], dtype=np.float64)


def only_name(idata: DataTree, var_name: str | None) -> str:
    """The one observed variable, leaving aside the calibration errors of a `Learned` one."""
    names = observed_names(idata, var_name)
    names = [name for name in names if name not in {f"{other}_sample" for other in names}]
    if len(names) > 1:
        raise ValueError(f"The model observes {names}. Choose one with var_name.")
    return names[0]


def thinned(idata: DataTree, draws: int) -> DataTree:
    """A shallow copy with about ``draws`` draws in all, or with all of them if there are fewer."""
    sizes = idata["posterior"].sizes
    step = max(sizes["chain"] * sizes["draw"] // draws, 1)
    kept = np.asarray(idata["posterior"]["draw"])[::step]
    groups = {name: idata[name].to_dataset() for name in idata.children}
    for name in ("posterior", "log_likelihood", "posterior_predictive"):
        if name not in groups:
            continue
        if groups[name].sizes["chain"] == sizes["chain"] and np.isin(kept, groups[name].draw).all():
            groups[name] = groups[name].sel(draw=kept) if step > 1 else groups[name]
        else:
            # It came from other draws, so it cannot be paired with these.
            del groups[name]
    return DataTree.from_dict(groups)


def with_log_likelihood(idata: DataTree, model: pm.Model | None, names: list[str]) -> DataTree:
    """``idata``, or a shallow copy of it, with the pointwise log-likelihood of ``names``."""
    if all(name in stored(idata, "log_likelihood") for name in names):
        return idata
    model = _needed(model, idata, "log-likelihood", "pm.compute_log_likelihood")
    return pm.compute_log_likelihood(idata.copy(), var_names=names, model=model, progressbar=False)


def with_predictive(
    idata: DataTree, model: pm.Model | None, names: list[str], rng: Seed
) -> DataTree:
    """``idata``, or a shallow copy of it, with posterior predictive draws of ``names``.

    Each variable is drawn given the data of the others, as its log-likelihood is. PyMC would
    redraw an observed predictor, or clip to limits that differ between rows, so draws that it made
    of such a variable are not used.
    """
    uncensored = {}
    for name in names:
        if model and (found := censored_by_row(model, name)):
            uncensored[name], idata = found[0], with_intervals(idata, name, found[1])
        elif model and (rows := model_intervals(model, name)):
            idata = with_intervals(idata, name, rows)
    held, observed = stored(idata, "posterior_predictive"), idata["observed_data"]
    if not uncensored and all(
        name in held
        and held[name].shape[2:] == observed[name].shape
        and not (model and _has_observed_parent(model, name))
        for name in names
    ):
        return idata
    model = _needed(model, idata, "predictive draws", "pm.sample_posterior_predictive")
    posterior, draws, rng = idata["posterior"], xr.Dataset(), np.random.default_rng(rng)
    for name in names:
        like = observed[name].expand_dims({dim: posterior[dim].values for dim in SAMPLE_DIMS})
        variable = uncensored.get(name, model[name])
        given = list(per_draw(posterior, model, [variable], random_seed=rng.integers(2**30)))
        draws[name] = like.copy(data=np.reshape(given, like.shape))
    idata = idata.copy()
    idata["posterior_predictive"] = draws
    return idata


def _has_observed_parent(model: pm.Model, name: str) -> bool:
    parents = ancestors(model[name].owner.inputs, blockers=model.basic_RVs) if name in model else ()
    return any(parent in model.observed_RVs for parent in parents)


def check_same_data(idata: DataTree, model: pm.Model) -> None:
    """Refuse a model that is not the one sampled, or whose data have since been replaced."""
    check_draws(idata, model)
    used = set(ancestors(model.observed_RVs))
    now = {"observed_data": {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}}
    now["constant_data"] = {data.name: data for data in model.data_vars if data in used}
    for group, tensors in now.items():
        held = stored(idata, group)
        for name in tensors.keys() & held.keys():
            value, then = np.ravel(current(tensors[name])), held[name].values
            if value.size != then.size or not np.allclose(
                value, then.ravel(), rtol=1e-6, atol=0, equal_nan=True
            ):
                raise ValueError(
                    f"The model's data for {name!r} are not those that idata was sampled with. "
                    "Put them back with pm.set_data."
                )


@contextmanager
def quiet(logger: str) -> Iterator[None]:
    """Keep a library's progress messages out of a report."""
    log = logging.getLogger(logger)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _needed(model: pm.Model | None, idata: DataTree, what: str, function: str) -> pm.Model:
    if model is None:
        raise ValueError(
            f"idata has no {what}, and there is no model to compute from. Pass the model as well, "
            f"or call {function} first."
        )
    check_same_data(idata, model)
    return model
