"""What the checks read from a model's graph: its predictors, and any fitted density."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike
from pymc.data import MinibatchOp
from pymc.distributions.censored import CensoredRV
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.truncated import TruncatedRV
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorType
from pytensor.xtensor.type import XTensorType
from xarray import DataTree

from pmhist.density.base import Density
from pmhist.diagnostics.draws import per_draw, stored
from pmhist.diagnostics.groups import observations, thinned
from pmhist.distributions.family import LocationScale
from pmhist.distributions.law_family import LawFamily
from pmhist.distributions.learned.censoring import IntervalCensored
from pmhist.distributions.learned.data import training_values
from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.prior import AnchoredPrior
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import rounding_step

#: Values of predictors by name, or of the only one.
type Predictors = Mapping[str, ArrayLike] | pd.DataFrame | ArrayLike

_MOST_COLUMNS = 50


def predictors(
    idata: DataTree, model: pm.Model | None, name: str, shape: tuple[int, ...]
) -> dict[str, Array]:
    """The data with a value for each observation that a variable's parameters depend on."""
    if model is None:
        arrays = [(str(key), each.values) for key, each in stored(idata, "constant_data").items()]
    else:
        tensors = data_inputs(model, _uncensored(model[name]))
        arrays = [(each.name, training_values(each, model)) for each in tensors if each.ndim]
    found: dict[str, Array] = {}
    # The outcome itself is in the graph when it lends the variable its shape.
    seen, unnamed = [observations(idata, name).ravel()], 0
    for label, array in arrays:
        if array.dtype.kind not in "biuf" or label in (f"{name}_low", f"{name}_high"):
            continue
        if array.shape[: len(shape)] != shape or array.ndim > len(shape) + 1:
            continue
        if label is None:
            unnamed += 1
            label = f"unnamed predictor {unnamed}"
        columns = array.reshape(np.prod(shape, dtype=int), -1).T[:_MOST_COLUMNS].astype(float)
        for index, column in enumerate(columns):
            column[np.isnan(column)] = np.nanmedian(column)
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
        numbers = np.ravel(values)
        is_numeric = numbers.dtype.kind in "iuf" and np.isfinite(numbers).all()
        found[str(label)] = (numbers if is_numeric else codes).astype(np.float64)
    return found


@dataclass(frozen=True)
class FittedLikelihood:
    """An observed ``loc + scale * z``, where ``z`` has a fitted density."""

    density: Density
    #: Whether the density is taken as exact. If not, ``loc`` and ``scale`` include its errors.
    known: bool
    loc: Variable
    scale: Variable

    @classmethod
    def of(cls, rv: Variable) -> "FittedLikelihood | None":
        """Recognise one, censored, truncated or neither."""
        if isinstance(rv.owner.op, PartialObservedRV):
            return None
        node = _uncensored(rv)
        op, inputs = node.op, node.inputs
        if isinstance(op, TruncatedRV):
            op, inputs = op.base_rv_op, inputs[:-2]
        family = getattr(op, "family", None)
        standard = getattr(family, "standard", None)
        if not isinstance(standard, LawFamily) or standard.density is None:
            return None
        return cls(standard.density, standard.known, *LocationScale.split(inputs)[1:])

    def errors(self, idata: DataTree, model: pm.Model, observed: Array) -> Array:
        """Posterior medians of ``z``, in two rows: at the ends of each rounding interval."""
        posterior, half = thinned(idata, 40)["posterior"], rounding_step(observed) / 2
        draws = per_draw(posterior, model, [self.loc, self.scale], mode="FAST_COMPILE")
        errors = [[(observed + end - loc) / scale for end in (-half, half)] for loc, scale in draws]
        return np.median(errors, axis=0).reshape(2, -1)


def learned_node(model: pm.Model, name: str | None) -> tuple[str, Apply]:
    """The name of a `Learned` variable, by default the only observed one, and its node."""
    variables = {rv.name: rv for rv in model.basic_RVs}
    for key in list(variables):
        # PyMC splits a variable with missing values in two, which share one distribution.
        whole = key.removesuffix("_unobserved")
        if whole != key and f"{whole}_observed" in variables:
            del variables[key]
            variables[whole] = variables.pop(f"{whole}_observed")
    nodes = {key: _uncensored(rv) for key, rv in variables.items()}
    found = {key: node for key, node in nodes.items() if _is_learned(node.op)}
    if name is None:
        names = [key for key in found if key.removesuffix("_sample") not in set(found) - {key}]
        names = [key for key in names if variables[key] in model.observed_RVs] or names
        if len(names) == 1:
            return names[0], found[names[0]]
    if name is None or name not in found:
        raise ValueError(
            f"var_name must be one of the model's Learned variables, {list(found)}. One inside "
            "pm.Truncated or a mixture does not count."
        )
    return name, found[name]


def is_learned(idata: DataTree, model: pm.Model | None, name: str) -> bool:
    """Whether an observed variable is `Learned`, or made from it as by ``pm.Truncated``."""
    if model is not None:
        parents = ancestors(model[name].owner.inputs, blockers=model.basic_RVs)
        families = (getattr(each.owner.op, "family", None) for each in parents if each.owner)
        return any(isinstance(family, AnchoredPrior) for family in families)
    data = stored(idata, "constant_data")
    prefix = name.removesuffix("_observed").removesuffix("_sample")
    return f"{prefix}_settings" in data or f"{prefix}_reference" in data


def data_inputs(model: pm.Model, node: Apply) -> list[Variable]:
    """What a node depends on that holds data: constants, ``pm.Data`` and observed variables."""
    inputs = own = node.inputs
    if _is_learned(node.op):
        # Only its location and scale are the user's. The rest holds its own constants.
        inputs = Parameters(*node.op.dist_params(node))
        own = [inputs.loc, inputs.scale]
    found, own = tensors_beneath(inputs, model), set(ancestors(own, blockers=model.basic_RVs))
    observed = {each.name.removesuffix("_observed") for each in found if each in model.observed_RVs}
    return [
        each
        for each in found
        if isinstance(each, SharedVariable)
        or (isinstance(each, Constant) and each in own)
        or each.name in observed
    ]


def tensors_beneath(outputs: Sequence[Variable], model: pm.Model) -> list[Variable]:
    """Down to the model's variables. A minibatch leads to its own data, and not to its fellows'."""
    batches = [v for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, MinibatchOp)]
    found = list(ancestors(outputs, blockers=[*model.basic_RVs, *batches]))
    found += ancestors([each.owner.inputs[each.index] for each in batches if each in found])
    return [each for each in found if isinstance(each.type, TensorType | XTensorType)]


def _is_learned(op: Any) -> bool:
    return isinstance(getattr(op, "family", None), LearnedFamily)


def _uncensored(rv: Variable) -> Apply:
    """The node that draws a variable, beneath censoring, imputing, batching and named dims."""
    node = rv.owner
    if isinstance(family := getattr(node.op, "family", None), IntervalCensored):
        return node.op.rv_op(family.outcome, *node.op.dist_params(node)[2:]).owner
    wraps = isinstance(node.op, CensoredRV | PartialObservedRV | MinibatchRandomVariable)
    wraps = wraps or (len(node.inputs) == 1 and node.inputs[0].owner)
    return _uncensored(node.inputs[0]) if wraps else node
