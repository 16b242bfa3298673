"""`ErrorLaw`, centred and stretched, as the formulas of a random variable."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import Family
from pmhist.distributions.learned.fused import fused_logp
from pmhist.distributions.learned.lattice import Lattice
from pmhist.distributions.learned.law import ErrorLaw, SharedParts

#: ``"mean"``, the level of a quantile, or None for no centring.
type Center = str | float | None


@dataclass(frozen=True, eq=False)
class LearnedFamily(Family):
    """``exp(spread) * (z - c)``, where ``c`` is the ``center`` of each row's own ``z``.

    The parameters are the masses, skew, tail, tilts and spread. Given arrays for them, the methods
    give arrays.
    """

    lattice: Lattice
    center: Center
    name: str = "Learned"
    signature: str = "(c),(),(),(j),()->()"

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        law, spread = self._split(params)
        if law.xp is pt and law.shared.moments.ndim == 1:
            if isinstance(self.center, float):
                value = value + pt.exp(spread) * self._shift(law)
            return fused_logp(law, value, spread, centred=self.center == "mean")
        return law.logpdf(self._standard(value, law, spread)) - spread

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        law, spread = self._split(params)
        return law.logcdf(self._standard(value, law, spread))

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        law, spread = self._split(params)
        return law.logsf(self._standard(value, law, spread))

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        law, spread = self._split(params)
        return law.xp.exp(spread) * (law.ppf(q) - self._shift(law))

    def mean(self, *params: Tensor) -> Tensor:
        law, spread = self._split(params)
        return law.xp.exp(spread) * (law.mean() - self._shift(law))

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.zeros(())

    @property
    def has_separate_peaks(self) -> bool:
        """It can grow them. From a start far from the rows it does, and is slow to lose them."""
        return True

    def stand_in(self, freedom: float) -> Family:
        # From far away, a free skew or tail would reach for the rows in place of the location.
        kind = _Unweighted if freedom < 10 else _NearlyNormal
        return kind(replace(self.lattice, bands=1), self.center)

    def _split(self, params: tuple[Any, ...]) -> tuple[ErrorLaw, Any]:
        masses, skew, tail, tilts, spread = params
        xp = np if isinstance(masses, np.ndarray) else pt
        return ErrorLaw(SharedParts.of(self.lattice, masses, skew, tail, xp), tilts), spread

    def _shift(self, law: ErrorLaw) -> Any:
        if self.center is None:
            return 0
        return law.mean() if self.center == "mean" else law.ppf(self.center)

    def _standard(self, value: Any, law: ErrorLaw, spread: Any) -> Any:
        return value * law.xp.exp(-spread) + self._shift(law)


class _Unweighted(LearnedFamily):
    """Johnson's SU alone, which has one peak and finds its own degrees of freedom."""

    def _split(self, params: tuple[Any, ...]) -> tuple[ErrorLaw, Any]:
        _, skew, tail, _, spread = params
        masses = pt.as_tensor(np.exp(-(self.lattice.cell_scores**2) / 2))
        return super()._split((masses, skew, tail, pt.zeros(1), spread))


class _NearlyNormal(_Unweighted):
    """Its optimum is about that of least squares."""

    def _split(self, params: tuple[Any, ...]) -> tuple[ErrorLaw, Any]:
        zero = pt.zeros(())
        return super()._split((None, zero, zero + 0.2, None, zero))
