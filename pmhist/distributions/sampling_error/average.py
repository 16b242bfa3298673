"""The mean of a linear predictor over its rows, as a formula in the parameters alone."""

from functools import reduce

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot
from pytensor.xtensor.basic import XTypeCastOp
from pytensor.xtensor.shape import ExpandDims, Transpose

from pmhist.distributions.learned.data import is_data, training_values
from pmhist.ops.lookup import as_constant

_OPERATORS = {ps.Add: pt.add, ps.Sub: pt.sub, ps.Mul: pt.mul, ps.TrueDiv: pt.true_div}


def row_average(value: Variable, model: pm.Model, columns: bool) -> Tensor | None:
    """``a + b * x.mean()`` for ``a + b * x``; None if the rows enter in another way.

    The result holds no data, so it costs nothing a row, and ``pm.set_data`` does not touch it.
    If the value has ``columns``, its last axis is kept.
    """
    rows = tuple(range(value.type.ndim - columns))
    if is_data(value, model):
        return as_constant(np.nanmean(training_values(value, model), axis=rows))
    op, inputs = value.owner.op, value.owner.inputs
    kind = type(getattr(op, "scalar_op", None))
    if value in model.basic_RVs:
        pass
    elif kind in _OPERATORS:
        # A mean passes through a product only if one factor at most has rows.
        varying = [each for each in inputs if not _is_single(each, columns)]
        is_linear = kind in (ps.Add, ps.Sub) or varying in ([], [inputs[0]])
        if is_linear or (kind is ps.Mul and len(varying) == 1):
            parts = [row_average(each, model, columns) for each in inputs]
            return None if any(p is None for p in parts) else reduce(_OPERATORS[kind], parts)
    elif isinstance(op, Dot) or isinstance(getattr(op, "core_op", None), Dot):
        if is_data(inputs[0], model) and inputs[0].type.ndim == inputs[1].type.ndim == 2:
            means = pt.dot(as_constant(np.nanmean(training_values(inputs[0], model), 0)), inputs[1])
            return means if columns else means.mean()
    elif _only_rearranges(value) and not columns:
        return row_average(inputs[0], model, columns)
    if not _is_single(value, columns):
        return None
    return pt.as_tensor(value, allow_xtensor_conversion=True).squeeze(rows)


def typical_scale(scale: Variable, model: pm.Model, columns: bool) -> Tensor | None:
    """The same, or the geometric mean of a scale such as ``exp(c + d * x)``."""
    node = scale.owner
    if node and isinstance(getattr(node.op, "scalar_op", None), ps.Exp):
        exponent = row_average(node.inputs[0], model, columns)
        return None if exponent is None else pt.exp(exponent)
    return row_average(scale, model, columns)


def _only_rearranges(value: Variable) -> bool:
    op = value.owner.op
    is_copy = isinstance(getattr(op, "scalar_op", None), ps.Identity | ps.Cast)
    return is_copy or isinstance(op, DimShuffle | XTypeCastOp | ExpandDims | Transpose | ViewOp)


def _is_single(value: Variable, columns: bool) -> bool:
    return all(length == 1 for length in value.type.shape[: value.type.ndim - columns])
