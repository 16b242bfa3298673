"""The op that gives the log density of `ErrorLaw` and its gradient at once.

Under Numba it calls one compiled loop, which is several times faster than the graph of the
formulas and adds nothing to a model's compile time. Elsewhere that graph takes its place.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned import kernel
from pmhist.distributions.learned.lattice import Lattice
from pmhist.distributions.learned.law import ErrorLaw, SharedParts
from pmhist.numerics.arrays import Array
from pmhist.ops.symbols import by_symbol

_MISMATCH = "Learned got another number of rows than of predictors. Give pm.set_data all of them."


def fused_logp(law: ErrorLaw, error: Tensor, spread: Tensor, *, centred: bool) -> Tensor:
    """The log density of ``exp(spread) * z``, less its mean if ``centred``, at ``error``."""
    rows = error + spread + law.tilts[..., 0]
    tilts = pt.moveaxis(_stretched(law.tilts, rows, law.lattice.bands), -1, 0)
    tilts = tilts.reshape((law.lattice.bands, -1)) if rows.ndim != 1 else tilts
    error, spread = (_stretched(each, rows).ravel() for each in (error, spread))
    moments = law.shared.moments if centred else pt.zeros(law.lattice.bands)
    shared = pt.concatenate(
        [pt.stack(law.shared.warp), law.shared.totals, moments, law.shared.masses]
    )
    logp, *_ = FusedLogp(law.lattice)(pt.ones_like(error), error, spread, tilts, shared)
    return (logp if rows.ndim == 1 else logp.reshape(tuple(rows.shape))).astype(error.dtype)


def _stretched(value: Tensor, rows: Tensor, *core: int) -> Tensor:
    """``value`` for every row, copied only if it must be."""
    if value.type.broadcastable[: value.ndim - len(core)] == rows.type.broadcastable:
        return value
    return pt.broadcast_to(value, (*rows.shape, *core))


class FusedLogp(Op):
    """`kernel.logp_and_gradient`: each output has the shape of the input in its place."""

    __props__ = ("lattice",)
    gufunc_signature = "(n),(n),(n),(j,n),(s)->(n),(n),(n),(j,n),(s)"

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice

    def make_node(self, *inputs: Tensor) -> Apply:
        inputs = tuple(pt.as_tensor(each).astype("float64") for each in inputs)
        return Apply(self, inputs, [each.type() for each in (inputs[1], *inputs[1:])])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        if len({each.shape[-1] for each in inputs[:4]}) > 1:
            raise ValueError(_MISMATCH)
        results = [np.empty(each.shape) for each in inputs]
        inputs = [np.array(each, order="C") for each in inputs]
        kernel.logp_and_gradient(*inputs, *results, self.lattice.first, self.lattice.span)
        for output, result in zip(outputs, results, strict=True):
            output[0] = result

    def infer_shape(self, *args: Any) -> list[Any]:
        return [args[-1][1], *args[-1][1:]]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Variable]:
        given = [
            i for i, each in enumerate(cotangents) if not isinstance(each.type, DisconnectedType)
        ]
        if given == [0]:
            return [pt.zeros_like(inputs[0]), *self(cotangents[0], *inputs[1:])[1:]]
        free = [each.type() for each in inputs]
        formulas = self.formulas(*free)
        known = {formulas[i]: cotangents[i] for i in given}
        gradients = pt.grad(None, free, known_grads=known, disconnected_inputs="ignore")
        return graph_replace(gradients, dict(zip(free, inputs, strict=True)), strict=False)

    def formulas(self, *inputs: Tensor) -> list[Tensor]:
        """The same outputs from plain operations."""
        weights, error, spread, tilts, shared = free = [each.type() for each in inputs]
        bands = self.lattice.bands
        totals, moments, masses = (
            shared[4:][:bands],
            shared[4 + bands :][:bands],
            shared[4 + 2 * bands :],
        )
        parts = SharedParts(
            self.lattice, masses, tuple(shared[i] for i in range(4)), totals, moments, pt
        )
        law = ErrorLaw(parts, tilts.T)
        logp = law.logpdf(error * pt.exp(-spread) + law.mean()) - spread
        outputs = [logp, *pt.grad(None, free[1:], known_grads={logp: weights})]
        return graph_replace(outputs, dict(zip(free, inputs, strict=True)), strict=False)


@register_funcify_default_op_cache_key(FusedLogp)
def _numba_fused(op: FusedLogp, **kwargs: Any) -> tuple[Callable[..., Any], int]:
    loop = by_symbol("pmhist_learned", kernel.on_pointers, kernel.SIGNATURE)
    first, span = op.lattice.first, op.lattice.span

    @numba_njit
    def evaluate(weights: Array, errors: Array, spreads: Array, tilts: Array, shared: Array) -> Any:
        bands, rows = tilts.shape
        if not weights.size == errors.size == spreads.size == rows:
            raise ValueError(_MISMATCH)
        a, b, c = (
            np.ascontiguousarray(weights),
            np.ascontiguousarray(errors),
            np.ascontiguousarray(spreads),
        )
        d, e = np.ascontiguousarray(tilts), np.ascontiguousarray(shared)
        out = (
            np.empty(rows),
            np.empty(rows),
            np.empty(rows),
            np.empty((bands, rows)),
            np.empty(e.size),
        )
        loop(
            a.ctypes, b.ctypes, c.ctypes, d.ctypes, e.ctypes,
            out[0].ctypes, out[1].ctypes, out[2].ctypes, out[3].ctypes, out[4].ctypes,
            rows, bands, e.size, first, span,
        )  # fmt: skip
        return out

    return evaluate, 1  # The version in PyTensor's disk cache: raise it when this changes.


@node_rewriter([FusedLogp])
def _share_pass(fgraph: FunctionGraph, node: Apply) -> list[Variable | None] | None:
    """Take the logp from the pass that gives its gradient, as it does not depend on the weights."""
    if any(fgraph.clients[gradient] for gradient in node.outputs[1:]):
        return None
    for other, _ in fgraph.clients[node.inputs[-1]]:
        is_twin = other is not node and other.op == node.op and other.inputs[1:] == node.inputs[1:]
        if is_twin and node.outputs[0] not in ancestors(other.inputs[:1]):
            return other.outputs
    return None


@node_rewriter([FusedLogp])
def _use_formulas(fgraph: FunctionGraph, node: Apply) -> list[Tensor]:
    return node.op.formulas(*node.inputs)


# Between merging and the in-place rewrites; and before anything else.
optdb.register("pmhist_share_pass", in2out(_share_pass), "fast_run", position=48)
optdb.register("pmhist_use_formulas", in2out(_use_formulas), "jax", position=0.05)
