"""`check`: every diagnostic in one call."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from arviz import ELPDData
from xarray import DataTree

from pmhist.diagnostics import calibration, evidence, graph, groups, sampling
from pmhist.diagnostics.bambi_fits import AnyModel, formula_terms, is_bambi, unwrapped
from pmhist.diagnostics.means import means
from pmhist.diagnostics.modes import better_mode, unvisited_peaks
from pmhist.diagnostics.placement import LooPit, placements
from pmhist.diagnostics.report import Finding, Report
from pmhist.diagnostics.template_conflict import template_conflict
from pmhist.numerics.arrays import Array, Indices, Seed
from pmhist.sample.arguments import as_probability

MOST_OBSERVATIONS = 200_000
# Draws are thinned to about this many numbers an array, but never to fewer than _LEAST_DRAWS.
_MOST_ENTRIES = 5_000_000
_LEAST_DRAWS = 200
# Calibration, L1, spread, shape, trend, means, and tails or templates share alpha equally.
_TESTS = 7
# With a high Pareto k in more than this share of the rows, their LOO-PIT values mean nothing.
_MOST_INFLUENTIAL = 0.25
_OWN_PARAMETERS = (
    "LOO fails for so many rows, as when each has its own effect, that none was compared with it.",
    "Compare the data with predictive draws for new groups.",
)
_MISFIT = (
    "If spread, shape and trend pass, look for a hard bound or coarse rounding in the outcome, and "
    "pass bounds= or resolution=. plot_ppc(report) shows where it fails."
)
_FOLLOW = (
    "Add that predictor to by=, and leave by=None only where all rows share one law. If it is "
    "there already, add a spline basis of it, or pass its levels as group=."
)
# In place of advice to use `Learned`, for a model that does.
_LEARNED_ADVICE = {
    "calibration": _MISFIT,
    "l1": _MISFIT,
    "spread": _FOLLOW,
    "shape": _FOLLOW,
    "means": f"Add any term that the location lacks. Or else the errors change: {_FOLLOW}",
    "loo": "These sway the posterior, so LOO is unreliable for them. Check them for errors.",
}


def check(
    idata: DataTree,
    model: AnyModel | None = None,
    *,
    var_name: str | None = None,
    against: graph.Predictors | None = None,
    alpha: float = 0.05,
    rng: Seed = 0,
) -> Report:
    """Can this model be trusted? Check the sampler, LOO, the likelihood and any fitted density.

    It works on any PyMC likelihood. The log-likelihood and predictive draws are computed if they
    are missing, on a copy: ``idata`` is left as it was.

    Parameters
    ----------
    idata : xarray.DataTree
        What ``pm.sample`` returned.
    model : pm.Model or bambi.Model, optional
        Its model; by default, that of the enclosing ``with`` block. Without one, ``idata`` must
        hold both groups already, and a fitted density cannot be examined.
    var_name : str, optional
        One observed variable to check, in place of all.
    against : mapping, DataFrame or Series, optional
        More predictors to test the errors against, each with a value for every observation. Those
        in the model are found without help.
    alpha : float
        The greatest chance that any of the significance tests warns about a right model.
    rng : int or numpy.random.Generator
        The seed of the predictive draws and of tie-breaking.

    Returns
    -------
    Report
        It prints as a table, in which each warning says what to do next.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> y = np.random.default_rng(0).exponential(size=200)
    >>> with pm.Model() as model:
    ...     _ = pm.Normal("y", pm.Normal("mu"), 1, observed=y)
    >>> idata = pm.sample(model=model)  # doctest: +SKIP
    >>> pmhist.diagnostics.check(idata, model)["calibration"].status  # doctest: +SKIP
    'warning'
    """
    alpha, names = as_probability(alpha, "alpha"), groups.observed_names(idata, var_name)
    size = sum(idata["observed_data"][name].size for name in names)
    if size > MOST_OBSERVATIONS:
        raise ValueError(
            f"There are {size:,} observations, and check's limit is {MOST_OBSERVATIONS:,}. Fit "
            "the model to a random subset, and check that."
        )
    rng, draws = np.random.default_rng(rng), max(_MOST_ENTRIES // max(size, 1), _LEAST_DRAWS)
    by_bambi = is_bambi(model)
    terms = formula_terms(model) if by_bambi else None
    filled, model = unwrapped(idata, model, draws, rng)
    if model is not None:
        groups.check_same_data(idata, model)

    findings = [sampling.convergence(idata, model)]
    idata = groups.thinned(filled, draws)
    idata = groups.with_log_likelihood(idata, model, names)
    with warnings.catch_warnings(action="ignore"):  # ArviZ's on Pareto k becomes a finding.
        loos = {name: sampling.pointwise_loo(idata, name) for name in names}
    try:
        idata = groups.with_predictive(idata, model, names, rng)
        placed = {name: placements(idata, name, loos[name], rng) for name in names}
    except NotImplementedError:
        placed = {name: [] for name in names}
    level = alpha / _TESTS / max(sum(map(len, placed.values())), 1)

    for name, loo in loos.items():
        predictors = graph.predictors(idata, model, name, loo.pareto_k.shape)
        for given in (terms, against):
            if given is not None and name == groups.only_name(idata, var_name):
                predictors = graph.extra_predictors(given, loo.pareto_k.size) | predictors
        advice = _LEARNED_ADVICE if graph.is_learned(idata, model, name) else {}
        for each in _findings(idata, model, name, loo, placed[name], predictors, level, rng):
            own = advice.get(each.name, each.advice) if each.status == "warning" else each.advice
            findings.append(replace(each, advice=own, variable=each.variable or name))
    if model is None and not by_bambi:
        message = "With no model, any fitted density in it could not be examined."
        findings.append(Finding("tails", "skipped", message, "Pass the model as well."))
    elif model is not None:
        findings[1:1] = filter(None, [better_mode(idata, model), unvisited_peaks(idata, model)])
    return Report(tuple(findings), loos, idata)


def _findings(
    idata: DataTree,
    model: pm.Model | None,
    name: str,
    loo: ELPDData,
    placed: list[LooPit],
    predictors: dict[str, Array],
    level: float,
    rng: np.random.Generator,
) -> Iterator[Finding]:
    """Those of one observed variable."""
    yield sampling.influence(loo)
    fitted = None if model is None else graph.FittedLikelihood.of(model[name])
    reach = evidence.within_reach(fitted, loo.pareto_k.size, rng)
    for column in placed:
        if _has_own_parameters(idata, name, loo):
            yield Finding("calibration", "skipped", *_OWN_PARAMETERS, variable=column.label)
        else:
            tests = _tests(column, reach, predictors, level, rng)
            yield from (replace(finding, variable=column.label) for finding in tests)
    if not placed:
        message = "The likelihood cannot draw, so the data were not compared with it."
        advice = "Give pm.CustomDist a random or dist function."
        yield Finding("calibration", "skipped", message, advice)
    yield from template_conflict(idata, name, level)
    if fitted and fitted.density.tally.total:
        observed = groups.observations(idata, name)
        if fitted.density.extent is not None and not placed[0].tied.all():
            least, most = fitted.errors(idata, model, observed)[:, ~placed[0].tied]
            yield evidence.tails(fitted.density, least, most, level)
        yield evidence.sample_size(fitted, observed, loo.pareto_k.size)


def _has_own_parameters(idata: DataTree, name: str, loo: ELPDData) -> bool:
    """Whether LOO fails because rows have effects of their own, and not because they misfit."""
    draws = idata["posterior"].data_vars
    sizes = (draws[key][0, 0].size for key in draws if not str(key).startswith(f"{name}_"))
    is_failing = np.mean(loo.pareto_k > loo.good_k) > _MOST_INFLUENTIAL
    return bool(is_failing and 2 * max(sizes, default=0) >= loo.pareto_k.size)


def _tests(
    placed: LooPit,
    reach: Indices | slice,
    predictors: dict[str, Array],
    level: float,
    rng: np.random.Generator,
) -> list[Finding]:
    # Those that compare the pooled errors with the likelihood's shape see only some rows.
    arrays: dict[str, Any] = {
        key: each for key, each in vars(placed).items() if isinstance(each, np.ndarray)
    }
    pooled = replace(placed, **{key: each[..., reach] for key, each in arrays.items()})
    given = {key: values[reach] for key, values in predictors.items()}
    predictors = predictors | {"the prediction": placed.predictions(rng)}
    note = ""
    if not isinstance(reach, slice) and reach.size < placed.tied.size:
        note = f" That is for {reach.size:,} rows; more would show the density's own error."
    shape_tests = (
        calibration.calibration(pooled, level),
        calibration.discrepancy(pooled, level, rng),
    )
    return [
        *(replace(finding, message=finding.message + note) for finding in shape_tests),
        calibration.spread(placed, predictors, level),
        calibration.shape(placed, predictors, level),
        calibration.trend(placed, predictors, level),
        means(pooled, given, level),
    ]
