"""The sum of a `Lookup` over a vector, with its gradient, in one pass over the rows.

A sampler needs only the sum of a likelihood. Left to plain operations, it would write and read
several arrays as long as the data, which costs as much as the lookups do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import SpecifyShape

from pmhist.numerics.arrays import Array
from pmhist.ops.cubics import LookupTable
from pmhist.ops.kernels import EVALUATE
from pmhist.ops.lookup import Lookup
from pmhist.ops.symbols import native_call


class LookupTotal(Op):
    """From ``x``, ``scale`` and a table: the sum at ``x / scale``, and its slopes in those two."""

    __props__ = ("inplace",)

    def __init__(self, inplace: bool = False) -> None:
        self.inplace, self.destroy_map = inplace, {1: [0]} if inplace else {}

    def make_node(self, x: Variable, scale: Variable, *table: Variable) -> Apply:
        return Apply(self, [x, scale, *table], [scale.type(), x.type(), scale.type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        x, scale, *table = inputs
        with np.errstate(all="ignore"):
            results = totals(LookupTable(*table)(x / scale), x, scale)
        for output, result in zip(outputs, results, strict=True):
            output[0] = np.asarray(result)

    def infer_shape(self, *args: Any) -> list[Any]:
        return [(), args[-1][0], ()]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position < 2] * 3 for position in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Variable]:
        given = [i for i, c in enumerate(cotangents) if not isinstance(c.type, DisconnectedType)]
        constant = [DisconnectedType()() for _ in inputs[2:]]
        if given == [0]:
            return [cotangents[0] * outputs[1], cotangents[0] * outputs[2], *constant]
        free = [each.type() for each in inputs[:2]]
        formulas = unfused(*free, *inputs[2:])
        slopes = pt.grad(sum((formulas[i] * cotangents[i]).sum() for i in given), free)
        return [*graph_replace(slopes, dict(zip(free, inputs, strict=False))), *constant]


def totals(looked_up: Sequence[Any], x: Any, scale: Any) -> list[Any]:
    """The outputs of `LookupTotal` from those of `Lookup`, in any array library."""
    values, slopes = looked_up[0], looked_up[1] / scale[..., None]
    return [values.sum(axis=-1), slopes, -(slopes * x).sum(axis=-1) / scale]


def unfused(x: Tensor, scale: Tensor, *table: Variable) -> list[Tensor]:
    """`LookupTotal` in plain operations, which may have leading axes."""
    return totals(Lookup()(x / scale[..., None], *table), x, scale)


@node_rewriter([Sum])
def fuse_total(fgraph: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """Find the sum of a likelihood, which PyMC rewrites before it takes the gradient."""
    [terms] = node.inputs
    if terms.type.broadcastable != (False,) or terms.dtype != "float64" or node.outputs[0].ndim:
        return None
    total = _summed(fgraph, terms)
    return None if total is None else [total]


@node_rewriter([LookupTotal], inplace=True)
def reuse_rows(fgraph: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """Write the slopes over ``x``, where nothing else needs it."""
    x = node.inputs[0]
    is_spare = x.owner is not None and not x.owner.op.view_map and len(fgraph.clients[x]) == 1
    return LookupTotal(inplace=True)(*node.inputs) if is_spare and not node.op.inplace else None


def _summed(fgraph: FunctionGraph, terms: Tensor) -> Tensor | None:
    """The sum of a lookup, through the checks and the scalar terms that a logp wraps it in."""
    node = terms.owner
    if node is None or len(fgraph.clients[terms]) > 1:
        return None
    op, (first, *others) = getattr(node.op, "scalar_op", node.op), node.inputs
    if isinstance(op, Lookup):
        is_alone = not fgraph.clients[node.outputs[1]]
        return LookupTotal()(*_as_ratio(first), *others)[0] if is_alone else None
    if isinstance(op, SpecifyShape | CheckAndRaise):
        total = _summed(fgraph, first)
        return total if total is None or isinstance(op, SpecifyShape) else op(total, *others)
    if not isinstance(op, ps.Add | ps.Sub):
        return None
    rows = [each for each in node.inputs if not all(each.type.broadcastable)]
    if len(rows) != 1 or (total := _summed(fgraph, rows[0])) is None:
        return None
    count = rows[0].shape[0]
    return node.op(*(total if each in rows else count * each[0] for each in node.inputs))


def _as_ratio(x: Tensor) -> tuple[Tensor, Tensor]:
    if x.owner and isinstance(getattr(x.owner.op, "scalar_op", None), ps.TrueDiv):
        error, scale = x.owner.inputs
        if all(scale.type.broadcastable):
            if error.owner and isinstance(getattr(error.owner.op, "scalar_op", None), ps.Sub):
                # The minus sign in the gradient of loc would become a negated copy of its data.
                error, scale = pt.sub(*error.owner.inputs[::-1]), -scale
            return error.astype("float64"), scale[0].astype("float64")
    return x, pt.constant(1, dtype="float64")


@register_funcify_default_op_cache_key(LookupTotal)
def _numba_total(op: LookupTotal, **kwargs: Any) -> tuple[Callable[..., Any], int]:
    call, inplace = native_call(*EVALUATE), op.inplace

    @numba_njit
    def evaluate(x: Array, scale: Any, *table: Any) -> tuple[Any, Any, Any]:
        points = np.ascontiguousarray(x)
        slopes = points if inplace else np.empty(x.size)
        value, of_scale = call((points, scale.item(), np.empty(0), slopes, table))
        return np.array(value), slopes, np.array(of_scale)

    return evaluate, 4  # The version in PyTensor's disk cache: raise it when this changes.
