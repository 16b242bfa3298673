"""`Reweighted`: ``g * w(G)`` with every part symbolic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_parameters
from pymc.distributions.shape_utils import implicit_size_from_params
from pymc.pytensorf import resolve_shapes
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.subtensor import AdvancedSubtensor

from pmhist.adapters.adapt import ReferenceLike
from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.family import Bounds, Family, LocationScale, open_unit
from pmhist.distributions.fitted import Fitted
from pmhist.distributions.reference import as_family
from pmhist.laws.weight import Weight
from pmhist.ops.lookup import as_float
from pmhist.ops.steps import stepwise


@dataclass(frozen=True, eq=False)
class ReweightedFamily(Family):
    """The formulas of `Reweighted`. Parameters: the cell masses, then the reference's own."""

    reference: Family
    smooth: bool
    name: str = "Reweighted"

    def __post_init__(self) -> None:
        signature = f"(k),{self.reference.signature}".replace(",->", "->")
        object.__setattr__(self, "signature", signature)

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        weight, rest = self._split(params)
        u = self.reference.cdf(value, *rest)
        log_weight = pt.log(weight.pdf(u))
        log_weight = log_weight if self.smooth else stepwise(log_weight, u)
        return _checked(self.reference.logp(value, *rest) + log_weight, weight)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        weight, rest = self._split(params)
        return _checked(weight.logcdf(self.reference.logcdf(value, *rest)), weight)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        weight, rest = self._split(params)
        return _checked(weight.mirrored.logcdf(self.reference.logccdf(value, *rest)), weight)

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        weight, rest = self._split(params)
        return _checked(self.reference.icdf(weight.ppf(q), *rest), weight, check_icdf_parameters)

    def mean(self, *params: Tensor) -> Tensor:
        """The reference's mean plus the integral of ``Q * (w - 1)``, cell by cell."""
        weight, rest = self._split(params)
        base = self.reference.mean(*rest)
        # The tanh-sinh rule copes with the quantile function's poles at 0 and 1.
        s = np.linspace(-3.25, 3.25, 53)
        t = 1 / (1 + np.exp(-np.pi * np.sinh(s)))
        dt = np.pi * np.cosh(s) * t * t[::-1] * (s[1] - s[0])
        batch = (None,) * max(base.ndim, weight.row.ndim)
        u = open_unit((pt.arange(weight.cells)[:, None] + t) / weight.cells)[:, :, *batch]
        excess = self.reference.icdf(u, *rest) * (weight.pdf(u) - 1)
        return base + (excess * dt[:, *batch]).sum(axis=(0, 1)) / weight.cells

    def support_point(self, *params: Tensor) -> Tensor:
        """The reference's own or, if that has no weight, the middle of the heaviest cell."""
        weight, rest = self._split(params)
        own = self.reference.support_point(*rest)
        heaviest = (weight.heights.argmax(axis=-1)[weight.row] + 0.5) / weight.cells
        has_weight = weight.pdf(self.reference.cdf(own, *rest)) > 1e-6
        return pt.switch(has_weight, own, self.reference.icdf(heaviest, *rest))

    def bounds(self, *params: Tensor) -> Bounds:
        return self.reference.bounds(*params[1:])

    @property
    def has_separate_peaks(self) -> bool:
        return self.reference.has_separate_peaks

    def stand_in(self, freedom: float) -> Family:
        return _Unweighted(self.reference.stand_in(freedom), smooth=True)

    def _split(self, params: tuple[Tensor, ...]) -> tuple[Weight, tuple[Tensor, ...]]:
        return as_weight(params[0], self.smooth), params[1:]


class _Unweighted(ReweightedFamily):
    """It ignores the weights, which would give a stand-in its peaks back."""

    def _split(self, params: tuple[Tensor, ...]) -> tuple[Weight, tuple[Tensor, ...]]:
        return super()._split((pt.ones(1), *params[1:]))


def as_weight(masses: Tensor, smooth: bool) -> Weight:
    """The weight whose cell masses lie along the last axis."""
    table, row = _table_and_row(masses)
    return Weight(table * table.shape[-1].astype(table.dtype), smooth, row, pt)


def _table_and_row(masses: Tensor) -> tuple[Tensor, Tensor]:
    """A matrix of simplexes, and which applies where. It sees through ``table[group]``."""
    node = masses.owner
    if node and isinstance(node.op, AdvancedSubtensor) and len(node.inputs) == 2:
        table, group = node.inputs
        if table.ndim == 2 and node.op.idx_list == (0,) and group.dtype != "bool":
            return table, pt.arange(table.shape[0])[group]
    if masses.ndim == 1:
        return masses[None], pt.constant(0)
    table = masses.reshape((-1, masses.shape[-1]))
    row = pt.arange(table.shape[0]).reshape(tuple(masses.shape)[:-1])
    single = [axis for axis, flag in enumerate(masses.type.broadcastable[:-1]) if flag]
    return table, pt.specify_broadcastable(row, *single)


def _checked(
    result: Tensor, weight: Weight, check: Callable[..., Tensor] = check_parameters
) -> Tensor:
    # Numba takes seconds to compile ``sum`` along a matrix's rows.
    totals = pt.dot(weight.heights, pt.ones((weight.cells, 1), weight.heights.dtype))
    is_simplex = weight.heights >= 0, pt.abs(totals / weight.cells - 1) < 1e-5
    return check(result, *is_simplex, msg="weights >= 0, sum(weights) == 1")


class Reweighted(FamilyDistribution):
    r"""A reference density reweighted in its own probability scale, with symbolic parameters.

    .. math:: f(x) = g(z) \, w(G(z)) / \text{scale}, \qquad z = (x - \text{loc}) / \text{scale}

    The weight :math:`w` is ``cells * weights`` on equal cells of [0, 1], or the quadratic spline
    of those heights. Equal weights give the reference back.

    ========  ===========================================
    Support   the reference's, moved by loc and scale
    ========  ===========================================

    Parameters
    ----------
    reference : distribution
        A continuous scalar ``.dist()`` that has a logcdf, whose parameters may be random; or a
        `Density` or SciPy distribution, which is tabulated.
    weights : tensor_like
        The cell masses, a simplex along the last axis. Leading axes broadcast against the
        variable; ``table[group]`` costs no more than one simplex does.
    smooth : bool
        Steps (``False``) offer no gradient in the value or in the reference's parameters.
    loc, scale : tensor_like
        Location, and positive scale.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> with pm.Model() as model:
    ...     weights = pm.Dirichlet("weights", np.ones(8))
    ...     y = pmhist.Reweighted("y", pm.Normal.dist(), weights, observed=[0.3, -1.2])
    >>> y.str_repr()
    'y ~ Reweighted(weights, 0, 1, 0, 1)'
    """

    @classmethod
    def dist(
        cls,
        reference: ReferenceLike,
        weights: TensorLike,
        *,
        smooth: bool = True,
        loc: TensorLike = 0,
        scale: TensorLike = 1,
        **kwargs: Any,
    ) -> Tensor:
        if not isinstance(reference, Variable):
            reference = Fitted.dist(reference)
        family, params = as_family(reference)
        weights, loc, scale = pt.as_tensor(weights), as_float(loc), as_float(scale)
        if weights.ndim == 0:
            raise ValueError("weights must have one entry a cell along their last axis.")
        if kwargs.get("shape") is None and kwargs.get("size") is None:
            size = implicit_size_from_params(
                reference, weights, loc, scale, ndims_params=(0, 1, 0, 0)
            )
            kwargs["size"] = resolve_shapes(tuple(size))
        family = LocationScale(ReweightedFamily(family, smooth))
        weights = weights.astype(pytensor.config.floatX)
        return FamilyDistribution.dist([family, weights, *params, loc, scale], **kwargs)
