"""Whether the posterior has a mode that the chains missed."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
from scipy import stats
from xarray import DataTree

from pmhist.diagnostics.draws import SAMPLE_DIMS, per_draw
from pmhist.diagnostics.report import Finding
from pmhist.distributions.start.ascent import Ascent, Formula, Point
from pmhist.distributions.start.peak_search import PeakSearch
from pmhist.distributions.start.peaked_prior import peaked_priors
from pmhist.distributions.start.search import ModeSearch, peaked_likelihoods

# A gain must exceed what all but this share of the draws fall short of their own mode.
_FALSE_ALARMS = 1e-6
# The masses are rough. So a chain misses a peak only if that has this much of the posterior, and
# gets less than this share of the draws that it is due.
_LEAST_MASS, _LEAST_VISITS = 0.1, 0.25
# A ridge may show as several peaks with one mode, so no peak is due more draws than this.
_MOST_DUE = 0.2


def better_mode(idata: DataTree, model: pm.Model) -> Finding | None:
    """Compare the mode of each chain with the one that a search clear of false modes finds.

    None if the model has no likelihood with separate peaks.
    """
    if not peaked_likelihoods(model):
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


def unvisited_peaks(idata: DataTree, model: pm.Model) -> Finding | None:
    """Compare each chain's time in a prior's peaks with the posterior mass that a search finds.

    None if the model has no prior with separate peaks.
    """
    if not peaked_priors(model):
        return None
    posterior, misses = idata["posterior"], []
    for prior, point, masses in PeakSearch(model).masses(next(_last_draws(idata, model))):
        peaks = prior.peaks_of(point, posterior[prior.rv.name].transpose(*SAMPLE_DIMS, ...).values)
        shares = np.stack([(peaks == k).mean(axis=1) for k in range(masses.shape[1])], axis=-1)
        due = np.minimum(masses, _MOST_DUE) * (masses > _LEAST_MASS)
        stuck = np.sum(shares < _LEAST_VISITS * due, axis=0)
        element, peak = np.unravel_index(np.argmax(stuck * masses), masses.shape)
        if count := stuck[element, peak]:
            among = f"{stuck.any(axis=1).sum():,} of the {len(masses):,} elements of "
            message = (
                f"Chains do not cross between the peaks of {among * (len(masses) > 1)}"
                f"{prior.rv.name}. One with about {masses[element, peak]:.0%} of the posterior has "
                f"{shares[:, element, peak].mean():.0%} of the draws, and {count} of "
                f"{len(shares)} chains miss it."
            )
            misses.append((masses[element, peak], message))
    mass, message = max(misses, default=(0, "Every chain visits the priors' peaks that have mass."))
    advice = (
        "The draws weigh the peaks only as the chains were started. Use pm.sample_smc, or pool "
        "many short chains, with no initial values of your own."
    )
    return Finding.of("peaks", misses, message, advice, float(mass))


def _last_draws(idata: DataTree, model: pm.Model) -> Iterator[Point]:
    """Where each chain ended, in the sampler's coordinates."""
    values = {
        model.rvs_to_values[rv].name: transform.forward(rv, *rv.owner.inputs)
        if (transform := model.rvs_to_transforms[rv])
        else rv
        for rv in model.free_RVs
    }
    last = idata["posterior"].isel(draw=[-1])
    for own in per_draw(last, model, list(values.values()), mode="FAST_COMPILE"):
        yield dict(zip(values, own, strict=True))


def _described(model: pm.Model, point: Point, names: list[str]) -> str:
    rvs = [rv for rv in model.free_RVs if model.rvs_to_values[rv].name in names]
    values = Formula(model, model.replace_rvs_by_values(rvs))(point)
    return ", ".join(
        f"{rv.name} = {np.array2string(value, threshold=6, formatter={'all': '{:.5g}'.format})}"
        for rv, value in zip(rvs, values, strict=True)
    )
