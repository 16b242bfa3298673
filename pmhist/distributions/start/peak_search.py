"""The modes that priors with separate peaks give a posterior, and the mass of each.

Where the likelihood keeps the valleys open, a chain stays in the peak that it starts in. If all
started in one, they would agree on a wrong answer. So they are shared out by posterior mass.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from scipy.special import softmax

from pmhist.distributions.hooks import stand_ins
from pmhist.distributions.start.ascent import Ascent, Formula, Point, log_terms
from pmhist.distributions.start.peaked_prior import PeakedPrior, peaked_priors
from pmhist.numerics.arrays import Array, Indices

_MOST_CLIMBS, _MOST_ROUNDS = 40, 30
# Student's t stands in for the priors until the other variables are near the data.
_FREEDOM = 30
# A mode gets no chain if it has less than this share of the heaviest one's mass.
_LEAST_MASS = 0.05
# Chains cross a valley that is no more than this many nats deep.
_SHALLOW = 2


@dataclass(frozen=True)
class Mode:
    """A local maximum, with Laplace's estimate of the logarithm of its mass."""

    point: Point
    log_mass: float


class PeakSearch:
    """Its methods take and give the sampler's coordinates, in which valleys may be closed.

    Within, the priors have no transforms, since a closed valley is a cliff that no climb handles.
    """

    def __init__(self, model: pm.Model) -> None:
        self.model, peaked = model, peaked_priors(model)
        transforms = {rv: model.rvs_to_transforms[rv] for rv in peaked}
        self._sampled = Ascent(model, sum(log_terms(model).values()))
        self._to_own = Formula(model, model.replace_rvs_by_values(list(peaked)))
        with _untransformed(model, peaked):
            terms, values = log_terms(model), _floats(model, model.free_RVs)
            with stand_ins(_FREEDOM):
                smooth = terms | {rv: own for rv, own in log_terms(model).items() if rv in peaked}
            self._true, self._smooth = (
                Ascent(model, sum(each.values()), values) for each in (terms, smooth)
            )
            self.priors = [
                PeakedPrior(model, rv, peaks, sum((terms | {rv: pt.zeros(())}).values()))
                for rv, peaks in peaked.items()
            ]
            freed = [t.forward(rv, *rv.owner.inputs) if t else rv for rv, t in transforms.items()]
            self._to_sampled = Formula(model, model.replace_rvs_by_values(freed))
        self._rows = Formula(model, [model.rvs_to_values[rv].size for rv in model.observed_RVs])

    def modes(self, point: Point, held: Collection[Variable] = ()) -> list[Mode]:
        """Those that need chains of their own, heaviest first, in the coordinates that moved."""
        found: list[Mode] = []
        own = self._own(point)
        for mode in self._modes(own, held):
            sampled = self._converted(mode.point, self._to_sampled)
            if found and mode.log_mass < found[0].log_mass + np.log(_LEAST_MASS):
                break
            if all(self._has_valley(sampled, other.point) for other in found):
                found.append(Mode(sampled, mode.log_mass))
        moved = [key for key in point if any((m.point[key] != point[key]).any() for m in found)]
        return [Mode({key: mode.point[key] for key in moved}, mode.log_mass) for mode in found]

    def jittered(self, point: Point, mode: Mode, jitter: Point) -> Point:
        """The point at a mode, with as much of PyMC's jitter as leaves it in that mode's bulk."""
        top = point | mode.point
        floor = self._sampled.height(top) - _SHALLOW * sum(map(np.size, mode.point.values()))
        for share in 0.5 ** np.arange(_MOST_ROUNDS):
            moved = point | {
                key: own + float(share) * jitter[key] for key, own in mode.point.items()
            }
            if self._sampled.height(moved) > floor and not self._has_valley(moved, top):
                return moved
        return top

    def with_effects_drawn(
        self, point: Point, held: Collection[Variable], rng: np.random.Generator
    ) -> Point:
        """Each chain draws its own, since effects have too many combinations to list."""
        own = self._own(point)
        for prior in self._split(own, held)[1]:
            own = prior.redrawn(own, rng)
        return self._converted(own, self._to_sampled)

    def masses(self, point: Point) -> Iterator[tuple[PeakedPrior, Point, Array]]:
        """Each prior, a point to place its peaks by, and their masses in a row an element."""
        own = self._own(point)
        few, effects = self._split(own, ())
        for prior in effects:
            z, masses = prior.conditional(own)
            yield prior, own, masses @ _indicators(prior, prior.peaks.nearest(z[:, None]))
        if few and (modes := self._explored(own, few, self._moving(own, effects, ()))):
            weights = softmax([mode.log_mass for mode in modes])
            for prior in few:
                each = [_indicators(prior, prior.peaks_of(mode.point)) for mode in modes]
                yield prior, own, np.tensordot(weights, each, 1)

    def _modes(self, point: Point, held: Collection[Variable]) -> list[Mode]:
        few, effects = self._split(point, held)
        if not (few or effects):
            return []
        locations = self._moving(point, [], held, scales=False)
        moving, rng = self._moving(point, effects, held), np.random.default_rng(0)
        point = self._smooth.climb(point, locations)
        # Stochastic EM: scales are fitted to drawn effects, as their mode would collapse them.
        for ascent, freedom in ((self._smooth, _FREEDOM), (self._true, None)) if effects else ():
            height = -np.inf
            for _ in range(_MOST_ROUNDS):
                point = ascent.climb(point, locations) if freedom else point
                for prior in effects:
                    point = prior.redrawn(point, rng, freedom)
                point = ascent.climb(point, moving)
                before, height = height, ascent.height(point)
                if not height > before:
                    break
        return self._explored(point, few, moving)

    def _explored(self, point: Point, priors: list[PeakedPrior], moving: list[str]) -> list[Mode]:
        """Best first: move one element of the heaviest mode to another peak, and climb."""

        def key(point: Point) -> bytes:
            return b"".join(prior.peaks_of(point).tobytes() for prior in priors)

        def neighbours(point: Point) -> Iterator[Point]:
            for prior in priors:
                peaks = prior.peaks_of(point)
                for element, peak in product(range(peaks.size), range(len(prior.tops))):
                    yield prior.moved(point, np.full(peaks.size, peak), element)

        for prior in priors:
            point = prior.moved(point, prior.peaks_of(point))
        found: dict[bytes, Mode] = {}
        start: Point | None = point
        tried: set[bytes] = set()
        while start and len(tried) < _MOST_CLIMBS:
            tried.add(key(start))
            top = self._true.climb(start, moving)
            mode = Mode(top, self._true.log_mass(top, moving))
            found[key(top)] = max(mode, found.get(key(top), mode), key=lambda m: m.log_mass)
            modes = sorted(found.values(), key=lambda mode: -mode.log_mass)
            starts = (each for mode in modes for each in neighbours(mode.point))
            start = next((each for each in starts if key(each) not in tried | found.keys()), None)
        return [mode for mode in modes if np.isfinite(mode.log_mass)]

    def _split(
        self, point: Point, held: Collection[Variable]
    ) -> tuple[list[PeakedPrior], list[PeakedPrior]]:
        """The priors whose combinations of peaks are searched, and those that are effects."""
        priors = [prior for prior in self.priors if prior.rv not in held]
        effects = [prior for prior in priors if prior.is_effects(point)]
        return [prior for prior in priors if prior not in effects], effects

    def _moving(
        self,
        point: Point,
        drawn: list[PeakedPrior],
        held: Collection[Variable],
        scales: bool = True,
    ) -> list[str]:
        """The names to climb in, priors first. A scale needs rows, or it would fall to zero."""
        model, fixed = self.model, {*held, *(prior.rv for prior in drawn)}

        def names(variables: Collection[Variable]) -> list[str]:
            return [
                value.name for value in _floats(model, [v for v in variables if v not in fixed])
            ]

        def parents(variables: Collection[Variable]) -> list[str]:
            inputs = [each for variable in variables for each in variable.owner.inputs]
            behind = set(ancestors(inputs, blockers=model.basic_RVs))
            return names([rv for rv in model.free_RVs if rv in behind]) * scales

        found = names([prior.rv for prior in self.priors])
        found += names([rv for rv in model.free_RVs if not model.rvs_to_transforms[rv]])
        found += parents([prior.rv for prior in drawn])
        every = dict.fromkeys(found + parents(model.observed_RVs))
        has_rows = 2 * sum(point[name].size for name in every) <= sum(self._rows(point))
        return list(every if has_rows else dict.fromkeys(found))

    def _has_valley(self, first: Point, second: Point) -> bool:
        heights = [
            self._sampled.height({key: own + t * (second[key] - own) for key, own in first.items()})
            for t in np.linspace(0, 1, 12)
        ]
        return min(heights) < min(heights[0], heights[-1]) - _SHALLOW

    def _own(self, point: Point) -> Point:
        return self._converted(point, self._to_own)

    def _converted(self, point: Point, formula: Formula) -> Point:
        return point | dict(zip((prior.name for prior in self.priors), formula(point), strict=True))


def apportioned(modes: list[Mode], chain: int) -> Mode:
    """The mode of a chain, by Huntington and Hill's method: each gets one before any gets two."""
    masses, seats = softmax([mode.log_mass for mode in modes]), np.zeros(len(modes))
    for _ in range(chain + 1):
        best = np.argmax(masses / np.sqrt(seats * (seats + 1) + 1e-12))
        seats[best] += 1
    return modes[best]


def _indicators(prior: PeakedPrior, peaks: Indices) -> Array:
    return np.eye(len(prior.tops))[peaks]


def _floats(model: pm.Model, variables: Collection[Variable]) -> list[Variable]:
    return [model.rvs_to_values[rv] for rv in variables if rv.dtype.startswith("float")]


@contextmanager
def _untransformed(model: pm.Model, variables: Collection[Variable]) -> Iterator[None]:
    """PyMC's `remove_value_transforms` would refuse initial values, and copy the data."""
    own = {rv: model.rvs_to_transforms[rv] for rv in variables}
    model.rvs_to_transforms.update(dict.fromkeys(own))
    try:
        yield
    finally:
        model.rvs_to_transforms.update(own)
