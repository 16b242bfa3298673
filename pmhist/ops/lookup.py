"""The op that evaluates a `Piecewise` table, and its slope, in one pass."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor import TensorVariable as Tensor

from pmhist.core import grid
from pmhist.core.interpolation import DEGREE
from pmhist.ops import kernels
from pmhist.ops.cubics import Lanes
from pmhist.ops.kernels import value_and_slope


def lookup(lanes: Lanes, x: Any) -> Tensor:
    """The table's value at ``x``, of any shape; differentiable to any order."""
    return Lookup()(as_float(x), *(pt.constant(array, dtype=array.dtype) for array in lanes))[0]


def as_float(x: Any) -> Tensor:
    """``x`` as a tensor; whole numbers and Python's floats take PyTensor's ``floatX``."""
    if isinstance(x, int | float):
        return pt.constant(x, dtype=pytensor.config.floatX)
    x = pt.as_tensor(x)
    return x if x.dtype in ("float32", "float64") else x.astype(pytensor.config.floatX)


class Lookup(Op):
    """From points and the arrays of `Lanes`, the table's values and its slopes.

    The table is an input, not a property, so that one compiled kernel serves every density.
    """

    __props__ = ()

    def make_node(self, x: Variable, *table: Variable) -> Apply:
        return Apply(self, [x, *table], [x.type(), x.type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        x, *table = inputs
        results = Lanes(*table)(x.ravel())
        for output, result in zip(outputs, results, strict=True):
            with np.errstate(over="ignore"):
                output[0] = result.reshape(x.shape).astype(x.dtype, copy=False)

    def infer_shape(self, *args: Any) -> list[Any]:
        return [args[-1][0]] * 2

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position == 0] * 2 for position in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Variable]:
        x, rows, cubics, *guide = inputs
        no_cubics = pt.full_like(cubics, np.nan)
        slopes = outputs[1], self(x, _differentiated(rows), no_cubics, *guide)[1]
        terms = [
            cotangent * slope
            for cotangent, slope in zip(cotangents, slopes, strict=True)
            if not isinstance(cotangent.type, DisconnectedType)
        ]
        return [sum(terms[1:], terms[0]), *(DisconnectedType()() for _ in inputs[1:])]


def _differentiated(rows: Tensor) -> Tensor:
    """The rows of the derivative's table."""
    coefficients = rows[:, 3:] * np.arange(1, DEGREE + 1) * rows[:, 1:2]
    return pt.concatenate([rows[:, :2], coefficients, pt.zeros_like(rows[:, :1])], axis=1)


@_vectorize_node.register(Lookup)
def _vectorize(op: Lookup, node: Apply, *inputs: Variable) -> Apply:
    return op.make_node(*inputs)


@register_funcify_and_cache_key(Lookup)
def _numba_lookup(op: Lookup, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    @numba_njit
    def evaluate(x: Any, *table: Any) -> tuple[Any, Any]:
        values, slopes = value_and_slope(np.asarray(x.ravel(), np.float64), *table)
        return (
            np.asarray(values, x.dtype).reshape(x.shape),
            np.asarray(slopes, x.dtype).reshape(x.shape),
        )

    # PyTensor's disk cache would otherwise outlive an upgrade that changes the kernel.
    source = b"".join(
        Path(file).read_bytes() for file in (__file__, kernels.__file__, grid.__file__)
    )
    return evaluate, hashlib.sha256(source).hexdigest()
