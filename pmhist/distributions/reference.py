"""A PyMC ``.dist()`` as a `Family`, so that its parameters can be inputs of another variable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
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

from pmhist.adapters.pymc import refuse_point_masses
from pmhist.distributions.family import Bounds, Family
from pmhist.distributions.hooks import FamilyRV, support_transform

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
    # Only a plain variable is known to broadcast every parameter against its draws.
    if isinstance(op, RandomVariable) and not any(op.ndims_params):
        params = list(op.dist_params(dist.owner))
        return _Borrowed(
            op, partial(_plain, op), name, ",".join(["()"] * len(params)) + "->()"
        ), params
    params = list(dict.fromkeys(_parameters(dist)))
    cores = (",".join(f"p{i}_{axis}" for axis in range(p.ndim)) for i, p in enumerate(params))
    signature = ",".join(f"({core})" for core in cores) + "->()"
    blanks = [param.type() for param in params]
    template = graph_replace(dist, dict(zip(params, blanks, strict=True)))
    return _Borrowed(op, partial(_filled_in, template, blanks), name, signature), params


def _parameters(rv: Tensor) -> Iterator[Tensor]:
    """The tensors that a variable is made from, and those of its components."""
    for each in rv.owner.inputs:
        if isinstance(each, Tensor):
            is_component = _is_random_variable(each) and each.name is None
            yield from _parameters(each) if is_component else [each]


def _plain(op: Op, *params: Tensor) -> Tensor:
    return op.make_node(pt.random.shared_rng(seed=None), None, *params).default_output()


def _filled_in(template: Tensor, blanks: list[Tensor], *params: Tensor) -> Tensor:
    return graph_replace(template, dict(zip(blanks, params, strict=True)))


def _is_random_variable(variable: Any) -> bool:
    node = getattr(variable, "owner", None)
    return node is not None and isinstance(node.op, RandomVariable | SymbolicRandomVariable)


@dataclass(frozen=True, eq=False)
class _Borrowed(Family):
    """PyMC's own formulas, with the gaps filled that a reference cannot have."""

    op: Op
    #: Makes the variable from its parameters.
    build: Callable[..., Tensor]
    name: str
    signature: str

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        return self._apply(pm.logp, params, value, warn_rvs=False)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self._apply(pm.logcdf, params, value, warn_rvs=False)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        if isinstance(self.op, _SYMMETRIC):
            return self.logcdf(2 * self.support_point(*params) - value, *params)
        return self._apply(pm.logccdf, params, value, warn_rvs=False)

    def cdf(self, value: Tensor, *params: Tensor) -> Tensor:
        for kind, standard_cdf in _STANDARD_CDFS.items():
            if isinstance(self.op, kind):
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
        dist = self.build(*params)
        transform = support_transform(dist)
        if isinstance(transform, IntervalTransform):
            return transform.args_fn(*dist.owner.inputs)
        return (None, None) if transform is None else _FIXED_BOUNDS[transform.name]

    def _apply(
        self, formula: Callable[..., Tensor], params: tuple[Tensor, ...], *args: Any, **kwargs: Any
    ) -> Tensor:
        dist = self.build(*params)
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

        def halve(
            low: Tensor, width: Tensor, log_q: Tensor, *params: Tensor
        ) -> tuple[Tensor, Tensor]:
            is_below = self.logcdf(pt.sinh(low + width), *params) < log_q
            return pt.switch(is_below, low + width, low), width / 2

        lows, _ = pytensor.scan(
            halve,
            outputs_info=[-reach, reach],
            non_sequences=[pt.log(q), *params],
            n_steps=np.finfo(q.dtype).nmant + 10,
            return_updates=False,
        )
        x = pt.sinh(disconnected_grad(lows[-1]))
        # A Newton step of length zero, up to rounding, carries the implicit gradient.
        density = disconnected_grad(pt.exp(self.logp(x, *params)))
        return x + (q - pt.exp(self.logcdf(x, *params))) / pt.switch(density > 0, density, np.inf)
