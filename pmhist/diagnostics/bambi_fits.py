"""A fit by Bambi, as the checks can read it."""

from typing import Any

import numpy as np
import pymc as pm
from xarray import DataTree

from pmhist.diagnostics import groups
from pmhist.numerics.arrays import Seed


def unwrapped(
    idata: DataTree, model: Any, draws: int, rng: Seed
) -> tuple[DataTree, pm.Model | None, Any]:
    """The draws, the PyMC model that explains them, and any predictors that this does not show.

    Bambi moves its intercept and drops variables after sampling, so its PyMC model would misread
    the trace. Bambi itself computes what the checks need, on a copy with about that many ``draws``.
    """
    groups.check_draws(idata, None)
    if not hasattr(model, "conditional_parameters"):
        if idata["posterior"].attrs.get("modeling_interface") != "bambi":
            return idata, groups.current_model(model), None
        if "posterior_predictive" not in idata.children:
            raise ValueError(
                "idata comes from Bambi, so pass the bambi.Model that it was fitted by."
            )
        return idata, None, None
    if model.response_term.is_censored or model.response_term.is_truncated:
        raise ValueError(
            "Bambi gives no log-likelihood for a censored or truncated response, so it cannot be "
            "checked. Write the model in PyMC."
        )
    filled = groups.thinned(idata, draws)
    model.predict(filled, kind="response", random_seed=np.random.default_rng(rng))
    model.compute_log_likelihood(filled)
    used = model.parameters[model.family.likelihood.parent].design.model.var_names
    rows = model.data[[name for name in model.data if name in used]].dropna()
    return filled, None, rows.drop(columns=[*model.response_term.term.var_names], errors="ignore")
