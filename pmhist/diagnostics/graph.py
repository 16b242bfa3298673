"""What the checks read from a model's graph: its predictors, and any fitted density."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from pymc.distributions.censored import CensoredRV
from pymc.distributions.truncated import TruncatedRV
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors
from xarray import DataTree

from pmhist.core.arrays import Array
from pmhist.core.summary import Summary
from pmhist.density.base import Density
from pmhist.diagnostics.groups import SAMPLE_DIMS, observations, thinned

_MOST_COLUMNS = 50


def predictors(
    idata: DataTree, model: pm.Model | None, name: str, shape: tuple[int, ...]
) -> dict[str, Array]:
    """The data with a value for each observation that a variable's parameters depend on."""
    if model is None:
        stored = idata["constant_data"].data_vars if "constant_data" in idata.children else {}
        arrays = [(str(key), array.values) for key, array in stored.items()]
    else:
        nodes = ancestors(_uncensored(model[name]).inputs, blockers=model.basic_RVs)
        arrays = [(node.name, _fixed_value(node)) for node in nodes]
    found: dict[str, Array] = {}
    # The outcome itself is in the graph when it lends the variable its shape.
    seen, unnamed = [observations(idata, name).ravel()], 0
    for label, array in arrays:
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            continue
        if array.shape[: len(shape)] != shape or array.ndim > len(shape) + 1:
            continue
        if label is None:
            unnamed += 1
            label = f"unnamed predictor {unnamed}"
        columns = array.reshape(np.prod(shape, dtype=int), -1).T[:_MOST_COLUMNS].astype(float)
        for index, column in enumerate(columns):
            if column.max() > column.min() and not any(np.array_equal(column, c) for c in seen):
                seen.append(column)
                found[label if len(columns) == 1 else f"column {index} of {label}"] = column
    return found


def extra_predictors(against: Any, rows: int) -> dict[str, Array]:
    """A user's own predictors, with labels of any kind turned into numbers."""
    if not isinstance(against, Mapping | pd.DataFrame):
        against = {getattr(against, "name", None) or "the given predictor": against}
    found = {}
    for label, values in against.items():
        codes, _ = pd.factorize(np.ravel(values), sort=True)
        if codes.size != rows:
            raise ValueError(
                f"against[{label!r}] has {codes.size} values for {rows} observations. "
                "Give one for each."
            )
        found[str(label)] = codes.astype(np.float64)
    return found


@dataclass(frozen=True)
class FittedLikelihood:
    """An observed ``loc + scale * z``, where ``z`` has a fitted density."""

    density: Density
    loc: Variable
    scale: Variable

    @classmethod
    def of(cls, rv: Variable) -> "FittedLikelihood | None":
        """Recognise one, censored, truncated or neither."""
        node = _uncensored(rv)
        op, inputs = node.op, node.inputs
        if isinstance(op, TruncatedRV):
            op, inputs = op.base_rv_op, inputs[:-2]
        family = getattr(op, "family", None)
        density = getattr(getattr(family, "standard", family), "density", None)
        return cls(density, *inputs[-2:]) if isinstance(density, Density) else None

    def errors(self, idata: DataTree, model: pm.Model, observed: Array) -> Array:
        """Posterior medians of ``z``, in two rows: at the ends of each rounding interval."""
        data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        evaluate = pytensor.function(
            model.free_RVs,
            [self.loc, self.scale],
            givens=data,
            mode="FAST_COMPILE",
            on_unused_input="ignore",
            allow_input_downcast=True,
        )
        posterior = thinned(idata, 40)["posterior"]
        draws = [posterior[rv.name].transpose(*SAMPLE_DIMS, ...).values for rv in model.free_RVs]
        half = Summary.of_rows(observed).rounding_step() / 2
        errors = []
        for index in np.ndindex(*(posterior.sizes[dim] for dim in SAMPLE_DIMS)):
            loc, scale = evaluate(*(values[index] for values in draws))
            errors.append([(observed + end - loc) / scale for end in (-half, half)])
        return np.median(errors, axis=0).reshape(2, -1)


def _uncensored(rv: Variable) -> Any:
    """The node that draws a variable, beneath censoring and the naming of its dimensions."""
    node = rv.owner
    wraps = isinstance(node.op, CensoredRV) or (len(node.inputs) == 1 and node.inputs[0].owner)
    return _uncensored(node.inputs[0]) if wraps else node


def _fixed_value(node: Variable) -> Any:
    if isinstance(node, SharedVariable):
        return node.get_value(borrow=True)
    return node.data if isinstance(node, Constant) else None
