"""The scale of `Learned`: its prior, its meaning under bounds, and the errors that calibrate it."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.support import Support
from pmhist.numerics.arrays import Array
from pmhist.ops.lookup import as_float

# Counts that typically lie fewer steps than this from their median get narrower priors for changes
# of spread, down to this share. On eight real sets, that about halved the worst held-out loss.
_FINE_STEPS, _LEAST_WIDTH = 8, 1 / 3


def add_scale(prefix: str, errors: Array, observations: Array, support: Support) -> Tensor:
    """A vague prior whose median is below the data's spread, as errors may be far smaller than y.

    The search for the chains' start sets out from its mean, which must therefore reach the rows
    from a ``loc`` near zero. A link brings them within reach by itself.
    """
    if support.ends:
        padded = [each + support.step / 2 for each in support.distances(observations)]
        typical = _spread(support.link(padded, np))
        return pm.LogNormal(f"{prefix}_scale", np.log(typical) - 0.5, 1.25)
    typical = _spread(errors if errors.size else observations)
    far = abs(np.median(observations)) if observations.size and not errors.size else 0
    sigma = np.sqrt(4 + 2 * np.log(max(far / typical, 1)))
    return pm.LogNormal(f"{prefix}_scale", np.log(typical) - 2, sigma)


def spread_width(observations: Array, support: Support) -> float:
    """Small counts tell so little of their spread that free effects on it would fit noise."""
    if not (support.step and support.ends and observations.size):
        return 1.0
    return float(np.clip(_spread(observations) / support.step / _FINE_STEPS, _LEAST_WIDTH, 1))


def on_link_scale(scale: Tensor, loc: Tensor, support: Support) -> Tensor:
    """From the outcome's standard deviation to its link's, as for a lognormal."""
    if not support.ends:
        return scale
    slope = sum(1 / each for each in support.distances(loc))
    return pt.sqrt(pt.log1p((scale * slope) ** 2)) * pt.sign(scale)


def add_calibration(
    prefix: str, family: LearnedFamily, shape: tuple[Tensor, ...], unit: Tensor, errors: Array
) -> Tensor:
    """Observe errors that have the common shape and scale. Returns their own location."""
    offset = pm.Normal(f"{prefix}_sample_offset", 0, 10)
    bias = as_float(np.median(errors)) + as_float(_spread(errors)) * offset
    uncentred = replace(family, center=None, support=Support())
    masses, skew, tail = shape
    params = Parameters(masses, skew, tail, pt.zeros(family.lattice.bands), loc=bias, scale=unit)
    calibration = FamilyDistribution.dist([uncentred, *params], shape=errors.shape)
    pm.modelcontext(None).register_rv(calibration, f"{prefix}_sample", observed=errors)
    return bias


def _spread(values: Array) -> float:
    """A typical distance from the median, which neither outliers nor ties decide."""
    distances = np.abs(values - np.median(values)) if values.size else values
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0
