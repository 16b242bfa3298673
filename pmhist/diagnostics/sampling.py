"""ArviZ's verdicts on the sampler and on LOO, as findings."""

import warnings
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
from scipy.special import softmax
from xarray import DataArray, DataTree

from pmhist.diagnostics.draws import SAMPLE_DIMS, stored
from pmhist.diagnostics.groups import quiet
from pmhist.diagnostics.report import Finding

# Draws over the effective draws of an observation's LOO weights.
_MOST_EVEN_VARIATION = 4 / 3

_SEPARATE = (
    " If each keeps its own level, the posterior has several modes, as heaped data can give. If "
    "a density was fitted with smooth=False, its steps may be the cause."
)


def convergence(idata: DataTree, model: pm.Model | None) -> Finding:
    """Whether the chains agree, have enough effective draws and did not diverge."""
    names = None if model is None else [rv.name for rv in model.free_RVs]
    with warnings.catch_warnings(action="ignore"), quiet("arviz_stats"):
        ess, least = _extreme(az.ess(idata, var_names=names), np.nanargmin)
        rhat, worst = _extreme(az.rhat(idata, var_names=names), np.nanargmax)
    chains = idata["posterior"].sizes["chain"]
    stats = stored(idata, "sample_stats")
    divergences = int(np.sum(stats.get("diverging", 0)))
    remedies = []
    if divergences:
        remedies.append("Raise target_accept, or reparameterise, until nothing diverges.")
    if rhat > 1.01:
        remedies.append(
            f"The chains disagree on {worst}: run them longer, and see az.plot_trace."
            + _SEPARATE * bool(rhat > 1.05)
        )
    elif not ess >= 100 * chains:
        remedies.append(f"Take more draws: {least} needs {100 * chains} effective ones.")
    if "energy" in stats and az.bfmi(idata)["energy"].min() < 0.3:
        remedies.append("The energy mixes poorly: reparameterise, and see az.plot_energy.")
    agreement = f"R-hat at most {rhat:.3f}" if chains > 1 else "One chain, so no R-hat"
    message = f"{agreement}, at least {ess:,.0f} effective draws, {divergences} divergences."
    return Finding.of("convergence", remedies, message, " ".join(remedies), rhat)


def pointwise_loo(idata: DataTree, name: str) -> az.ELPDData:
    """``az.loo``, also where a log-likelihood is constant or, under steps, takes few values."""
    logs = idata["log_likelihood"].to_dataset()[[name]]
    # ArviZ refuses a tail of equal weights, so break ties by far less than can matter.
    nudges = np.random.default_rng(0).random([logs.sizes[dim] for dim in SAMPLE_DIMS]) * 1e-10
    untied = logs + DataArray(nudges, dims=SAMPLE_DIMS)
    tree = DataTree.from_dict({"posterior": idata["posterior"], "log_likelihood": untied})
    return az.loo(tree, var_name=name, pointwise=True)


def influence(loo: az.ELPDData) -> Finding:
    """Whether any observation moves the posterior too much for LOO to leave it out."""
    k = np.ravel(loo.pareto_k)
    logs = loo.log_weights.transpose(*SAMPLE_DIMS, ...).values.reshape(loo.n_samples, k.size)
    # Where the weights are nearly even, a high k comes from their ties or from noise.
    even = loo.n_samples * np.sum(softmax(logs, axis=0) ** 2, axis=0) < _MOST_EVEN_VARIATION
    high = np.flatnonzero(~(k <= loo.good_k) & ~even)
    message = f"elpd {loo.elpd:,.1f} ± {loo.se:,.1f}; Pareto k "
    if high.size:
        rows = ", ".join(map(str, high[np.argsort(-k[high])][:5])) + ", ..." * (high.size > 5)
        message += f"above {loo.good_k:.2f} for {high.size} of {k.size:,} observations (at {rows})."
    elif k.max() <= loo.good_k:
        message += f"at most {k.max():.2f}."
    else:
        message += f"above {loo.good_k:.2f} only where the weights are nearly even."
    advice = (
        "These sway the posterior, so LOO is unreliable for them. Check them for errors. Unless "
        "each has parameters of its own, a likelihood with heavier tails helps, such as Learned."
    )
    return Finding.of("loo", high.size, message, advice, float(k.max()))


def _extreme(statistic: Any, locate: Any) -> tuple[float, str]:
    """The extreme of a diagnostic, and the variable that has it; constants have none."""
    pairs = [
        (float(values.flat[locate(values)]), str(name))
        for name, array in statistic.data_vars.items()
        if not np.isnan(values := array.values).all()
    ]
    return pairs[locate([value for value, _ in pairs])] if pairs else (np.nan, "the posterior")
