"""A fit by Bambi, as the checks can read it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pymc as pm
from xarray import DataTree

from pmhist.diagnostics import groups
from pmhist.numerics.arrays import Seed

if TYPE_CHECKING:
    import bambi

type AnyModel = pm.Model | bambi.Model


def is_bambi(model: AnyModel | None) -> bool:
    """Whether it is a ``bambi.Model``, without importing Bambi."""
    return hasattr(model, "conditional_parameters")


def unwrapped(
    idata: DataTree, model: AnyModel | None, draws: int, rng: Seed
) -> tuple[DataTree, pm.Model | None]:
    """The draws, and the PyMC model that explains them if there is one.

    Bambi moves its intercept and drops variables after sampling, so its PyMC model would misread
    the trace. Bambi itself computes what the checks need, on a copy with about that many ``draws``.
    """
    if model is None or not is_bambi(model):
        if idata["posterior"].attrs.get("modeling_interface") != "bambi":
            return idata, groups.current_model(model)
        if "posterior_predictive" not in idata.children:
            raise ValueError(
                "idata comes from Bambi, so pass the bambi.Model that it was fitted by."
            )
        return idata, None
    if model.response_term.is_censored or model.response_term.is_truncated:
        raise ValueError(
            "Bambi gives no log-likelihood for a censored or truncated response, so it cannot be "
            "checked. Write the model in PyMC."
        )
    filled = groups.thinned(idata, draws)
    model.predict(filled, kind="response", random_seed=np.random.default_rng(rng))
    model.compute_log_likelihood(filled)
    return filled, None


def formula_terms(model: "bambi.Model") -> pd.DataFrame:
    """The columns of the data that the mean's formula uses."""
    used = model.parameters[model.family.likelihood.parent].design.model.var_names
    rows = model.data[[name for name in model.data if name in used]].dropna()
    return rows.drop(columns=[*model.response_term.term.var_names], errors="ignore")
