"""A free variable whose density has separate peaks, and which peak each element is in."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.transforms import IntervalTransform
from pytensor.graph.basic import Variable
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from pmhist.distributions.family import LocationScale
from pmhist.distributions.law_family import LawFamily
from pmhist.distributions.peak_positions import Peaks
from pmhist.distributions.peaks import outline
from pmhist.distributions.start.ascent import Ascent, Formula, Point
from pmhist.distributions.transforms import MapTransform
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, Indices

# Up to this many elements, a search can visit every combination of two peaks.
_MOST_COMBINED = 5
# The likelihood's slope is taken at the nodes, and its integral is read at the cells.
_NODES, _CELLS = 200, 1000
# Very many elements get fewer of both.
_MOST_ENTRIES, _LEAST_NODES = 2_000_000, 30
# A start is this many spreads from a truncation, on which its transform would be infinite.
_MARGIN = 0.01


def peaked_priors(model: pm.Model) -> dict[Variable, Peaks]:
    """The free variables whose law has several peaks, unless a user's transform ties them."""
    found = {}
    for rv in model.free_RVs:
        op = getattr(rv.owner.op, "base_rv_op", rv.owner.op)  # Beneath a truncation.
        standard = getattr(getattr(op, "family", None), "standard", None)
        is_own = isinstance(model.rvs_to_transforms[rv], MapTransform | IntervalTransform | None)
        if isinstance(standard, LawFamily) and is_own and len(standard.peaks.tops) > 1:
            found[rv] = standard.peaks
    return found


class PeakedPrior:
    """One such variable. Points hold its own values under ``name``, with no transform.

    ``likelihood`` is the rest of the model's log-density.
    """

    def __init__(self, model: pm.Model, rv: Variable, peaks: Peaks, likelihood: Variable) -> None:
        value = model.rvs_to_values[rv]
        self.rv, self.name, self.peaks, self.tops = rv, value.name, peaks, peaks.tops
        self._likelihood = Ascent(model, likelihood, [value])
        inputs, limits = rv.owner.inputs, [pt.constant(-np.inf), pt.constant(np.inf)]
        if isinstance(rv.owner.op, TruncatedRV):
            inputs, limits = inputs[:-2], inputs[-2:]
        self._placement, self._limits = (
            Formula(model, model.replace_rvs_by_values(list(each)))
            for each in (LocationScale.split(inputs)[1:], limits)
        )

    def peaks_of(self, point: Point, values: Array | None = None) -> Indices:
        """The peak of each element, along the last axis. ``values`` may have leading axes."""
        own, (loc, scale) = point[self.name], self._placement(point)
        z = ((own if values is None else values) - loc) / scale
        return self.peaks.nearest(z.reshape(*z.shape[: z.ndim - own.ndim], -1, self.tops.shape[1]))

    def moved(self, point: Point, peaks: Indices, element: int | None = None) -> Point:
        """With every element put on its peak, or only the one that is named."""
        own = point[self.name]
        tops = self._placed(point, self.tops[peaks].reshape(own.shape))
        elements = np.arange(own.size).reshape(own.shape) // self.tops.shape[1]
        chosen = element is None or elements == element
        return point | {self.name: np.where(chosen, tops, own).astype(own.dtype)}

    def is_effects(self, point: Point) -> bool:
        """Whether it has many elements, which are independent given the other variables."""
        own = point[self.name]
        if not (isinstance(self.peaks.law, Law) and own.size > _MOST_COMBINED):
            return False
        first, second = (self._slopes(point, z) for z in self.tops[:2, 0])
        is_first = np.random.default_rng(0).permutation(own.size) % 2 == 0
        mixed = self._slopes(point, np.where(is_first, *self.tops[:2, 0]).reshape(own.shape))
        return np.allclose(mixed, np.where(is_first, first, second), rtol=1e-4)

    def conditional(self, point: Point, freedom: float | None = None) -> tuple[Array, Array]:
        """For effects: standardised values, and the posterior mass at each in a row an element.

        One gradient gives every element's slope, so the cost does not grow with their number.
        With ``freedom``, the prior is the Student's t that stands in for it.
        """
        prior: Any = self.peaks.law
        if freedom:
            prior = stats.t(freedom, *map(np.squeeze, outline(prior).student(freedom)))
        most = max(_MOST_ENTRIES // point[self.name].size, _LEAST_NODES)
        nodes = _grid(prior, min(_NODES, most))
        slopes = np.array([self._slopes(point, z) for z in nodes])
        is_possible = np.isfinite(slopes).all(axis=1)
        edges = _grid(prior, min(_CELLS, most))
        middles, nodes = edges[1:] / 2 + edges[:-1] / 2, nodes[is_possible]
        with np.errstate(divide="ignore"):
            logs = np.log(np.diff(prior.cdf(edges)).clip(0))[:, None]
        if nodes.size > 1:
            integral = CubicSpline(nodes, slopes[is_possible], extrapolate=False).antiderivative()
            logs = logs + np.nan_to_num(integral(middles), nan=-np.inf)
        return middles, softmax(logs + self._truncation(point, middles), axis=0).T

    def redrawn(
        self, point: Point, rng: np.random.Generator, freedom: float | None = None
    ) -> Point:
        """With effects drawn from their posterior, given the other variables."""
        own, (z, masses) = point[self.name], self.conditional(point, freedom)
        cells = np.argmax(masses.cumsum(axis=1) > rng.random((own.size, 1)), axis=1)
        return point | {self.name: self._placed(point, z[cells].reshape(own.shape))}

    def _truncation(self, point: Point, z: Array) -> Array:
        """A log weight for each standardised value and element. It is finite, lest none be left."""
        (loc, scale), shape = self._placement(point), point[self.name].shape
        low, high = (np.broadcast_to((end - loc) / scale, shape) for end in self._limits(point))
        return np.where((z[:, None] < low.ravel()) | (z[:, None] > high.ravel()), -1e9, 0.0)

    def _placed(self, point: Point, z: Array) -> Array:
        """The values of standardised elements. Those beyond a truncation come just inside it."""
        (loc, scale), (low, high) = self._placement(point), self._limits(point)
        margin = _MARGIN * np.minimum(scale * outline(self.peaks.law).spread.min(), high - low)
        values = np.clip(loc + scale * z, low + margin, high - margin)
        return values.astype(point[self.name].dtype)

    def _slopes(self, point: Point, z: Array | float) -> Array:
        """Those of the likelihood in each standardised element; NaN where it is undefined."""
        own, (loc, scale) = point[self.name], self._placement(point)
        values = np.broadcast_to(loc + scale * z, own.shape)
        slopes = self._likelihood.evaluate(point | {self.name: values})[1]
        return np.ravel(scale * slopes.get(self.name, np.full(own.shape, np.nan)))


def _grid(law: Any, size: int) -> Array:
    """Points that are half evenly spread, and half as the law's mass is."""
    levels = np.linspace(1e-4, 1 - 1e-4, 2 * size)
    quantiles = law.ppf(levels)
    blend = levels + (quantiles - quantiles[0]) / np.ptp(quantiles)
    return np.unique(np.interp(np.linspace(blend[0], blend[-1], size), blend, quantiles))
