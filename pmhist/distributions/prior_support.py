"""Where a posterior variable may lie: from its old model, or else read off its draws."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.graph import graph_replace, vectorize_graph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor

from pmhist.core.arrays import Array
from pmhist.distributions.hooks import default_transform


@dataclass(frozen=True)
class Support:
    """A PyMC transform, the inputs that it reads, and the model variables among their ancestors."""

    transform: Transform | None
    inputs: tuple[Variable, ...] = ()
    parents: tuple[Variable, ...] = ()

    def forward(self, name: str, draws: Mapping[str, Array]) -> Array:
        """The unconstrained values of a variable's draws."""
        if self.transform is None:
            return draws[name]
        value = pt.tensor(shape=draws[name].shape[1:])
        known = {value: draws[name]} | {parent: draws[parent.name] for parent in self.parents}
        free = self.transform.forward(value, *self.inputs)
        batch = vectorize_graph(free, {old: pt.as_tensor(new) for old, new in known.items()})
        with np.errstate(all="ignore"):
            return batch.eval(mode="FAST_COMPILE")

    def backward(self, free: Tensor, variables: Mapping[str, Tensor]) -> Tensor:
        """The constrained value, given the new model's versions of the parents."""
        if self.transform is None:
            return free
        value = self.transform.backward(free, *self.inputs)
        return graph_replace(value, {old: variables[old.name] for old in self.parents})


def declared_support(model: pm.Model, name: str, names: list[str]) -> Support | None:
    """The support that ``model`` gives a variable, if it depends on nothing outside ``names``."""
    if name not in model.named_vars:
        raise ValueError(f"`model` has no variable {name!r}. Pass the model that was sampled.")
    variable = model[name]
    support: Support | None
    if variable in model.free_RVs:
        transform = model.rvs_to_transforms[variable] or default_transform(variable)
        support = Support(transform, tuple(variable.owner.inputs))
        if transform is not None:
            value = transform.backward(model.rvs_to_values[variable].type(), *support.inputs)
            stops = [*model.basic_RVs, *(model[other] for other in names if other in model)]
            parents = tuple(v for v in ancestors([value], blockers=stops) if v in stops)
            support = Support(transform, support.inputs, parents)
    else:
        support = getattr(variable.tag, "pmhist_support", None)
    usable = support is not None and all(parent.name in names for parent in support.parents)
    return support if usable else None


def evident_support(draws: Array) -> Support | None:
    """A simplex or a zero sum along the last axis, if every draw obeys one."""
    if draws.ndim < 2 or draws.shape[-1] < 2:
        return None
    totals = draws.sum(axis=-1)
    if (draws >= 0).all() and np.allclose(totals, 1, rtol=0, atol=1e-6):
        return Support(pm.distributions.transforms.simplex)
    if (np.abs(totals) <= 1e-6 * np.abs(draws).max()).all():
        return Support(pm.distributions.transforms.ZeroSumTransform([-1]))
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
