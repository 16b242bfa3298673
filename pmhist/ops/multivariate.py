"""Joint laws as PyTensor graphs of plain operations, so that every backend can run them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pmhist.laws.joint.law import JointLaw
from pmhist.ops.steps import stepwise


@dataclass
class SymbolicNoise:
    """Symbolic variates; ``rng`` is the generator's state after those drawn so far."""

    size: TensorVariable
    rng: Any

    def _draw(self, variable: Any, *parameters: float, size: tuple[Any, ...]) -> TensorVariable:
        self.rng, draws = variable(*parameters, size=size, rng=self.rng, return_next_rng=True)
        return draws

    def uniform(self, rows: int) -> TensorVariable:
        return self._draw(pt.random.uniform, 0.0, 1.0, size=(rows, self.size))

    def normal(self, rows: int) -> TensorVariable:
        return self._draw(pt.random.normal, 0.0, 1.0, size=(rows, self.size))

    def chisquare(self, df: float) -> TensorVariable:
        return self._draw(pt.random.chisquare, df, size=(self.size,))


def joint_logpdf(law: JointLaw, x: Any) -> TensorVariable:
    """The log-density of points whose last axis holds the coordinates."""
    x = pt.as_tensor(x).astype("float64")
    if x.ndim == 0 or x.type.shape[-1] not in (None, law.dim):
        raise ValueError(
            f"The density has {law.dim} dimensions, so the last axis must have length {law.dim}; "
            f"got shape {x.type.shape}."
        )
    x = pt.specify_shape(x, (*x.type.shape[:-1], law.dim))
    logp = law.log_density(x.reshape((-1, law.dim)).T, pt).reshape(tuple(x.shape)[:-1])
    # An infinite coordinate gives -inf, and a NaN gives NaN.
    total = pt.abs(x).sum(axis=-1)
    logp = pt.switch(total < np.inf, logp, -total)
    return stepwise(logp, x) if law.has_steps else logp
