"""Building references for a sample: several chains of maps, each with its best mixture."""

from dataclasses import dataclass, replace

import numpy as np

from pmhist.core.multivariate.reference import Reference
from pmhist.references.multivariate.mixture import (
    PENALTY,
    MixtureFit,
    average,
    grow,
    improve,
    overlap,
    scattered,
)
from pmhist.references.multivariate.route import Route

# Components times coordinates in the largest mixture; it bounds the time to fit and to evaluate.
MAX_SIZE = 160
MAX_AVERAGE = 320


@dataclass(frozen=True)
class Candidate:
    """A route, and a mixture fitted at its end."""

    route: Route
    fit: MixtureFit

    @property
    def reference(self) -> Reference:
        return Reference(self.route.maps, self.fit.components)

    @property
    def penalty(self) -> float:
        return PENALTY * (self.route.parameters + self.fit.parameters)

    @property
    def score(self) -> float:
        return self.fit.log_likelihood + self.route.log_jacobian - self.penalty


def _single(route: Route, df: float | None) -> Candidate:
    fit = improve(route.y, route.weights, route.weights[None], df)
    return Candidate(route, replace(fit, parameters=fit.parameters + 2 * (df is not None)))


def _averaged(best: Candidate, rng: np.random.Generator) -> Candidate:
    """Average a mixture with others that fit as well: their errors partly cancel."""
    y, weights, count = best.route.y, best.route.weights, len(best.fit.components.weights)
    # Distinct clusters have one good fit, which others would only blur.
    if count < 3 or overlap(y, weights, best.fit) < 0.03 * np.sqrt(count):
        return best
    others = min(3, MAX_AVERAGE // (count * len(y)) - 1)
    fits = [best.fit, *(scattered(y, weights, best.fit, rng) for _ in range(others))]
    fits = [fit for fit in fits if fit.score > best.fit.score - PENALTY * best.fit.parameters]
    components = average(fits)
    log_likelihood = float(weights @ Reference((), components).logpdf(y))
    # Fits that differ overfit in different places, so their mean has less to pay for.
    parameters = np.mean([fit.parameters for fit in fits]) * len(fits) ** -0.15
    mean = Candidate(best.route, MixtureFit(components, log_likelihood, parameters))
    return mean if mean.score > best.score else best


def search(routes: list[Route], rng: np.random.Generator) -> list[Candidate]:
    """The best references along the routes by penalised likelihood, best first.

    The first route is the plainest. Mixtures are grown on it and on the two most promising starts.
    """
    d, size = len(routes[0].y), routes[0].weights.sum()
    most = int(min(max(MAX_SIZE // d, 4), size // (3 * d + 8), 30))
    # With few rows a coordinate, a chain of maps would only fit noise.
    routes = routes if size >= 3 * d + 20 else routes[:1]
    starts = [_single(route, df) for route in routes for df in (None, 8.0)]
    plain, heavy = starts[:2]
    starts.sort(key=lambda start: -start.score)
    normal = next(start for start in starts if start.fit.components.df is None)

    def grown(start: Candidate) -> Candidate:
        route = start.route
        return Candidate(route, grow(route.y, route.weights, start.fit, most, rng))

    found = [grown(start) for start in {id(s): s for s in (plain, normal, starts[0])}.values()]
    if starts[0] is not heavy and (found[0].score < heavy.score or _prefers_student(found[0])):
        found.append(grown(heavy))
    found.sort(key=lambda candidate: -candidate.score)
    return [_averaged(found[0], rng), *found[1:]]


def _prefers_student(candidate: Candidate) -> bool:
    """Whether a normal mixture's components would fit better with heavier tails."""
    route, fit = candidate.route, candidate.fit
    heavier = Reference((), replace(fit.components, df=100.0))
    return float(route.weights @ heavier.logpdf(route.y)) > fit.log_likelihood - 1
