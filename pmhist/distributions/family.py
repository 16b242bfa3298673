"""A distribution as plain symbolic formulas, free of PyMC's dispatch machinery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_icdf_value, check_parameters
from pymc.logprob.transforms import Transform
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

type Bounds = tuple[Tensor | None, Tensor | None]


class Family:
    """The formulas of one distribution. `pmhist.distributions.hooks` makes it a random variable.

    An instance holds what is fixed, such as a fitted density. Each method takes the symbolic
    parameters that ``signature`` lists. Only ``logp``, ``support_point`` and one of ``icdf`` and
    ``draw`` are required; PyMC reports the others as not implemented.
    """

    #: The name under which models print the variable.
    name: str
    #: The core dimensions of the parameters and of a draw, such as ``"(k),()->()"``.
    signature: str

    @property
    def is_whole(self) -> bool:
        """Whether its draws are integers, and are given that type."""
        return False

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} has no logp")

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} has no logcdf")

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} has no logccdf")

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} has no icdf")

    def mean(self, *params: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} has no mean")

    def support_point(self, *params: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} has no support point")

    def cdf(self, value: Tensor, *params: Tensor) -> Tensor:
        """The cdf, with a finite gradient everywhere: what `Reweighted` asks of a reference."""
        return pt.exp(self.logcdf(value, *params))

    def bounds(self, *params: Tensor) -> Bounds:
        """The ends of the support, ``None`` where it has none. They set the default transform."""
        return None, None

    def transform(self, size: Tensor | None) -> Transform | None:
        """A default transform of its own, in place of the one for `bounds`.

        ``size`` is the batch shape of the variable to be sampled. If it is None, the transform
        must do no more than remove the bounds.
        """
        return None

    @property
    def has_separate_peaks(self) -> bool:
        """Whether, as a likelihood, it has false modes that `stand_in` has not."""
        return False

    def stand_in(self, freedom: float) -> "Family":
        """The same with Student's t in place of the peaks. Only its three logarithms are used."""
        raise NotImplementedError(f"{self.name} has no stand-in")

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        """The next generator, and draws with batch shape ``size``."""
        next_rng, q = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
        return next_rng, self.icdf(open_unit(q), *params)


def open_unit(q: Tensor) -> Tensor:
    """Keep a probability off 0 and 1, whose quantiles are infinite."""
    gap = np.finfo(q.dtype).epsneg
    return pt.clip(q, gap, 1 - gap)


@dataclass(frozen=True, eq=False)
class LocationScale(Family):
    """``loc + scale * z`` for a family of ``z``; the two are appended to its parameters.

    For a vector ``z`` they have an entry for each coordinate.
    """

    standard: Family

    def __post_init__(self) -> None:
        inputs, core = self.standard.signature.split("->")
        object.__setattr__(self, "name", self.standard.name)
        object.__setattr__(self, "signature", f"{inputs},{core},{core}->{core}".removeprefix(","))

    @staticmethod
    def split[T](params: Sequence[T]) -> tuple[list[T], T, T]:
        """What comes before the location, then it and the scale: of parameters or node inputs."""
        *rest, loc, scale = params
        return rest, loc, scale

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        log_scale = pt.log(self.split(params)[2])
        jacobian = log_scale if self.signature.endswith("()") else log_scale.sum(axis=-1)
        logp = self.standard.logp(*self._standardised(value, params))
        return self._checked(logp - jacobian, params)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self._checked(self.standard.logcdf(*self._standardised(value, params)), params)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self._checked(self.standard.logccdf(*self._standardised(value, params)), params)

    def cdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self.standard.cdf(*self._standardised(value, params))

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        rest, loc, scale = self.split(params)
        quantile = check_icdf_value(loc + scale * self.standard.icdf(q, *rest), q)
        return check_icdf_parameters(quantile, scale > 0, msg="scale > 0")

    def mean(self, *params: Tensor) -> Tensor:
        rest, loc, scale = self.split(params)
        return loc + scale * self.standard.mean(*rest)

    def support_point(self, *params: Tensor) -> Tensor:
        rest, loc, scale = self.split(params)
        return loc + scale * self.standard.support_point(*rest)

    def bounds(self, *params: Tensor) -> Bounds:
        rest, loc, scale = self.split(params)
        low, high = (
            None if end is None else loc + scale * end for end in self.standard.bounds(*rest)
        )
        return low, high

    def transform(self, size: Tensor | None) -> Transform | None:
        return self.standard.transform(size)

    @property
    def has_separate_peaks(self) -> bool:
        return self.standard.has_separate_peaks

    def stand_in(self, freedom: float) -> Family:
        return LocationScale(self.standard.stand_in(freedom))

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        rest, loc, scale = self.split(params)
        next_rng, z = self.standard.draw(rng, size, *rest)
        # As NumPy does for pm.Normal, allow a zero scale and refuse a negative one.
        return next_rng, check_icdf_parameters(loc + scale * z, ~(scale < 0), msg="scale >= 0")

    def _standardised(self, value: Tensor, params: Sequence[Tensor]) -> tuple[Tensor, ...]:
        rest, loc, scale = self.split(params)
        return (value - loc) / scale, *rest

    def _checked(self, expression: Tensor, params: Sequence[Tensor]) -> Tensor:
        return check_parameters(expression, self.split(params)[2] > 0, msg="scale > 0")
