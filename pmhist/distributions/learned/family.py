"""The laws of `outcome`, as the formulas of a random variable."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_icdf_value, check_parameters
from pymc.logprob.transforms import Transform
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import Bounds, Family, open_unit
from pmhist.distributions.learned.latent import NormalScores
from pmhist.distributions.learned.lattice import Lattice
from pmhist.distributions.learned.law import ErrorLaw, SharedParts
from pmhist.distributions.learned.outcome import Bounded, Center, Outcome, Rounded, Shifted, between
from pmhist.distributions.learned.support import Support

_ZERO, _ONE = np.zeros(()), np.ones(())


class Parameters(NamedTuple):
    """Those of `LearnedFamily`, as tensors or as arrays. All rows share the first three."""

    masses: Any
    skew: Any
    tail: Any
    tilts: Any
    spread: Any = _ZERO
    low_odds: Any = _ZERO
    high_odds: Any = _ZERO
    loc: Any = _ZERO
    scale: Any = _ONE


@dataclass(frozen=True, eq=False)
class LearnedFamily(Family):
    """An outcome on ``support`` whose ``center`` is ``loc``."""

    lattice: Lattice
    center: Center
    support: Support = Support()  # noqa: RUF009  It is frozen.
    name: str = "Learned"
    signature: str = "(c),(),(),(j),(),(),(),(),()->()"

    def law(self, *params: Any) -> Outcome:
        """Given arrays for `Parameters`, its methods give arrays."""
        p, support = Parameters(*params), self.support
        xp = np if isinstance(p.masses, np.ndarray) else pt
        errors = ErrorLaw(SharedParts(self.lattice, p.masses, p.skew, p.tail, xp), p.tilts)
        placed = errors, self.center, p.spread, p.loc, p.scale
        odds = p.low_odds, p.high_odds
        exact = Bounded(*placed, support, odds) if support.ends else Shifted(*placed)
        return Rounded(exact, support) if support.step else exact

    @property
    def is_whole(self) -> bool:
        return self.support.is_whole

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        return self.checked(self.law(*params).logp(value), params)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self.checked(between(self.law(*params), -np.inf, value), params)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self.checked(between(self.law(*params), value, np.inf), params)

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        quantile = check_icdf_value(self.law(*params).ppf(q), q)
        return self.checked(quantile, params, check_icdf_parameters)

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        next_rng, q = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
        draws = self.law(*params).ppf(open_unit(q))
        return next_rng, self.checked(draws, params, check_icdf_parameters, pt.ge)

    def mean(self, *params: Tensor) -> Tensor:
        return self.law(*params).mean()

    def support_point(self, *params: Tensor) -> Tensor:
        loc, support = Parameters(*params).loc, self.support
        return support.nearest_step(loc, pt) if support.step else loc

    def bounds(self, *params: Tensor) -> Bounds:
        ends = {} if self.support.step else dict(self.support.ends)
        low, high = (pt.as_tensor(ends[side]) if side in ends else None for side in (1, -1))
        return low, high

    def transform(self, size: Tensor | None) -> Transform | None:
        return None if size is None or self.support.step else NormalScores(self.law)

    @property
    def has_separate_peaks(self) -> bool:
        """It can grow them. From a start far from the rows it does, and is slow to lose them."""
        return True

    def stand_in(self, freedom: float) -> Family:
        # From far away, a free skew or tail would reach for the rows in place of the location.
        kind = _Unweighted if freedom < 10 else _NearlyNormal
        lattice = self.lattice if self.support.ends else replace(self.lattice, bands=1)
        return kind(lattice, self.center, self.support)

    def checked(
        self, value: Tensor, params: Any, check: Any = check_parameters, above: Any = pt.gt
    ) -> Tensor:
        """``value``, if the parameters are valid. As for ``pm.Normal``, draws allow the limits."""
        p = Parameters(*params)
        margins = [p.scale, *self.support.distances(p.loc)]
        message = "scale > 0" + ", loc strictly inside the bounds" * (len(margins) > 1)
        return check(value, *(above(each, 0) for each in margins), msg=message)


class _Unweighted(LearnedFamily):
    """Johnson's SU alone, which has one peak and finds its own degrees of freedom."""

    def law(self, *params: Any) -> Outcome:
        masses = pt.as_tensor(np.exp(-(self.lattice.cell_scores**2) / 2))
        plain = Parameters(*params)._replace(masses=masses, tilts=pt.zeros(self.lattice.bands))
        return super().law(*plain)

    def checked(self, value: Tensor, params: Any, *args: Any) -> Tensor:
        """From a ``loc`` beyond a bound, the search can then find its way in."""
        return value


class _NearlyNormal(_Unweighted):
    """Its optimum is about that of least squares."""

    def law(self, *params: Any) -> Outcome:
        zero = pt.zeros(())
        return super().law(*Parameters(*params)._replace(skew=zero, tail=zero + 0.2, spread=zero))
