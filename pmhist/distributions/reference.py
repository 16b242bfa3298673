"""A PyMC ``.dist()`` as a `Family`, so that its parameters can be inputs of another variable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.distributions.moments.means import mean
from pymc.logprob.transforms import IntervalTransform
from pymc.pytensorf import resolve_shapes
from pytensor.gradient import disconnected_grad
from pytensor.graph.op import Op
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type_other import NoneConst, NoneTypeT

from pmhist.adapters.pymc import refuse_point_masses
from pmhist.distributions.family import Bounds, Family
from pmhist.distributions.hooks import FamilyRV, support_transform
from pmhist.ops.weight import bisect

# PyMC derives their logccdf from the logcdf, which rounds to zero in the upper tail.
_SYMMETRIC = (pm.StudentT, pm.Cauchy, pm.Laplace, pm.Logistic)
# Location-scale families whose cdf is cheaper than the exponential of PyMC's logcdf.
_STANDARD_CDFS: dict[type, Callable[[Tensor], Tensor]] = {
    pm.Normal: lambda z: pt.erfc(-z / 2**0.5) / 2,
    pm.Logistic: pt.sigmoid,
    pm.Cauchy: lambda z: 0.5 + pt.arctan(z) / np.pi,
}
_FIXED_BOUNDS = {
    transforms.log.name: (0, None),
    transforms.logodds.name: (0, 1),
    transforms.circular.name: (-np.pi, np.pi),
}


def as_family(dist: Tensor) -> tuple[Family, list[Tensor]]:
    """Split a continuous scalar ``.dist()`` into its formulas and its parameters."""
    if not _is_random_variable(dist):
        raise TypeError(f"The reference must come from `.dist()`, as pm.Normal.dist(); got {dist}.")
    pm.util.check_dist_not_registered(dist)
    op = dist.owner.op
    name = op.name if isinstance(op, FamilyRV) else type(op).__name__.removesuffix("RV")
    if op.ndim_supp > 0 or not dist.dtype.startswith("float"):
        raise ValueError(f"The reference must be continuous and scalar, and {name} is not.")
    if isinstance(op, FamilyRV):
        return op.family, list(op.dist_params(dist.owner))
    refuse_point_masses(dist)
    try:
        pm.logcdf(dist, dist.type(), warn_rvs=False)
    except NotImplementedError:
        raise NotImplementedError(
            f"PyMC has no logcdf for the reference {name}, and g * w(G) needs one. "
            "Choose another family or, if its parameters are fixed, pass its SciPy equivalent."
        ) from None
    params: list[Tensor] = []
    recipe = _Recipe.of(dist, params)
    # Only a plain variable is known to broadcast every parameter against its draws.
    plain = isinstance(op, RandomVariable) and not any(op.ndims_params)
    cores = (
        "" if plain else ",".join(f"p{index}_{axis}" for axis in range(param.ndim))
        for index, param in enumerate(params)
    )
    signature = ",".join(f"({core})" for core in cores) + "->()"
    return _Borrowed(recipe, name, signature), params


def _is_random_variable(variable: Any) -> bool:
    node = getattr(variable, "owner", None)
    return node is not None and isinstance(node.op, RandomVariable | SymbolicRandomVariable)


@dataclass(frozen=True)
class _Recipe:
    """How to rebuild a variable: each input is "rng", "none", "param" or a component's recipe."""

    op: Op
    slots: tuple["str | _Recipe", ...]

    @classmethod
    def of(cls, rv: Tensor, params: list[Tensor], outermost: bool = True) -> "_Recipe":
        """The recipe of ``rv``, whose parameters are appended to ``params``."""
        op, slots = rv.owner.op, list[str | _Recipe]()
        plain = isinstance(op, RandomVariable)
        for position, variable in enumerate(rv.owner.inputs):
            if isinstance(variable.type, RandomType):
                slots.append("rng")
            elif isinstance(variable.type, NoneTypeT) or (outermost and plain and position == 1):
                slots.append("none")  # A size, which the enclosing variable supplies.
            elif not plain and _is_random_variable(variable) and variable.name is None:
                slots.append(cls.of(variable, params, outermost=False))
            else:
                slots.append("param")
                params.append(variable)
        return cls(op, tuple(slots))

    def build(self, params: Iterator[Tensor]) -> Tensor:
        def fill(slot: "str | _Recipe") -> Any:
            if isinstance(slot, _Recipe):
                return slot.build(params)
            if slot == "rng":
                return pt.random.shared_rng(seed=None)
            return NoneConst if slot == "none" else next(params)

        return self.op.make_node(*map(fill, self.slots)).default_output()


@dataclass(frozen=True, eq=False)
class _Borrowed(Family):
    """PyMC's own formulas, with the gaps filled that a reference cannot have."""

    recipe: _Recipe
    name: str
    signature: str

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        return self._apply(pm.logp, params, value, warn_rvs=False)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self._apply(pm.logcdf, params, value, warn_rvs=False)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        if isinstance(self.recipe.op, _SYMMETRIC):
            return self.logcdf(2 * self.support_point(*params) - value, *params)
        return self._apply(pm.logccdf, params, value, warn_rvs=False)

    def cdf(self, value: Tensor, *params: Tensor) -> Tensor:
        for kind, standard_cdf in _STANDARD_CDFS.items():
            if isinstance(self.recipe.op, kind):
                loc, scale = params
                return standard_cdf((value - loc) / scale)
        # Where the cdf rounds to 0 or 1 its formula may differentiate to NaN, which a switch
        # on the result would let through. So those values are kept out of the formula.
        rough = pt.exp(self.logcdf(value, *params))
        inside = (rough > 1e-12) & (rough < 1 - 1e-12)
        safe = pt.switch(inside, value, disconnected_grad(self.support_point(*params)))
        return pt.switch(inside, pt.exp(self.logcdf(safe, *params)), rough > 0.5)

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        try:
            return self._apply(pm.icdf, params, q, warn_rvs=False)
        except NotImplementedError:
            return self._inverted_cdf(q, *params)

    def mean(self, *params: Tensor) -> Tensor:
        return self._apply(mean, params)

    def support_point(self, *params: Tensor) -> Tensor:
        return self._apply(support_point, params)

    def bounds(self, *params: Tensor) -> Bounds:
        dist = self.recipe.build(iter(params))
        transform = support_transform(dist)
        if isinstance(transform, IntervalTransform):
            return transform.args_fn(*dist.owner.inputs)
        return (None, None) if transform is None else _FIXED_BOUNDS[transform.name]

    def _apply(
        self, formula: Callable[..., Tensor], params: tuple[Tensor, ...], *args: Any, **kwargs: Any
    ) -> Tensor:
        dist = self.recipe.build(iter(params))
        result = formula(dist, *args, **kwargs)
        # Some formulas read the shape of the variable, which must not stay in the graph.
        own = set(ancestors([dist], blockers=params)) - set(params)
        left = [rv for rv in ancestors([result], params) if rv in own and _is_random_variable(rv)]
        blanks = {
            rv: pt.zeros(resolve_shapes(tuple(rv.shape)), rv.dtype)
            for rv in left
            if isinstance(rv, Tensor)
        }
        return graph_replace(result, blanks) if blanks else result

    def _inverted_cdf(self, q: Tensor, *params: Tensor) -> Tensor:
        """Bisect on an asinh axis, as far out as a square does not overflow."""
        q = q + pt.zeros_like(self.support_point(*params))
        reach = pt.full_like(q, np.log(np.finfo(q.dtype).max) / 2 - 10)

        def is_below(s: Tensor, log_q: Tensor, *params: Tensor) -> Tensor:
            return self.logcdf(pt.sinh(s), *params) < log_q

        x = pt.sinh(bisect(is_below, -reach, reach, pt.log(q), *params))
        # A Newton step of length zero, up to rounding, carries the implicit gradient.
        density = disconnected_grad(pt.exp(self.logp(x, *params)))
        return x + (q - pt.exp(self.logcdf(x, *params))) / pt.switch(density > 0, density, np.inf)
