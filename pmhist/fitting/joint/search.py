"""The search for a reference: a few flows, mixtures after each, and their stacked average."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pmhist.fitting.joint.cleaning import Points
from pmhist.fitting.joint.em import PENALTY, MixtureFit, fit_mixture
from pmhist.fitting.joint.flows import Flow, starting_flows
from pmhist.fitting.joint.forest import mean_of, tree_partition, trees
from pmhist.fitting.joint.stacking import stack
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array

# From a flow that has removed bounds and units to a finished one.
type Recipe = Callable[[Flow], Flow]

RECIPES: dict[str, Recipe] = {
    "plain": lambda flow: flow,
    "copula": Flow.gaussianised,
    "autoregression": Flow.straightened,
    "rotation, autoregression": Flow.rotated,
}
PLAIN, COPULA = RECIPES["plain"], RECIPES["copula"]
# Nats a parameter in the average. Fits that overfit in different places flatter it, so this is more
# than a single fit pays.
STACKING_PENALTY = 1.75
# A few rows can change an autoregression, or whether it leads. So a forest after it pays for more
# parameters: so many over its lead on the other flows, in nats a row.
HANDICAP = 3.0
# The components of plain mixtures, which suit distinct clusters.
SIZES = (2, 3, 4, 6)
# The leaves of a tree at 1,000 rows, in a small forest and in a large one.
SMALL, LARGE = 3.6, 11.0
MOST_ROWS_FOR_SMALL = 25_000
# A forest's first tree is tried at this share of its penalty, since the mean will do better.
LENIENCE = 0.7
# In more dimensions, which only posteriors have, the search for curves is too slow.
MOST_SEARCHED = 20
# A sample of more than twice so many effective rows first tries its flows on a part.
SCREENING_ROWS = 3000

_score = attrgetter("score")


class FlowFit(NamedTuple):
    """A flow, the recipe that made it, and a mixture for its image."""

    recipe: Recipe
    flow: Flow
    mixture: MixtureFit

    @property
    def log_density(self) -> Array:
        return self.flow.log_jacobian + self.mixture.log_density

    @property
    def parameters(self) -> float:
        return self.flow.parameters + self.mixture.parameters

    @property
    def score(self) -> float:
        """The penalised log-likelihood."""
        return float(self.flow.weights @ self.log_density - PENALTY * self.parameters)

    @property
    def label(self) -> str:
        return FlowMixture(self.flow.maps, self.mixture.components).label

    def law(self, points: Points) -> FlowMixture:
        """The flow onto the mixture, with tails that the points support."""
        law = FlowMixture(self.flow.maps, self.mixture.components)
        return with_light_tails(law, points.x, points.weights)


def shares_of(fits: Sequence[FlowFit]) -> Array:
    """Each fit's weight in their stacked average; most get none."""
    logs, parameters = [fit.log_density for fit in fits], [fit.parameters for fit in fits]
    return stack(np.array(logs), STACKING_PENALTY * np.array(parameters), fits[0].flow.weights)


def search(points: Points, recipes: Sequence[Recipe]) -> tuple[list[FlowFit], Array]:
    """Fits along the recipes and their shares, by falling share and then by falling score."""
    if (parts := points.weights.sum() // SCREENING_ROWS) > 1:
        fits = _fit_all(points.thinned(1 / parts), recipes)
        used = {fit.recipe for fit, share in zip(fits, shares_of(fits), strict=True) if share}
        recipes = [recipe for recipe in recipes if recipe in used]
    fits = sorted(_fit_all(points, recipes), key=_score, reverse=True)
    shares = shares_of(fits)
    order = np.argsort(-shares, kind="stable")
    return [fits[k] for k in order], shares[order]


def fit_posterior(x: Array, weights: Array, low: Array, high: Array) -> FlowMixture:
    """The leading fit for posterior draws, in which a scale so often makes a funnel."""
    recipes = list(RECIPES.values())[: None if len(x) <= MOST_SEARCHED else 2]
    recipes.append(lambda flow: flow.straightened(funnel=True))
    points = Points(x, weights, low, high)
    fits, _ = search(points, recipes)
    return fits[0].law(points)


def _fit_all(points: Points, recipes: Sequence[Recipe]) -> list[FlowFit]:
    """One component after each flow; more after the plain one, the copula and the best so far."""
    starts, weights = starting_flows(*points), points.weights

    def single(recipe: Recipe, start: Flow) -> FlowFit:
        flow = recipe(start)
        mixture = fit_mixture(flow.y, weights, weights[None], None, flow.least_variance)
        return FlowFit(recipe, flow, mixture)

    singles = [max((single(recipe, start) for start in starts), key=_score) for recipe in recipes]
    # A recipe that found nothing to do gives the plain flow again.
    fits = list({fit.flow: fit for fit in singles[::-1]}.values())
    steady, best = [fit for fit in fits if fit.recipe in (PLAIN, COPULA)], max(fits, key=_score)
    grown = sorted(steady, key=_score, reverse=True)
    if (lead := best.score - max(map(_score, steady), default=-np.inf)) > 0:
        parameters = best.flow.parameters + HANDICAP * weights.sum() / lead
        grown.insert(0, best._replace(flow=replace(best.flow, parameters=parameters)))
    fits += [each for fit in steady if fit.recipe is PLAIN for each in _clusters(fit)]
    for fit in grown:
        # Plain mixtures do a small forest's work, and so does a large one on many rows.
        needs_small = fit.recipe is not PLAIN and weights.sum() < MOST_ROWS_FOR_SMALL
        for leaves in (SMALL, LARGE) if needs_small else (LARGE,):
            fits += _forest(fit, leaves, fits)
    return fits


def _clusters(fit: FlowFit) -> Iterator[FlowFit]:
    """Mixtures of a few components after this fit's flow, each by EM until it converges."""
    y, weights, mixture = fit.flow.y, fit.flow.weights, fit.mixture
    for size in SIZES:
        if size * (3 * len(y) + 8) <= weights.sum():
            start = tree_partition(y, weights, size)
            mixture = fit_mixture(y, weights, start, mixture.components.df)
            yield fit._replace(mixture=mixture)


def _forest(fit: FlowFit, leaves: float, rivals: list[FlowFit]) -> list[FlowFit]:
    """A forest after this fit's flow, unless its first tree would add nothing to the rivals."""
    forest = trees(fit.flow.y, fit.flow.weights, leaves, fit.flow.least_variance)
    for share, first in forest:
        favoured = first._replace(parameters=LENIENCE * first.parameters)
        if not shares_of([fit._replace(mixture=favoured), *rivals])[0]:
            break
        return [fit._replace(mixture=mean_of([(share, first), *forest]))]
    return []
