"""The op that evaluates a `Piecewise` table, and its slope, in one pass."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorConstant, TensorLike, TensorType
from pytensor.tensor import TensorVariable as Tensor

from pmhist.ops.cubics import LookupTable
from pmhist.ops.kernels import EVALUATE
from pmhist.ops.symbols import native_call


def lookup(table: LookupTable, x: TensorLike) -> Tensor:
    """The table's value at ``x``, of any shape; differentiable to any order."""
    return _value_and_slope(table, as_float(x))[0]


def as_float(x: TensorLike) -> Tensor:
    """``x`` as a tensor; whole numbers and Python's floats take PyTensor's ``floatX``."""
    if isinstance(x, int | float):
        return pt.constant(x, dtype=pytensor.config.floatX)
    x = pt.as_tensor(x)
    return x if x.dtype in ("float32", "float64") else x.astype(pytensor.config.floatX)


def as_constant(values: ArrayLike) -> Tensor:
    """A constant of PyTensor's ``floatX``."""
    return pt.constant(np.asarray(values, pytensor.config.floatX))


def _value_and_slope(table: LookupTable, x: Tensor) -> list[Tensor]:
    return Lookup()(x, *(_Table(TensorType(array.dtype, array.shape), array) for array in table))


class _Table(TensorConstant):
    """A constant known by its bytes. PyTensor would hash its sum, which can overflow to NaN."""

    def signature(self) -> tuple[Any, ...]:
        return self.type, self._digest

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(self.data).digest()


class Lookup(Op):
    """From points and the arrays of `LookupTable`, the table's values and its slopes.

    The table is an input, not a property, so that one compiled kernel serves every density.
    """

    __props__ = ()

    def make_node(self, x: Variable, *table: Variable) -> Apply:
        return Apply(self, [x, *table], [x.type(), x.type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        x, *table = inputs
        results = LookupTable(*table)(x.ravel())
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
        x, *table = inputs
        of_value, of_slope = (
            None if isinstance(cotangent.type, DisconnectedType) else cotangent
            for cotangent in cotangents
        )
        gradient = 0 if of_value is None else of_value * outputs[1]
        if of_slope is not None:
            derivative = LookupTable(*(array.data for array in table)).derivative()
            gradient += of_slope * _value_and_slope(derivative, x)[1]
        return [gradient, *(DisconnectedType()() for _ in table)]


@register_funcify_default_op_cache_key(Lookup)
def _numba_lookup(op: Lookup, **kwargs: Any) -> tuple[Callable[..., Any], int]:
    call = native_call(*EVALUATE)

    @numba_njit
    def evaluate(x: Any, *table: Any) -> tuple[Any, Any]:
        values, slopes = np.empty(x.shape), np.empty(x.shape)
        call((np.asarray(x.ravel(), np.float64), 1.0, values.ravel(), slopes.ravel(), table))
        return np.asarray(values, x.dtype), np.asarray(slopes, x.dtype)

    return evaluate, 3  # The version in PyTensor's disk cache: raise it when this changes.
