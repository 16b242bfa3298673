"""The coordinates in which NUTS sees an unobserved `Learned`, such as random effects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor
from scipy import special

from pmhist.distributions.family import open_unit
from pmhist.distributions.learned.outcome import Outcome, between


class NormalScores(Transform):
    """The non-centred form for any shape: NUTS sees ``ndtri(cdf(value))``, a standard normal.

    Where the data say little about each value, the shape can then change without waiting for them.
    Far out, the map continues along its tangent.
    """

    name, ndim_supp = "scores", 0

    def __init__(self, law: Callable[..., Outcome]) -> None:
        self.law = law

    def forward(self, value: Tensor, rng: Any, size: Any, *params: Tensor) -> Tensor:
        level = open_unit(pt.exp(between(self.law(*params), -np.inf, value)))
        score, quantile, log_slope = self._tangent(pm.math.probit(level), params)
        return score + (value - quantile) * pt.exp(-log_slope)

    def backward(self, value: Tensor, rng: Any, size: Any, *params: Tensor) -> Tensor:
        score, quantile, log_slope = self._tangent(value, params)
        return (quantile + (value - score) * pt.exp(log_slope)).astype(value.dtype)

    def log_jac_det(self, value: Tensor, rng: Any, size: Any, *params: Tensor) -> Tensor:
        return self._tangent(value, params)[2]

    def _tangent(self, score: Tensor, params: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        """The nearest score within reach, its quantile, and the logarithm of the slope there."""
        # Farther out, a level near one moves in whole floats, and NUTS stalls on that staircase.
        reach = -special.ndtri(np.finfo(score.dtype).eps ** 0.5)
        law, score = self.law(*params), pt.clip(score, -reach, reach).astype(score.dtype)
        quantile = law.ppf(pt.erfc(-score / 2**0.5) / 2)
        return score, quantile, -(score**2 + np.log(2 * np.pi)) / 2 - law.logp(quantile)
