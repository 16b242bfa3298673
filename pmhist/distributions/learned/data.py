"""Which parts of a model's graph are data, and what they hold while the model is built."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.data import MinibatchOp
from pymc.pytensorf import resolve_shapes
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.math import Dot
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape
from pytensor.tensor.subtensor import AdvancedSubtensor
from pytensor.xtensor.indexing import Index

from pmhist.distributions.base import current

type Role = Literal["index", "matrix", ""]


def training_values(value: Any, model: pm.Model) -> Any:
    """What a tensor of data holds: all rows and not a minibatch, with NaN where one is imputed."""
    if not isinstance(value, Variable):
        return value
    return np.asarray(current(_as_in_training(value, model)))


def training_shape(value: Variable, model: pm.Model) -> tuple[int, ...]:
    """The shape of any tensor over all rows, found without drawing it."""
    lengths = resolve_shapes(tuple(_as_in_training(value, model).shape))
    return tuple(int(current(length)) for length in lengths)


def is_data(value: Variable, model: pm.Model) -> bool:
    """Whether a tensor depends on no parameter."""
    return value not in _parameter_dependent(value, model)


def data_beneath(value: Variable, model: pm.Model) -> Iterator[tuple[Variable, Role]]:
    """The largest parts of a graph that hold no parameter, and how each is used.

    For ``a[site] + b * log(x)`` they are ``site`` and ``log(x)``.
    """
    varying, seen = _parameter_dependent(value, model), set()
    stack: list[tuple[Variable, Role]] = [(value, "")]
    while stack:
        if (entry := stack.pop()) in seen:
            continue
        seen.add(entry)
        variable, node = entry[0], entry[0].owner
        if variable not in varying:
            yield entry
        elif node and variable not in model.basic_RVs and not isinstance(node.op, Shape):
            indexes = isinstance(node.op, AdvancedSubtensor | Index)
            for position, each in reversed(list(enumerate(node.inputs))):
                is_whole = getattr(each, "dtype", "").startswith(("int", "uint"))
                is_index = indexes and position > 0 and is_whole
                is_matrix = isinstance(getattr(node.op, "core_op", node.op), Dot)
                stack.append((each, "index" if is_index else "matrix" if is_matrix else ""))


def _as_in_training(value: Variable, model: pm.Model) -> Variable:
    while swaps := _stand_ins(value, model):
        value = (
            swaps[value] if value in swaps else clone_replace(value, swaps, rebuild_strict=False)
        )
    return value


def _parameter_dependent(value: Variable, model: pm.Model) -> set[Variable]:
    fixed = _stand_ins(value, model)
    roots = ancestors([value], blockers=fixed)
    varying = {root for root in roots if isinstance(root.type, RandomType)}
    for node in toposort([value], blockers=fixed):
        if varying.intersection(node.inputs):
            varying.update(set(node.outputs) - fixed.keys())
    return varying


def _stand_ins(value: Variable, model: pm.Model) -> dict[Variable, Variable]:
    """The values of the random nodes that are data all the same."""
    swaps = {}
    for variable in ancestors([value], blockers=model.basic_RVs):
        if variable.owner and isinstance(variable.owner.op, MinibatchOp):
            swaps[variable] = variable.owner.inputs[variable.index]
        elif variable in model.observed_RVs:
            swaps[variable] = model.rvs_to_values[variable]
        elif variable in model.free_RVs and _is_imputed(variable.name, model):
            blank = np.nan if variable.dtype.startswith("float") else -1
            swaps[variable] = pt.full(resolve_shapes(tuple(variable.shape)), blank, variable.dtype)
    return swaps


def _is_imputed(name: str, model: pm.Model) -> bool:
    return (
        name.endswith("_unobserved")
        and f"{name.removesuffix('unobserved')}observed" in model.named_vars
    )
