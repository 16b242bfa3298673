"""The one place that touches PyMC's private hooks: it registers every `Family` with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.moments.means import _mean
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.distributions.transforms import Interval, _default_transform
from pymc.logprob.abstract import _icdf, _logccdf, _logcdf, _logprob
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param, resolve_shapes
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.replace import _vectorize_node
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.random.utils import normalize_size_param
from pytensor.tensor.utils import _parse_gufunc_signature

from pmhist.distributions.family import Bounds, Family

_stand_in_freedom: ContextVar[float | None] = ContextVar("stand_in_freedom", default=None)


class FamilyRV(SymbolicRandomVariable):
    """A random variable with inputs ``rng, size, *params`` whose formulas are a `Family`'s.

    Build one with `rv_op`, or through `pmhist.distributions.base.FamilyDistribution`.
    """

    def __init__(self, *, family: Family, **kwargs: Any) -> None:
        self.family = family
        self.name = family.name
        self._print_name = (family.name, rf"\operatorname{{{family.name}}}")
        inputs, output = family.signature.split("->")
        inputs = f"[rng],[size],{inputs}".removesuffix(",")
        super().__init__(extended_signature=f"{inputs}->[rng],{output}", **kwargs)

    @classmethod
    def rv_op(
        cls, family: Family, *params: Any, size: Any = None, rng: Variable | None = None
    ) -> Tensor:
        params = tuple(pt.as_tensor(param) for param in params)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            ndims = [len(dims) for dims in _parse_gufunc_signature(family.signature)[0]]
            size = normalize_size_param(implicit_size_from_params(*params, ndims_params=ndims))
        # Stand-ins keep the inner graph right when one variable serves as two parameters.
        inner = [param.type() for param in params]
        next_rng, draws = family.draw(rng, size, *inner)
        outputs = [next_rng, draws.astype("int64" if family.is_whole else pytensor.config.floatX)]
        return cls(family=family, inputs=[rng, size, *inner], outputs=outputs)(rng, size, *params)

    def rebuild_rv(self, *params: Any, **kwargs: Any) -> Tensor:
        return self.rv_op(self.family, *params, **kwargs)

    def link_mode(self, impl: str | None) -> Mode:
        # Compilation inlines the op. It runs whole only for one-off shapes, as in the model
        # graph, where building a C module for each inner step would take many seconds.
        return Mode(linker="py", optimizer=None)

    def bounds(self, rng: Variable, size: Tensor, *params: Tensor) -> Bounds:
        return self.family.bounds(*params)


def support_transform(rv: Tensor) -> Transform | None:
    """The transform that PyMC would give any random variable to keep it in its support."""
    op = rv.owner.op
    return _transform(op, rv, None) if isinstance(op, FamilyRV) else _default_transform(op, rv)


def _transform(op: FamilyRV, rv: Tensor, size: Tensor | None) -> Transform | None:
    bounded = any(end is not None for end in op.bounds(*rv.owner.inputs))
    return op.family.transform(size) or (Interval(bounds_fn=op.bounds) if bounded else None)


@contextmanager
def stand_ins(freedom: float) -> Iterator[None]:
    """Build log-densities with each peaked family's stand-in, inside any other distribution too."""
    token = _stand_in_freedom.set(freedom)
    try:
        yield
    finally:
        _stand_in_freedom.reset(token)


def _formulas(op: FamilyRV) -> Family:
    freedom = _stand_in_freedom.get()
    return op.family.stand_in(freedom) if freedom and op.family.has_separate_peaks else op.family


def _pointwise(formula: str, op: FamilyRV, value: Any, *inputs: Tensor, **kwargs: Any) -> Tensor:
    """Broadcast against the batch shape, as ``pm.Mixture`` needs, leaving no variable in it."""
    _, size, *params = inputs
    family = op.family if formula == "icdf" else _formulas(op)
    result = getattr(family, formula)(*(value if formula == "logp" else [value]), *params)
    return pt.second(pt.zeros(resolve_shapes(tuple(size)), result.dtype), result)


def _summary(formula: str, op: FamilyRV, rv: Tensor, *inputs: Tensor) -> Tensor:
    """One value of the variable, repeated over the batch shape."""
    _, size, *params = inputs
    point = pt.as_tensor(getattr(op.family, formula)(*params))
    return pt.full((*size, *tuple(point.shape)[point.ndim - op.ndim_supp :]), point)


_logprob.register(FamilyRV, partial(_pointwise, "logp"))
_logcdf.register(FamilyRV, partial(_pointwise, "logcdf"))
_logccdf.register(FamilyRV, partial(_pointwise, "logccdf"))
_icdf.register(FamilyRV, partial(_pointwise, "icdf"))
_mean.register(FamilyRV, partial(_summary, "mean"))
_support_point.register(FamilyRV, partial(_summary, "support_point"))


@_default_transform.register(FamilyRV)
def _family_transform(op: FamilyRV, rv: Tensor) -> Transform | None:
    # One with no name is a component of `pm.Mixture`, which asks only for its support.
    return _transform(op, rv, op.size_param(rv.owner) if rv.name else None)


@_vectorize_node.register(FamilyRV)
def _vectorize(op: FamilyRV, node: Apply, rng: Variable, size: Tensor, *params: Tensor) -> Apply:
    """Put the parameters' new leading axes in front of the old size."""
    aligned, old_params = [], op.dist_params(node)
    ndims = [old.ndim for old in (*old_params, op.size_param(node))]
    batch = implicit_size_from_params(*params, size, ndims_params=ndims)
    # A size that was read off a parameter has been repeated for each new element.
    size = size[(0,) * (size.ndim - 1)]
    for old, new, core in zip(old_params, params, op.ndims_params, strict=True):
        added, missing = new.ndim - old.ndim, len(tuple(size)) - (old.ndim - core)
        aligned.append(pt.expand_dims(new, tuple(range(added, added + missing))) if added else new)
    return op.rebuild_rv(*aligned, size=(*batch, *size), rng=rng).owner
