"""The shape that all rows of a `Learned` variable share: its prior, and the variables for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor
from scipy import special, stats

from pmhist.adapters.adapt import as_law
from pmhist.distributions.learned.coordinates import Paced, Whitening
from pmhist.distributions.learned.lattice import Lattice
from pmhist.distributions.learned.modes import Modes
from pmhist.distributions.learned.pace import Pace
from pmhist.distributions.learned.prior import AnchoredNormal, AnchoredPrior
from pmhist.distributions.learned.support import Support
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_number

# In normal scores: beyond this the prior's masses fall exponentially, to bound an outlier's pull.
_TAIL = 4.0
# Beyond this its log weights narrow, since the tails have such leverage on the mean.
_TAPER = 3.0
# In normal scores, a latent value ties the shape about this much of what an observed row does.
_LATENT_SHARE = 0.1
# The modes kept at a smoothness of one. Finer ones would span only a few cells.
_MODES = 14
# A skew of one is a lognormal with sigma one. A wider prior gives exponential errors that
# lognormal's tail, and too high a mean. A narrower one gives lognormal errors too low a mean.
_SKEW_SPREAD = 0.5
# From a normal's tails to those of Student's t with one or two degrees of freedom. The lower end
# also bounds how sharp an edge can be.
_TAILS = 0.1, 1.5
# Beyond a single bound the outcome is the error's cube, which triples the tail weight. With more
# than this, a tail that nobody saw raises the mean of 150 skewed rows by up to a third.
_CUBED_TAILS = 0.1, 0.4


@dataclass(frozen=True)
class CommonShape:
    """The prior of the cell masses, the skew and the tail weight."""

    modes: Modes
    flexibility: float | None
    tails: tuple[float, float]

    @classmethod
    def of(
        cls,
        lattice: Lattice,
        reference: Any,
        smoothness: float,
        flexibility: float | None,
        support: Support,
    ) -> "CommonShape":
        smoothness = as_number(smoothness, "smoothness", positive=True)
        if flexibility is not None:
            flexibility = as_number(flexibility, "flexibility", positive=True)
        scores = lattice.cell_scores
        count = min(round(_MODES / smoothness) + 2, lattice.cells // 2)
        modes = Modes.of(scores, _masses(reference, scores), smoothness, count, _TAPER)
        return cls(modes, flexibility, _CUBED_TAILS if support.open_side else _TAILS)

    def add_to_model(
        self, prefix: str, rows: float, pace: Pace, is_latent: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The masses, up to a factor, the skew and the tail weight."""
        modes, informed = self.modes, rows * (_LATENT_SHARE if is_latent else 1)
        skew = pm.Normal(
            f"{prefix}_skew", 0, _SKEW_SPREAD, default_transform=Whitening(np.array(informed))
        )
        tail = pm.Uniform(f"{prefix}_tail", *self.tails)
        # Enough for two separate peaks. With more, few rows leave the tails free to diverge.
        limit = min(1.8 * (rows / 300) ** (1 / 3), 2.5)
        flexibility = self.flexibility or pm.Uniform(f"{prefix}_flexibility", 0, limit)
        # Tighter anchors bias the mean of errors with a sharp edge. Looser ones mix slowly.
        precision = np.array([max(rows / 3, 100)])
        information = informed * modes.information + precision * modes.is_anchor
        coordinates = Paced(information, modes.spreads, modes.localising, pace.groups)
        prior = AnchoredPrior(modes, ((1.0, 1.0),), precision, coordinates)
        sizes = [flexibility, pace.ratio(flexibility, skew)]
        shape = AnchoredNormal(f"{prefix}_shape", prior, floatX(modes.masses), sizes)
        return floatX(modes.masses) * pt.exp(pt.dot(shape, floatX(modes.basis))), skew, tail


@np.errstate(all="ignore")
def _masses(reference: Any, scores: Array) -> Array:
    """The reference on the cells, moved to have the median and the spread of a standard normal."""
    law = as_law(stats.norm() if reference is None else reference)
    if np.isfinite(law.support).any() or law.has_steps:
        raise ValueError(
            "The reference of Learned must be smooth and positive on the whole line, because "
            "residuals can fall anywhere during sampling. The weights find an edge themselves."
        )
    low, middle, high = law.ppf(special.ndtr(np.array([-1.0, 0.0, 1.0])))
    inner = np.clip(scores, -_TAIL, _TAIL)
    logs = law.logpdf(middle + (high - low) / 2 * inner)
    # A mass that rounds to zero could never be reweighted.
    logs = np.maximum(logs, logs.max() - 12)
    return special.softmax(logs - _TAIL * np.abs(scores - inner))
