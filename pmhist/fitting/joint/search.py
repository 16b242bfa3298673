"""The search for a reference: a few flows, a mixture after each, and penalised likelihood."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pmhist.fitting.joint.cleaning import Points
from pmhist.fitting.joint.em import MixtureFit, fit_mixture
from pmhist.fitting.joint.flows import Flow, starting_flows
from pmhist.fitting.joint.stacking import best_of, grow_mixtures, stack
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array

# From a flow that has removed bounds and units to a finished one.
type Recipe = Callable[[Flow], Flow]

RECIPES: dict[str, Recipe] = {
    "plain": lambda flow: flow,
    "copula": Flow.gaussianised,
    "autoregression": Flow.straightened,
    "copula, autoregression": lambda flow: flow.gaussianised().straightened(),
    "rotation, autoregression": lambda flow: flow.rotated().straightened(),
}
# In more dimensions, which only posteriors have, the search for curves is too slow.
MOST_SEARCHED = 20
# A sample of more than twice so many effective rows chooses its flow on a part.
SCREENING_ROWS = 3000

_score = attrgetter("score")


class FlowFit(NamedTuple):
    """A flow, how it was made from which of the starting flows, and mixtures for its image."""

    flow: Flow
    recipe: Recipe
    start: int
    mixtures: list[MixtureFit]

    @property
    def score(self) -> float:
        """The penalised log-likelihood with the best of the mixtures."""
        return self.flow.score + best_of(self.mixtures).score

    @property
    def label(self) -> str:
        return FlowMixture(self.flow.maps, best_of(self.mixtures).components).label

    def law(self, points: Points) -> FlowMixture:
        """The flow onto the average of its mixtures, with tails that the points support.

        If the search saw only a part of the points, both are first fitted again to all.
        """
        flow, mixtures = self.flow, self.mixtures
        if len(flow.weights) < len(points.weights):
            flow = self.recipe(starting_flows(*points)[self.start])
            least = len(best_of(mixtures).components.weights)
            mixtures = grow_mixtures(flow.y, flow.weights, -np.inf, least)
        law = FlowMixture(flow.maps, stack(flow.y, flow.weights, mixtures))
        return with_light_tails(law, points.x, points.weights)


def search(points: Points, recipes: Iterable[Recipe]) -> list[FlowFit]:
    """Fits along the recipes, the best first.

    Mixtures grow on the first two recipes, and on the one that does best with a single component.
    Leaving all three to that test would let a few rows swap one flow for another.
    """
    starts = starting_flows(*points.thinned(1 / max(points.weights.sum() // SCREENING_ROWS, 1)))

    def single(recipe: Recipe, start: int) -> FlowFit:
        flow = recipe(starts[start])
        return FlowFit(flow, recipe, start, [fit_mixture(flow.y, flow.weights, flow.weights[None])])

    singles = [max((single(r, k) for k in range(len(starts))), key=_score) for r in recipes]
    fits: dict[Flow, FlowFit] = {}
    for fit in sorted([*singles[:2], max(singles, key=_score)], key=_score, reverse=True):
        if (flow := fit.flow) not in fits:
            rival = max(map(_score, fits.values()), default=-np.inf) - flow.score
            fits[flow] = fit._replace(mixtures=grow_mixtures(flow.y, flow.weights, rival))
    return sorted(fits.values(), key=_score, reverse=True)


def fit_posterior(x: Array, weights: Array, low: Array, high: Array) -> FlowMixture:
    """The best reference for posterior draws, in which a scale so often makes a funnel."""
    recipes = list(RECIPES.values())[: None if len(x) <= MOST_SEARCHED else 2]
    recipes.append(lambda flow: flow.straightened(funnel=True))
    points = Points(x, weights, low, high)
    return search(points, recipes)[0].law(points)
