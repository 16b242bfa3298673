"""The coordinates in which NUTS sees an unobserved `Learned`, such as random effects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import open_unit
from pmhist.distributions.learned.outcome import Outcome, between


class NormalScores(Transform):
    """The non-centred form for any shape: NUTS sees ``ndtri(cdf(value))``, a standard normal.

    Where the data say little about each value, the shape can then change without waiting for them.
    """

    name, ndim_supp = "scores", 0

    def __init__(self, law: Callable[..., Outcome]) -> None:
        self.law = law

    def forward(self, value: Tensor, rng: Any, size: Any, *params: Tensor) -> Tensor:
        return pm.math.probit(open_unit(pt.exp(between(self.law(*params), -np.inf, value))))

    def backward(self, value: Tensor, rng: Any, size: Any, *params: Tensor) -> Tensor:
        return self.law(*params).ppf(open_unit(pt.erfc(-value / 2**0.5) / 2)).astype(value.dtype)

    def log_jac_det(self, value: Tensor, rng: Any, size: Any, *params: Tensor) -> Tensor:
        logp = self.law(*params).logp(self.backward(value, rng, size, *params))
        return -(value**2 + np.log(2 * np.pi)) / 2 - logp
