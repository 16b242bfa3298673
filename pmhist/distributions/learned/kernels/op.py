"""What `Learned` computes in every row, as formulas or as an op that calls a compiled loop.

Under Numba the loop is several times faster than the graph of the formulas, and adds nothing to a
model's compile time. Elsewhere that graph takes its place.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import floatX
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

from pmhist.distributions.learned import centring
from pmhist.distributions.learned.kernels import entry
from pmhist.distributions.learned.lattice import Lattice
from pmhist.distributions.learned.law import ErrorLaw, SharedParts, tilted_rule
from pmhist.numerics.arrays import Array
from pmhist.ops.symbols import by_symbol

_MISMATCH = "Learned got another number of rows than of predictors. Give pm.set_data all of them."


def error_logp(law: ErrorLaw, error: Any, spread: Any, *, centred: bool) -> Any:
    """The log density of ``exp(spread) * z``, less its mean if ``centred``, at ``error``."""
    if not _can_fuse(law):
        return law.logpdf(error * law.xp.exp(-spread) + (law.mean() if centred else 0)) - spread
    shared = law.shared
    moments = shared.moments if centred else pt.zeros(law.lattice.bands)
    joined = pt.stack(shared.warp), shared.totals, moments, shared.masses
    return _apply(Density(law.lattice), error[None], spread[None], law.tilts, joined)


def error_mass(law: ErrorLaw, points: Any, signs: Any) -> Any:
    """`ErrorLaw.log_mass`."""
    if not _can_fuse(law):
        return law.log_mass(points, signs)
    joined = pt.stack(law.shared.warp), law.shared.totals, law.shared.masses
    return _apply(Mass(law.lattice), points, signs, law.tilts, joined)


def mean_offset(law: ErrorLaw, target: Any, size: Any, side: int) -> Any:
    """`centring.solve`."""
    if not _can_fuse(law):
        return centring.solve(law.rule, target, size, side, law.xp)
    return _apply(Offset(law.lattice, side), target[None], size[None], law.tilts, law.shared.rule)


def _can_fuse(law: ErrorLaw) -> bool:
    return law.xp is pt and law.shared.moments.ndim == 1


def _apply(op: "RowLoop", a: Tensor, b: Tensor, tilts: Tensor, shared: Sequence[Tensor]) -> Tensor:
    """The first axis of ``a`` and of ``b`` is not one of the rows'."""
    rows = a[0] + b[0] + tilts[..., 0]
    lines = (_lines(each, rows) for each in (a, b, pt.moveaxis(tilts, -1, 0)))
    value = op(*lines, pt.concatenate(shared))
    return floatX(value if rows.ndim == 1 else value.reshape(tuple(rows.shape)))


def _lines(value: Tensor, rows: Tensor) -> Tensor:
    """A matrix with a column for each row, copied only if it must be."""
    value = pt.expand_dims(value, tuple(range(1, rows.ndim + 2 - value.ndim)))
    if value.type.broadcastable[1:] != rows.type.broadcastable:
        value = pt.broadcast_to(value, (value.shape[0], *rows.shape))
    return value if rows.ndim == 1 else value.reshape((value.shape[0], -1))


class RowLoop(Op):
    """A value for each row, from two matrices, the tilts and a shared vector.

    With ``pulled``, it takes the values' cotangents last, and gives the inputs' gradients too.
    """

    __props__ = ("lattice", "side", "pulled")
    #: The compiled loop, and the same on pointers.
    loop: ClassVar[Any]
    on_pointers: ClassVar[Any]

    def __init__(self, lattice: Lattice, side: int = 0, pulled: bool = False) -> None:
        self.lattice, self.side, self.pulled = lattice, side, pulled
        own = "(m,n),(m,n),(j,n),(s)"
        self.gufunc_signature = f"{own},(n)->(n),{own}" if pulled else f"{own}->(n)"

    def formula(self, a: Tensor, b: Tensor, tilts: Tensor, shared: Tensor) -> Tensor:
        """The value from plain operations. The bands are on the last axis of these ``tilts``."""
        raise NotImplementedError

    def make_node(self, *inputs: Tensor) -> Apply:
        inputs = tuple(pt.as_tensor(each).astype("float64") for each in inputs)
        gradients = [each.type() for each in inputs[:4]] if self.pulled else []
        return Apply(self, inputs, [inputs[0][0].type(), *gradients])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        a, b, tilts, shared, *given = (np.array(each, order="C") for each in inputs)
        if a.shape != b.shape or a.shape[1] != tilts.shape[1]:
            raise ValueError(_MISMATCH)
        results = [np.empty(a.shape[1]), *(np.empty(each.shape) for each in (a, b, tilts, shared))]
        value, of_a, of_b, of_tilts, of_shared = results
        type(self).loop(
            given[0] if given else np.empty(0), a.ravel(), b.ravel(), tilts, shared,
            value, of_a.ravel(), of_b.ravel(), of_tilts, of_shared,
            self.lattice.first, self.lattice.span, self.side,
        )  # fmt: skip
        for output, result in zip(outputs, results, strict=False):
            output[0] = result

    def infer_shape(self, *args: Any) -> list[Any]:
        return [args[-1][0][1:], *args[-1][: 4 * self.pulled]]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Variable]:
        if not self.pulled:
            return type(self)(self.lattice, self.side, True)(*inputs, *cotangents)[1:]
        free = [each.type() for each in inputs]
        pairs = zip(self.formulas(*free), cotangents, strict=True)
        known = {output: g for output, g in pairs if not isinstance(g.type, DisconnectedType)}
        gradients = pt.grad(None, free, known_grads=known, disconnected_inputs="ignore")
        return graph_replace(gradients, dict(zip(free, inputs, strict=True)), strict=False)

    def formulas(self, *inputs: Tensor) -> list[Tensor]:
        """All outputs from plain operations."""
        a, b, tilts, shared, *cotangents = free = [each.type() for each in inputs]
        outputs = [self.formula(a, b, tilts.T, shared)]
        if self.pulled:
            known = dict(zip(outputs, cotangents, strict=True))
            outputs += pt.grad(None, free[:4], known_grads=known, disconnected_inputs="ignore")
        return graph_replace(outputs, dict(zip(free, inputs, strict=True)), strict=False)

    def _law(self, tilts: Tensor, shared: Tensor, moments: Tensor | None = None) -> ErrorLaw:
        warp, totals = tuple(shared[i] for i in range(4)), shared[4:][: self.lattice.bands]
        masses = shared[-self.lattice.cells :]
        return ErrorLaw(SharedParts(self.lattice, masses, warp, totals, moments, pt), tilts)


class Density(RowLoop):
    """Of the errors and the log spreads."""

    loop, on_pointers = entry.logp_and_gradient, entry.density

    def formula(self, a: Tensor, b: Tensor, tilts: Tensor, shared: Tensor) -> Tensor:
        bands = self.lattice.bands
        law = self._law(tilts, shared, shared[4 + bands :][:bands])
        return law.logpdf(a[0] * pt.exp(-b[0]) + law.mean()) - b[0]


class Mass(RowLoop):
    """Of the points and the signs."""

    loop, on_pointers = entry.mass_and_gradient, entry.mass

    def formula(self, a: Tensor, b: Tensor, tilts: Tensor, shared: Tensor) -> Tensor:
        return self._law(tilts, shared).log_mass(a, b)


class Offset(RowLoop):
    """Of the targets and the sizes."""

    loop, on_pointers = entry.offset_and_gradient, entry.offset

    def formula(self, a: Tensor, b: Tensor, tilts: Tensor, shared: Tensor) -> Tensor:
        count = 2 * self.lattice.bands
        rule = tilted_rule((shared[:count], shared[count:]), tilts, pt)
        return centring.solve(rule, a[0], b[0], self.side, pt)


@register_funcify_default_op_cache_key(RowLoop)
def _numba_loop(op: RowLoop, **kwargs: Any) -> tuple[Callable[..., Any], int]:
    kind, output_ends = type(op), entry.output_ends
    loop = by_symbol(f"pmhist_learned_{kind.__name__}", kind.on_pointers, entry.SIGNATURE)
    first, span, side = op.lattice.first, op.lattice.span, op.side

    @numba_njit
    def pulled(a: Array, b: Array, tilts: Array, shared: Array, given: Array) -> Any:
        (count, rows), bands, kept = a.shape, len(tilts), given.size
        if b.shape != a.shape or tilts.shape[1] != rows or kept not in (0, rows):
            raise ValueError(_MISMATCH)
        ends = output_ends(rows, kept, count, bands, shared.size)
        out = np.empty(ends[-1])
        loop(
            np.ascontiguousarray(given).ctypes,
            np.ascontiguousarray(a).ctypes,
            np.ascontiguousarray(b).ctypes,
            np.ascontiguousarray(tilts).ctypes,
            np.ascontiguousarray(shared).ctypes,
            out.ctypes,
            np.array([rows, kept, count, bands, shared.size, first, span, side]).ctypes,
        )
        return (
            out[: ends[0]],
            out[ends[0] : ends[1]].reshape((count, kept)),
            out[ends[1] : ends[2]].reshape((count, kept)),
            out[ends[2] : ends[3]].reshape((bands, kept)),
            out[ends[3] :],
        )

    @numba_njit
    def plain(a: Array, b: Array, tilts: Array, shared: Array) -> Array:
        return pulled(a, b, tilts, shared, np.empty(0))[0]

    # The version in PyTensor's disk cache: raise it when this changes.
    return pulled if op.pulled else plain, 2


@node_rewriter([RowLoop])
def _share_pass(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """Take the values from the pass that gives their gradient, unless that one needs them."""
    if node.op.pulled:
        return None
    twin = type(node.op)(node.op.lattice, node.op.side, True)
    for other, _ in fgraph.clients[node.inputs[3]]:
        is_twin = other.op == twin and other.inputs[:4] == node.inputs
        if is_twin and node.outputs[0] not in ancestors(other.inputs[4:]):
            return other.outputs[:1]
    return None


@node_rewriter([RowLoop])
def _use_formulas(fgraph: FunctionGraph, node: Apply) -> list[Tensor]:
    return node.op.formulas(*node.inputs)


# Between merging and the in-place rewrites; and before anything else.
optdb.register("pmhist_share_pass", in2out(_share_pass), "fast_run", position=48)
optdb.register("pmhist_use_formulas", in2out(_use_formulas), "jax", position=0.05)
