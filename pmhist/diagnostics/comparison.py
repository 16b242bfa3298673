"""`compare`: ``az.compare`` for models that have no log-likelihood yet."""

from collections.abc import Mapping
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from xarray import DataTree

from pmhist.diagnostics import groups
from pmhist.diagnostics.report import Report
from pmhist.diagnostics.sampling import pointwise_loo
from pmhist.distributions.base import blamed_on
from pmhist.numerics.arrays import Array


def compare(
    fits: Mapping[str, DataTree | Report | tuple[DataTree, pm.Model]],
    models: Mapping[str, pm.Model] | None = None,
    *,
    var_name: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Rank models of the same observations by LOO. No argument is changed.

    Parameters
    ----------
    fits : mapping
        From each name to a pair ``(idata, model)``, a `Report`, or an ``idata`` that holds its
        log-likelihood.
    models : mapping, optional
        The models by name, in place of pairs.
    var_name : str, optional
        The observed variable to compare on, where there are several.
    **options
        Passed to ``az.compare``.

    Returns
    -------
    pandas.DataFrame
        ArviZ's table, best model first, which ``az.plot_compare`` draws.

    Examples
    --------
    >>> from pmhist.diagnostics import compare
    >>> compare({"normal": (idata_1, model_1), "learned": (idata_2, model_2)})  # doctest: +SKIP
    """
    if not isinstance(fits, Mapping) or not fits:
        raise TypeError("compare takes a mapping such as {'normal': (idata, model), ...}.")
    entries = {}
    for label, fit in fits.items():
        with blamed_on(f"For {label!r}"):
            idata, model = _draws_and_model(fit, (models or {}).get(label))
            entries[label] = idata, model, groups.only_name(idata, var_name)
    _check_same_observations(
        {label: groups.observations(i, name).ravel() for label, (i, _, name) in entries.items()}
    )
    loos = {}
    for label, (idata, model, name) in entries.items():
        with blamed_on(f"For {label!r}"):
            if isinstance(report := fits[label], Report) and name in report.loo:
                loos[label] = report.loo[name]
            else:
                loos[label] = pointwise_loo(groups.with_log_likelihood(idata, model, [name]), name)
    return az.compare(loos, **options)


def _draws_and_model(fit: Any, model: pm.Model | None) -> tuple[DataTree, pm.Model | None]:
    if isinstance(fit, tuple | list) and len(fit) == 2:
        fit, model = fit[::-1] if isinstance(fit[0], pm.Model) else fit
    return fit.idata if isinstance(fit, Report) else fit, model


def _check_same_observations(observed: dict[str, Array]) -> None:
    (first, values), *others = observed.items()
    for label, other in others:
        if other.size != values.size or not np.allclose(other, values, rtol=1e-6, atol=0):
            raise ValueError(
                f"{first!r} and {label!r} observe different values, so their LOO scores cannot be "
                "compared. Give both the same rows, in the same order and on the same scale."
            )
