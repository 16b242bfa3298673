"""A block of formulas as one op, which calls a compiled loop for its value and its gradient.

Numba's compile time grows with a graph's nodes, since it links and optimises them all again for
each model. The loop is compiled once, cached on disk and called by name, so it adds nothing. It is
also several times faster. JAX, batches and second derivatives get the formulas in its place.

Even the three smallest loops of `Learned` earn their place: without them a first `pm.sample` takes
20% to 40% longer.
"""

from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from typing import Any, ClassVar

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node, graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor import TensorVariable as Tensor

from pmhist.ops.symbols import native_call


class Fused(Op):
    """``formula`` of float64 and int64 tensors. ``settings`` is whatever else that needs.

    With ``pulled``, it also takes the outputs' cotangents, and also gives the gradients of the
    first ``moving`` inputs. The other inputs are constants, or matter only in steps. With
    none moving, the loop has no gradient and the formula gives them all.
    """

    __props__ = ("settings", "pulled")
    #: It always takes the cotangents and returns the gradients, which empty cotangents skip.
    loop: ClassVar[Any]
    moving: ClassVar[int]
    #: For each axis of each output, an input and its axis that has the same length.
    axes: ClassVar[tuple[tuple[tuple[int, int], ...], ...]]

    def __init__(self, settings: Any = None, pulled: bool = False) -> None:
        self.settings, self.pulled = settings, pulled

    def __str__(self) -> str:
        return type(self).__name__ + "{pulled}" * self.pulled

    def formula(self, *inputs: Any) -> Sequence[Tensor]:
        """The outputs from plain operations."""
        raise NotImplementedError

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(each) for each in inputs]
        tensors = [
            each.astype("float64") if i < self.moving or each.dtype.startswith("float") else each
            for i, each in enumerate(tensors)
        ]
        shapes = self.infer_shape([each.type.shape for each in tensors])
        return Apply(self, tensors, [pt.tensor(dtype="float64", shape=each) for each in shapes])

    def infer_shape(self, *args: Any) -> list[Any]:
        shapes = args[-1]
        own = [tuple(shapes[source][axis] for source, axis in axes) for axes in self.axes]
        return [*own, *shapes[: self.moving * self.pulled]]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        native_call(*self.entry(node))
        results = type(self).loop(*inputs, *self.blanks)
        for output, result in zip(outputs, results, strict=False):
            output[0] = result

    @property
    def blanks(self) -> tuple[np.ndarray, ...]:
        """The cotangents that the loop needs besides the inputs."""
        return () if self.pulled else tuple(np.empty([0] * len(axes)) for axes in self.axes)

    def entry(self, node: Apply) -> tuple[str, Any, tuple[Any, ...]]:
        """The arguments of `native_call`."""
        arrays = (*node.inputs, *self.blanks)
        name = f"pmhist_{type(self).__name__}"
        return name, type(self).loop, tuple(_array_type(str(a.dtype), a.ndim) for a in arrays)

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Variable]:
        cotangents = [
            pt.zeros_like(output) if isinstance(given.type, DisconnectedType) else given
            for output, given in zip(outputs, cotangents, strict=True)
        ]
        if self.pulled or not self.moving:
            return self.slow_pullback(inputs, cotangents)
        moving = type(self)(self.settings, True)(*inputs, *cotangents)[len(outputs) :]
        return [*moving, *(pt.zeros_like(each, "float64") for each in inputs[self.moving :])]

    def slow_pullback(self, inputs: Sequence[Tensor], cotangents: Sequence[Tensor]) -> list[Any]:
        """The gradient of every input, from plain operations."""
        free = [each.type() for each in inputs]
        return _bound(_gradients(self.formulas(*free), cotangents, free), free, inputs)

    def formulas(self, *inputs: Tensor) -> list[Tensor]:
        """All outputs from plain operations."""
        free = [each.type() for each in inputs]
        count = len(free) - self.pulled * len(self.axes)
        outputs = [each.astype("float64") for each in self.formula(*free[:count])]
        if self.pulled:
            outputs += _gradients(outputs, free[count:], free[: self.moving])
        return _bound(outputs, free, inputs)


def are_lines(value: Tensor, *others: Any) -> bool:
    """Whether ``value`` is a vector or a matrix that the others give no further lines."""
    lines = pt.add(*(pt.as_tensor(each)[..., 0] for each in (value, *others)))
    return value.ndim <= 2 and value.type.broadcastable[:-1] == lines.type.broadcastable


@cache
def _array_type(dtype: str, ndim: int) -> Any:
    """Every array of that kind converts to this, so that a loop is compiled only once."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "A", readonly=True)


def _gradients(outputs: Sequence[Tensor], cotangents: Sequence[Tensor], inputs: Any) -> list[Any]:
    known = dict(zip(outputs, cotangents, strict=True))
    return pt.grad(None, inputs, known_grads=known, disconnected_inputs="ignore")


def _bound(outputs: list[Any], free: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Any]:
    return graph_replace(outputs, dict(zip(free, inputs, strict=True)), strict=False)


@register_funcify_and_cache_key(Fused)
def _numba_call(op: Fused, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    name, _, argument_types = entry = op.entry(node)
    call, blanks, count = native_call(*entry), op.blanks, len(node.outputs)

    @numba_njit
    def one(*inputs: Any) -> Any:
        return call(inputs + blanks)[0]

    @numba_njit
    def several(*inputs: Any) -> Any:
        return call(inputs + blanks)[:count]

    key = name, argument_types, op.moving, op.axes, op.pulled
    return one if count == 1 else several, sha256(str(key).encode()).hexdigest()


@_vectorize_node.register(Fused)
def _vectorize(op: Fused, node: Apply, *inputs: Tensor) -> Sequence[Variable]:
    if all(new.ndim == old.ndim for new, old in zip(inputs, node.inputs, strict=True)):
        return op.make_node(*inputs).outputs
    free = [each.type() for each in node.inputs]
    return vectorize_graph(op.formulas(*free), dict(zip(free, inputs, strict=True)))


@node_rewriter([Fused])
def _share_pass(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """Take the values from the pass that gives their gradient, unless that one needs them."""
    twin, count = type(node.op)(node.op.settings, True), len(node.inputs)
    for other, _ in () if node.op.pulled else fgraph.clients[node.inputs[0]]:
        is_twin = other.op == twin and other.inputs[:count] == node.inputs
        if is_twin and set(node.outputs).isdisjoint(ancestors(other.inputs[count:])):
            return other.outputs[: len(node.outputs)]
    return None


@node_rewriter([Fused])
def _use_formulas(fgraph: FunctionGraph, node: Apply) -> list[Tensor]:
    return node.op.formulas(*node.inputs)


# Between merging and the in-place rewrites; and before anything else.
optdb.register("pmhist_share_pass", in2out(_share_pass), "fast_run", position=48)
optdb.register("pmhist_use_formulas", in2out(_use_formulas), "jax", position=0.05)
