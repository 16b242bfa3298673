"""Where a posterior variable may lie: from its old model, or else read off its draws."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.compile import SharedVariable
from pytensor.graph import clone_replace, graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor
from pytensor.xtensor import as_xtensor
from pytensor.xtensor.type import XTensorVariable

from pmhist.distributions.hooks import support_transform
from pmhist.distributions.transforms import MapTransform
from pmhist.numerics.arrays import Array


@dataclass(frozen=True)
class Support:
    """Graphs to and from the unconstrained space, which keep no tie to the model they came from.

    ``freed`` is a function of ``value``, and ``restored`` of ``free``. Both may read ``parents``,
    which stand for other variables by name.
    """

    value: Tensor
    freed: Tensor
    free: Tensor
    restored: Tensor
    parents: Mapping[str, Tensor]

    @classmethod
    def of(
        cls,
        transform: Transform | None,
        like: Variable,
        inputs: Sequence[Variable] = (),
        others: Collection[Variable] = (),
    ) -> "Support":
        """From the transform of a variable, its inputs, and the variables that those may read."""
        value, own = _placeholder(like)
        if transform is None:
            return cls(value, value, value, value, {})
        freed = transform.forward(own, *inputs)
        free, own_free = _placeholder(freed)
        restored = transform.backward(own_free, *inputs)
        if isinstance(like, XTensorVariable):
            freed, restored = freed.values, restored.transpose(*like.dims).values
        parents, swaps = {}, {}
        for old in ancestors([freed, restored], blockers=others):
            if old in others:
                parents[old.name], swaps[old] = _placeholder(old)
            elif isinstance(old, SharedVariable):
                swaps[old] = old.type.make_constant(old.get_value())
        # The copy keeps the rewrite off the old model's own nodes.
        graphs = clone_replace([freed, restored], swaps)
        freed, restored = rewrite_graph(graphs, include=["lower_xtensor"])
        return cls(value, freed, free, restored, parents)

    def forward(self, name: str, draws: Mapping[str, Array]) -> Array:
        """The unconstrained values of a variable's draws."""
        known = {old: draws[key] for key, old in {name: self.value, **self.parents}.items()}
        batch = vectorize_graph(self.freed, {old: pt.as_tensor(new) for old, new in known.items()})
        with np.errstate(all="ignore"):
            return batch.eval(mode="FAST_COMPILE")

    def backward(self, free: Tensor, variables: Mapping[str, Tensor]) -> Tensor:
        """The constrained value, given the new model's versions of the parents."""
        swaps = {old: variables[key] for key, old in self.parents.items()} | {self.free: free}
        return graph_replace(
            self.restored, {old: new.astype(old.dtype) for old, new in swaps.items()}, strict=False
        )


def _placeholder(like: Variable) -> tuple[Tensor, Variable]:
    """A plain tensor, and the same with the named dimensions of ``like`` if it has any."""
    # Its lengths are free, since the draws may be a selection of the variable's elements.
    plain = pt.tensor(shape=[1 if n == 1 else None for n in like.type.shape], dtype=like.dtype)
    return plain, as_xtensor(plain, like.dims) if isinstance(like, XTensorVariable) else plain


def declared_support(model: pm.Model, name: str, names: list[str]) -> Support | None:
    """The support that ``model`` gives a variable, if it depends on nothing outside ``names``."""
    if name not in model.named_vars:
        raise ValueError(f"`model` has no variable {name!r}. Pass the model that was sampled.")
    variable = model[name]
    support: Support | None
    if variable in model.free_RVs:
        transform = model.rvs_to_transforms[variable]
        if transform is None or isinstance(transform, MapTransform):
            transform = support_transform(variable)
        others = {*model.basic_RVs, *(model[other] for other in names if other in model)}
        support = Support.of(transform, variable, variable.owner.inputs, others)
    else:
        support = getattr(variable.tag, "pmhist_support", None)
    return support if support and set(support.parents) <= set(names) else None


def evident_transform(draws: Array) -> Transform | None:
    """That of a simplex or a zero sum along the last axis, if every draw obeys one."""
    if draws.ndim < 2 or draws.shape[-1] < 2:
        return None
    totals = draws.sum(axis=-1)
    if (draws >= 0).all() and np.allclose(totals, 1, rtol=0, atol=1e-6):
        return pm.distributions.transforms.simplex
    if (np.abs(totals) <= 1e-6 * np.abs(draws).max()).all():
        return pm.distributions.transforms.ZeroSumTransform([-1])
    return None


def evident_bounds(draws: Array) -> tuple[Array, Array]:
    """Bounds for each element: the sign or unit interval that all draws keep, or a sharp edge."""
    columns = draws.reshape(len(draws), -1).T
    positive, negative = (draws >= 0).all(), (draws <= 0).all()
    low = 0.0 if positive else -np.inf
    high = 0.0 if negative else 1.0 if positive and (draws <= 1).all() else np.inf
    return (
        np.array([max(low, -_edge(-column)) for column in columns]),
        np.array([min(high, _edge(column)) for column in columns]),
    )


def _edge(column: Array) -> float:
    """The roundest number just above draws that end abruptly; infinity if they taper off."""
    top = np.unique(column)[::-1]
    count = max(len(top) // 200, 12)
    if len(top) < 20 * count:
        return np.inf
    # The last draws span a ninth of the next nine times as many at an edge, and as much in a tail.
    span = top[0] - top[count]
    if span > 0.25 * (top[count] - top[10 * count]):
        return np.inf
    room = 10 * span / count
    units = 10.0 ** (np.floor(np.log10(room)) + np.arange(17, -1, -1))
    rounded = np.ceil(top[0] / units) * units
    return max(rounded[rounded <= top[0] + room][0], top[0])
