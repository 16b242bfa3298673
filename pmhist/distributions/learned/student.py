"""The default reference of `Learned`: Student's t with four degrees of freedom.

Its tails absorb outliers, and it is algebraic: with ``x = z / sqrt(4 + z**2)``, the variable
``v = (1 + x) / 2`` is Beta(2, 2). The cdf costs a square root where PyMC's needs ``betainc``.
"""

import math

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import Family


class StudentFour(Family):
    """The formulas of the standard t distribution with four degrees of freedom."""

    name = "StudentFour"
    signature = "->()"

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        return math.log(12) - 2.5 * pt.log(4 + value * value)

    def cdf(self, value: Tensor, *params: Tensor) -> Tensor:
        x = value / pt.sqrt(4 + value * value)
        return 0.5 + 0.25 * x * (3 - x * x)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        logit_v = 2 * pt.arcsinh(value / 2)
        return pt.log(3 - 2 * pt.sigmoid(logit_v)) - 2 * pt.softplus(-logit_v)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return self.logcdf(-value)

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        # The trigonometric root of q = 3 v**2 - 2 v**3, in the tail where it keeps its precision.
        angle = 2 / 3 * pt.arcsin(pt.sqrt(pt.switch(q < 0.5, q, 1 - q)))
        spread = pt.sqrt(pt.sin(angle) * pt.sin(math.pi / 3 - angle))
        return pt.switch(q < 0.5, -2, 2) * pt.sin(math.pi / 6 - angle) / spread

    def mean(self, *params: Tensor) -> Tensor:
        return pt.zeros(())

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.zeros(())
