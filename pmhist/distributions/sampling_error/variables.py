"""The model's variables for a density's sampling error, and the coordinates that NUTS sees."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.pytensorf import floatX
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.density.base import Density
from pmhist.distributions.family import Family
from pmhist.distributions.hooks import FamilyRV
from pmhist.distributions.learned.data import is_data, training_values
from pmhist.distributions.sampling_error.average import row_average, typical_scale
from pmhist.distributions.sampling_error.estimate import KINDS, sampling_error
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.numerics.arrays import Array


class PartlyCentred(Transform):
    """The sampler's coordinate is ``offset + rate * error``, for the variable's two parameters.

    Many observations pin the sum of an intercept and the error, which is a ridge in those two.
    Adding ``n / (n + m)`` of the intercept to the error leaves the coordinates uncorrelated.
    """

    name = "centred"

    def __init__(self, ndim_supp: int) -> None:
        self.ndim_supp = ndim_supp

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, offset, rate = inputs
        return offset + rate * value

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, offset, rate = inputs
        return (value - offset) / rate

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return -pt.log(pt.abs(inputs[-1])).sum()


@dataclass(frozen=True, eq=False)
class DensityError(Family):
    """A fixed normal with the Cholesky factor ``root``. Its parameters serve `PartlyCentred`."""

    centre: Array
    root: Array
    #: Variables with equal keys stand for the same error.
    key: tuple[Any, ...]
    name = "DensityError"

    def __post_init__(self) -> None:
        object.__setattr__(self, "signature", "(d),(d)->(d)" if self.centre.ndim else "(),()->()")

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        if self.centre.ndim:
            return pm.logp(pm.MvNormal.dist(self.centre, chol=self.root), value)
        return pm.logp(pm.Normal.dist(self.centre, self.root.item()), value)

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.as_tensor(floatX(self.centre))

    mean = support_point

    def transform(self, size: Tensor | None) -> Transform:
        return PartlyCentred(self.centre.ndim)

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        next_rng, z = pt.random.normal(size=(*size, len(self.root)), rng=rng, return_next_rng=True)
        noise = pt.dot(z, self.root.T)
        return next_rng, self.centre + (noise if self.centre.ndim else noise[..., 0])


@dataclass
class Likelihood:
    """An observed variable that is being built, and the new variables that it will need."""

    name: str
    observed: Any
    errors: dict[str, Tensor] = field(default_factory=dict)

    def inferred(self, loc: Tensor, scale: Tensor) -> tuple[str, ...]:
        """The names of those that depend on a parameter."""
        pairs = zip(KINDS, (loc, scale), strict=True)
        return tuple(kind for kind, value in pairs if not is_data(value, pm.modelcontext(None)))

    def with_errors(
        self, density: Density, loc: Tensor, scale: Tensor
    ) -> tuple[Law | JointLaw, Tensor, Tensor]:
        """The law, location and scale to use, once the density's own error is allowed for."""
        model, inferred = pm.modelcontext(None), self.inferred(loc, scale)
        error, columns = sampling_error(density, inferred), isinstance(density.law, JointLaw)
        pivot = floatX(error.pivot if columns else error.pivot[0])
        coordinates = self._coordinates(model, density.tally.informative_rows, loc, scale, pivot)
        found = {}
        for kind, (mean, root) in error.normals.items():
            key = density.fingerprint or density, density.tally.label, inferred, kind
            family = DensityError(mean if columns else mean[0], root, key)
            deviation = np.diag(root).reshape(pivot.shape)
            plain = floatX(0 * deviation), floatX(1 / deviation)
            found[kind] = self._variable(model, kind, family, coordinates.get(kind, plain))
        shift, stretch = found.get("loc"), found.get("scale")
        if shift is not None:
            loc = loc + scale * (shift if stretch is None else shift - pivot * pt.expm1(stretch))
        return error.law, loc, scale if stretch is None else scale * pt.exp(stretch)

    def register(self) -> None:
        """Add the new variables to the model, once the observed one has proved valid."""
        for name, variable in self.errors.items():
            pm.modelcontext(None).register_rv(variable, name)

    def _variable(
        self, model: pm.Model, kind: str, family: DensityError, params: tuple[Any, Any]
    ) -> Tensor:
        name = f"{self.name}_{kind}_error"
        if model.name_for(name) in model.named_vars:  # An earlier posterior's, from `prior_from`.
            return model[name]
        # Likelihoods with one density share its error, which cancels in their differences.
        for rv in model.root.free_RVs:
            other = getattr(rv.owner.op, "family", None)
            if isinstance(other, DensityError) and other.key == family.key:
                return rv
        self.errors[name] = FamilyRV.rv_op(family, *params)
        return self.errors[name]

    def _coordinates(
        self, model: pm.Model, fitted_rows: float, loc: Tensor, scale: Tensor, pivot: Array
    ) -> dict[str, tuple[Tensor, Tensor]]:
        """The offset and rate for each kind of error, where the model's averages can be found."""
        columns, ones = bool(pivot.ndim), floatX(np.ones(pivot.shape))
        position, size = row_average(loc, model, columns), typical_scale(scale, model, columns)
        if size is None:
            return {}
        rows = np.asarray(training_values(self.observed, model), float).reshape(-1, *pivot.shape)
        share = floatX(len(rows) / (len(rows) + fitted_rows))
        found = {"scale": (share * pt.log(pt.abs(size)) * ones, ones)}
        if position is not None:
            # Samplers jitter each coordinate by one, which must not be many times the data's range.
            unit = np.nanstd(rows, axis=0)
            unit = floatX(np.where((unit > 0) & (unit < 1), unit, 1))
            found["loc"] = share * (position + size * pivot) / unit, size / unit
        return found
