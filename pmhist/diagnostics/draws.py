"""Evaluate parts of a model under each posterior draw, and summarise the results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

SAMPLE_DIMS = ("chain", "draw")


def stored(idata: xr.DataTree, group: str) -> xr.Dataset:
    """A group of a trace, which is empty if the trace lacks it."""
    return idata[group].to_dataset() if group in idata.children else xr.Dataset()


def per_draw(
    posterior: Any,
    model: pm.Model,
    outputs: Sequence[Variable],
    given: Mapping[Variable, Variable] | None = None,
    extra: Iterable[Variable] = (),
    **compile_kwargs: Any,
) -> Iterator[list[np.ndarray]]:
    """The outputs, chain by chain, with other observed variables at their data and not redrawn.

    ``extra`` are further inputs, which the posterior holds under their names.
    """
    needed = set(ancestors(outputs))
    blanks = {rv: rv.type() for rv in model.free_RVs if rv in needed}
    data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs if rv not in outputs}
    outputs = clone_replace(list(outputs), blanks | data | dict(given or {}), rebuild_strict=False)
    blanks |= {each: each for each in extra}
    evaluate = pm.compile(
        list(blanks.values()),
        outputs,
        on_unused_input="ignore",
        allow_input_downcast=True,
        **compile_kwargs,
    )
    draws = [posterior[rv.name].transpose(*SAMPLE_DIMS, ...).values for rv in blanks]
    for index in np.ndindex(*(posterior.sizes[dim] for dim in SAMPLE_DIMS)):
        yield evaluate(*(values[index] for values in draws))


def summarised(draws: xr.DataArray, key: str, name: str, prob: float) -> xr.Dataset:
    """The draws under ``key``, with their mean and their equal-tailed interval."""
    ends = draws.quantile([(1 - prob) / 2, (1 + prob) / 2], SAMPLE_DIMS, skipna=False)
    lower, upper = ends.drop_vars("quantile")
    return xr.Dataset(
        {key: draws, "mean": draws.mean(SAMPLE_DIMS), "lower": lower, "upper": upper},
        attrs={"name": name, "prob": prob},
    )
