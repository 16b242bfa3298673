"""Whether the posterior has a far better mode than the one that the chains found."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import pytensor
from scipy import stats
from xarray import DataTree

from pmhist.diagnostics.report import Finding
from pmhist.distributions.start.ascent import Ascent, Formula, Point
from pmhist.distributions.start.search import ModeSearch, peaked_likelihoods

# A gain must exceed what all but this share of the draws fall short of their own mode.
_FALSE_ALARMS = 1e-6


def better_mode(idata: DataTree, model: pm.Model) -> Finding | None:
    """Compare the mode of each chain with the one that a search clear of false modes finds.

    None if the model has no likelihood with separate peaks, or the draws lack its variables.
    """
    posterior = idata["posterior"]
    if not peaked_likelihoods(model) or any(rv.name not in posterior for rv in model.free_RVs):
        return None
    search = ModeSearch(model)
    points = list(_last_draws(idata, model))
    moving = search.moving(points[0])
    if not moving:
        return None
    true = Ascent(model, model.logp(), list(search.movable.values()))
    gains, modes = [], []
    for point in points:
        rivals = [true.climb(rival, moving) for rival in search.candidates(point, moving)]
        modes.append(max(rivals, key=true.height))
        gains.append(true.height(modes[-1]) - true.height(true.climb(point, moving)))
    limit = stats.chi2.isf(_FALSE_ALARMS, sum(points[0][name].size for name in moving)) / 2
    stuck, gain = np.greater(gains, limit).sum(), max(0.0, *gains)
    if not stuck:
        return Finding("modes", "ok", "A search found no better mode than the chains'.", value=gain)
    message = (
        f"{stuck} of {len(points)} chains sat in a false mode: the log-density is {gain:,.0f} "
        f"higher at {_described(model, modes[gains.index(gain)], moving)}."
    )
    advice = "Sample again, with no initial values of your own or with these as initvals."
    return Finding("modes", "warning", message, advice, gain)


def _last_draws(idata: DataTree, model: pm.Model) -> Iterator[Point]:
    """Where each chain ended, in the sampler's coordinates."""
    values = {
        model.rvs_to_values[rv].name: transform.forward(rv, *rv.owner.inputs)
        if (transform := model.rvs_to_transforms[rv])
        else rv
        for rv in model.free_RVs
    }
    transformed = pytensor.function(
        model.free_RVs,
        list(values.values()),
        givens={rv: model.rvs_to_values[rv] for rv in model.observed_RVs},
        mode="FAST_COMPILE",
        on_unused_input="ignore",
        allow_input_downcast=True,
    )
    for chain in range(idata["posterior"].sizes["chain"]):
        draw = idata["posterior"].isel(chain=chain, draw=-1)
        own = transformed(*(draw[rv.name].values for rv in model.free_RVs))
        yield dict(zip(values, own, strict=True))


def _described(model: pm.Model, point: Point, names: list[str]) -> str:
    rvs = [rv for rv in model.free_RVs if model.rvs_to_values[rv].name in names]
    values = Formula(model, model.replace_rvs_by_values(rvs))(point)
    return ", ".join(
        f"{rv.name} = {np.array2string(value, threshold=6, formatter={'all': '{:.5g}'.format})}"
        for rv, value in zip(rvs, values, strict=True)
    )
