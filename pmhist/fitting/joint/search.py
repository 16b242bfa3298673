"""The search for a reference: a few flows, a mixture after each, and penalised likelihood."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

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
    """A flow, and the mixtures that were fitted to its image."""

    flow: Flow
    mixtures: list[MixtureFit]

    @property
    def score(self) -> float:
        """The penalised log-likelihood with the best of the mixtures."""
        return self.flow.score + best_of(self.mixtures).score

    @property
    def label(self) -> str:
        return FlowMixture(self.flow.maps, best_of(self.mixtures).components).label

    def law(self, x: Array) -> FlowMixture:
        """The flow onto the average of its mixtures, with tails that the points ``x`` support."""
        flow = self.flow
        law = FlowMixture(flow.maps, stack(flow.y, flow.weights, self.mixtures))
        return with_light_tails(law, x, flow.weights)


def search(
    x: Array, weights: Array, low: Array, high: Array, recipes: Iterable[Recipe]
) -> list[FlowFit]:
    """Fits along the recipes, the best first.

    Mixtures grow on the first two recipes, and on the one that does best with a single component.
    Leaving all three to that test would let a few rows swap one flow for another.
    """
    # Unlike every k-th row, the golden ratio's multiples follow no period of the rows' order.
    stride = max(weights.sum() // SCREENING_ROWS, 1)
    part = np.arange(len(weights)) * (1 + 5**0.5) / 2 % 1 < 1 / stride
    starts = starting_flows(x.compress(part, axis=1), weights[part], low, high)
    singles: list[FlowFit] = []
    origins: dict[Flow, tuple[Recipe, int]] = {}
    for recipe in recipes:
        flows = {recipe(start): (recipe, position) for position, start in enumerate(starts)}
        origins |= flows
        alone = (FlowFit(f, [fit_mixture(f.y, f.weights, f.weights[None])]) for f in flows)
        singles.append(max(alone, key=_score))
    promising = sorted([*singles[:2], max(singles, key=_score)], key=_score, reverse=True)
    fits: list[FlowFit] = []
    for flow in dict.fromkeys(single.flow for single in promising):
        rival = max(map(_score, fits), default=-np.inf) - flow.score
        fits.append(FlowFit(flow, grow_mixtures(flow.y, flow.weights, rival)))
    fits.sort(key=_score, reverse=True)
    if part.all():
        return fits
    recipe, position = origins[fits[0].flow]
    flow = recipe(starting_flows(x, weights, low, high)[position])
    least = len(best_of(fits[0].mixtures).components.weights)
    return [FlowFit(flow, grow_mixtures(flow.y, weights, -np.inf, least))]


def fit_posterior(x: Array, weights: Array, low: Array, high: Array) -> FlowMixture:
    """The best reference for posterior draws, in which a scale so often makes a funnel."""
    recipes = list(RECIPES.values())[: None if len(x) <= MOST_SEARCHED else 2]
    recipes.append(lambda flow: flow.straightened(funnel=True))
    return search(x, weights, low, high, recipes)[0].law(x)
