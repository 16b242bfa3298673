"""The data behind a `Learned` variable's rows, and how new values take its place in the graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from pymc.data import MinibatchOp
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.shape import Shape
from pytensor.xtensor import as_xtensor

from pmhist.diagnostics.graph import data_inputs, tensors_beneath
from pmhist.distributions.learned.data import is_data, training_shape, training_values
from pmhist.distributions.learned.family import Parameters
from pmhist.distributions.learned.labels import encoded
from pmhist.distributions.learned.predictors import as_identifier

_WRAP = "A plain array must be wrapped in pm.Data first, and a matrix is set as a whole."


class RowData:
    """``predictors`` lists the copies of each predictor: data that are equal in every row."""

    def __init__(self, model: pm.Model, name: str, node: Apply) -> None:
        self.model, self.name, self.params = model, name, node.op.dist_params(node)
        p = Parameters(*self.params)
        self.shape = training_shape(p.loc + p.scale + p.spread + p.tilts[..., 0], model)
        self.variables = tensors_beneath(self.params, model)
        copies: dict[bytes, list[Variable]] = {}
        for each in data_inputs(model, node):
            values = training_values(each, model)
            if self.shape and values.shape[:1] == self.shape[:1]:
                copies.setdefault(values.astype(float).tobytes(), []).append(each)
        self.predictors = [sorted(same, key=lambda v: v.name is None) for same in copies.values()]

    def find(self, key: Any) -> Variable:
        """The data that a user calls ``key``, which may be the tensor itself."""
        if isinstance(key, Variable) and len(self.others([key])) < len(self.predictors):
            return key
        key = str(key)
        names = key, self.model.name_for(key), f"{self.name}_by_{as_identifier(key)}"
        named = {each.name: each for same in self.predictors for each in same}
        if found := [named[name] for name in names if name in named]:
            return found[0]
        raise ValueError(
            f"{key!r} is not a predictor of {self.name!r}, which has {self.names()}. {_WRAP}"
        )

    def others(self, variables: Any = ()) -> list[Variable]:
        """One copy of each predictor that is not among ``variables``."""
        return [same[0] for same in self.predictors if not set(same) & set(variables)]

    def names(self, variables: Any = ()) -> list[str]:
        names = (each.name or "a plain array" for each in self.others(variables))
        return [name.removeprefix(f"{self.name}_by_") for name in names]

    def read(self, at: Any) -> dict[Variable, tuple[str, np.ndarray]]:
        """For each variable that ``at`` sets, the user's name for it and its values."""
        if isinstance(at, Mapping | pd.DataFrame):
            entries = ((self.find(key), str(key), values) for key, values in at.items())
            return {data: (key, self._array(data, values)) for data, key, values in entries}
        if len(self.predictors) != 1:
            raise ValueError(
                f"{self.name!r} has the predictors {self.names()}, so at must map names to "
                f"values. {_WRAP}"
            )
        [only] = self.others()
        return {only: (only.name or "x", self._array(only, at))}

    def length(self, new: dict[Variable, tuple[str, np.ndarray]]) -> int:
        """The number of rows that new values describe."""
        lengths = {key: len(v) for data, (key, v) in new.items() if v.ndim == data.ndim}
        if (kept := self.names(new)) and set(lengths.values()) - {self.shape[0]}:
            raise ValueError(f"at gives new rows but no values for {kept}. Add them. {_WRAP}")
        if len(set(lengths.values())) > 1:
            raise ValueError(f"The predictors in at differ in length: {lengths}.")
        return next(iter(lengths.values()), self.shape[0] if kept else 1)

    def replacements(self, new: dict[Variable, tuple[str, np.ndarray]]) -> dict[Variable, Variable]:
        """New values for all copies, with everything else fixed as it is now."""
        values = {data: self._checked(data, *new[data], self.length(new)) for data in new}
        for same in self.predictors:
            if given := [values[each] for each in same if each in values]:
                values |= {each: given[0] for each in same if each not in values}
        shared = (each for each in self.variables if isinstance(each, SharedVariable))
        fixed = (*shared, *self._statistics(set(values)))
        values = {each: training_values(each, self.model) for each in fixed} | values
        swaps = {each: _holding(each, array) for each, array in values.items()}
        for each in self.variables:
            if each.owner and isinstance(each.owner.op, MinibatchOp):
                whole = each.owner.inputs[each.index]
                swaps[each] = swaps.get(whole, whole)
        return swaps

    def _array(self, data: Variable, values: Any) -> np.ndarray:
        """A frame's columns are matched by name, where the model has names for them."""
        dims = self.model.named_vars_to_dims.get(data.name) or (None,)
        columns = self.model.coords.get(dims[-1]) if data.ndim == 2 else None
        if columns and isinstance(values, pd.DataFrame) and set(columns) == set(values.columns):
            values = values[list(columns)]
        return np.asarray(values)

    def _statistics(self, changed: set[Variable]) -> list[Variable]:
        """Summaries of the changed data, as in ``x - x.mean()``. The draws assume the old ones."""
        reached, found = set(changed), []
        for node in toposort(self.params, blockers=self.model.basic_RVs):
            if reached.intersection(node.inputs) and not isinstance(node.op, Shape):
                outputs = set(node.outputs).intersection(self.variables)
                for each in (each for each in outputs if is_data(each, self.model)):
                    reached.add(each)
                    if self.shape[0] not in training_values(each, self.model).shape:
                        found.append(each)
        return found

    def _checked(self, data: Variable, key: str, values: np.ndarray, length: int) -> np.ndarray:
        values, shape = encoded(data, values), (length, *training_shape(data, self.model)[1:])
        if values.shape not in (shape, shape[1:], ()):
            raise ValueError(f"at[{key!r}] has shape {values.shape}, and needs {shape}.")
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise ValueError(f"at[{key!r}] must hold finite numbers, as the model's data does.")
        return np.broadcast_to(values, shape)


def _holding(variable: Variable, values: np.ndarray) -> Variable:
    # An index must stay whole, but whole-numbered data such as ages may take fractions.
    exact = values.astype(variable.dtype)
    shape = tuple(1 if length == 1 else None for length in variable.type.shape)
    new = pytensor.shared(exact if np.array_equal(exact, values) else values.copy(), shape=shape)
    return as_xtensor(new, dims=variable.dims) if hasattr(variable, "dims") else new
