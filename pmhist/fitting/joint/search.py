"""Building references for a sample: several routes, on which mixtures race as they grow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import attrgetter

import numpy as np

from pmhist.fitting.joint.em import PENALTY, MixtureFit, improve
from pmhist.fitting.joint.mixture import average, scattered, split, thinned
from pmhist.fitting.joint.route import FlowFit, Plan
from pmhist.fitting.joint.tails import fenced
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array

# Components times coordinates, in one mixture and in an average of several. They bound the time to
# fit and to evaluate.
MOST_SIZE = 160
MOST_AVERAGE = 320
# A sample of more than twice so many effective rows chooses its route on a random part.
SCOUT_ROWS = 3000


@dataclass
class MixtureSearch:
    """A route with the best mixture so far at its end, and the largest one tried."""

    plan: Plan
    route: FlowFit
    best: MixtureFit
    last: MixtureFit
    #: The score before each attempt to grow.
    history: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, plan: Plan, route: FlowFit, shares: Array, df: float | None = None
    ) -> "MixtureSearch":
        fit = improve(route.y, route.weights, shares, df)
        return cls(plan, route, fit, fit)

    @property
    def reference(self) -> FlowMixture:
        route = self.route
        return fenced(FlowMixture(route.maps, self.best.components), route.x, route.weights)

    @property
    def penalty(self) -> float:
        return PENALTY * (self.route.parameters + self.best.parameters)

    @property
    def score(self) -> float:
        return self.best.log_likelihood + self.route.log_jacobian - self.penalty

    def can_reach(self, score: float) -> bool:
        """Whether it has room to grow, and its last two attempts promise to get it that far."""
        # The gains of growing shrink about geometrically.
        gain = self.score - self.history[-2] if len(self.history) > 1 else np.inf
        return len(self.last.shares) < self._most and 2 * gain > score - self.score

    def grow(self, rng: np.random.Generator) -> None:
        count = len(self.last.shares)
        self.history += (self.score,)
        larger = min(count + 1 + count // 3, self._most)
        self.last = split(self.route.y, self.route.weights, self.last, larger, rng)
        self.best = max(self.best, self.last, key=attrgetter("score"))

    @property
    def _most(self) -> int:
        d, size = len(self.route.y), self.route.weights.sum()
        return int(min(max(MOST_SIZE // d, 4), size // (3 * d + 8), 30))


def search(
    x: Array, weights: Array, plans: Sequence[Plan], rng: np.random.Generator
) -> list[MixtureSearch]:
    """References along the plans' routes, the best by penalised likelihood first.

    The first plan is the plainest, and the second adds skews. Mixtures are grown on the first and
    on the two most promising others.
    """
    size = weights.sum()
    scouts = np.ones(len(weights), bool)
    if size >= 2 * SCOUT_ROWS:
        scouts = rng.random(len(weights)) < SCOUT_ROWS / size
    # With few rows a coordinate, any map but a skew would only fit noise.
    plans = plans if size >= 3 * len(x) + 20 else plans[:2]
    routes = _follow(plans, x[:, scouts], weights[scouts])
    plain, *others = (
        MixtureSearch.of(plan, route, route.weights[None]) for route, plan in routes.items()
    )
    others.sort(key=attrgetter("score"), reverse=True)
    best, *others = _race([plain, *others[:2]], rng)
    if not scouts.all():
        (best,) = _race([_on_all_rows(best, x, weights, scouts)], rng)
    best.best = _averaged(best.route, thinned(best.route.y, weights, best.best), rng)
    return [best, *others]


def _follow(plans: Sequence[Plan], x: Array, weights: Array) -> dict[FlowFit, Plan]:
    """The distinct routes, each with a plan that leads there. Shared steps are taken once."""
    start, take = FlowFit.at(x, weights), cache(lambda route, step: step(route))
    return {reduce(take, plan, start): plan for plan in plans}


def _race(lanes: list[MixtureSearch], rng: np.random.Generator) -> list[MixtureSearch]:
    """Grow the mixtures in turns, each for as long as it may still win; return the best first."""
    while True:
        lanes = sorted(lanes, key=attrgetter("score"), reverse=True)
        hopeful = [lane for lane in lanes if lane.can_reach(lanes[0].score)]
        if not hopeful:
            return lanes
        for lane in hopeful:
            lane.grow(rng)


def _on_all_rows(
    lane: MixtureSearch, x: Array, weights: Array, scouts: np.ndarray
) -> MixtureSearch:
    """Follow a lane's plan again, and start its mixture from the shares that the scouts found."""
    (route,) = _follow([lane.plan], x, weights)
    shares = np.zeros((len(lane.best.shares), len(weights)))
    shares[:, scouts] = lane.best.shares
    return MixtureSearch.of(
        lane.plan, route, shares if len(shares) > 1 else weights[None], lane.best.components.df
    )


def _averaged(route: FlowFit, best: MixtureFit, rng: np.random.Generator) -> MixtureFit:
    """Average a mixture with others that fit as well: their errors partly cancel.

    This is the last move, so the shares are not brought up to date.
    """
    y, weights, count = route.y, route.weights, len(best.shares)
    # Distinct clusters have one good fit, which others would only blur.
    overlap = 1 - best.shares.max(axis=0).sum() / weights.sum()
    if count < 3 or overlap < 0.03 * np.sqrt(count):
        return best
    others = min(3, MOST_AVERAGE // (count * len(y)) - 1)
    fits = [best, *(scattered(y, weights, best, rng) for _ in range(others))]
    fits = [fit for fit in fits if fit.score > best.score - PENALTY * best.parameters]
    components = average(fits)
    mean = replace(
        best,
        components=components,
        log_likelihood=float(weights @ components.log_density(y)),
        # Fits that differ overfit in different places, so their mean has less to pay for.
        parameters=np.mean([fit.parameters for fit in fits]) * len(fits) ** -0.15,
    )
    return max(best, mean, key=attrgetter("score"))
