"""The built-in references for several columns: `fit`'s average, and `select`'s kinds."""

import numpy as np

from pmhist.adapters.joint import fit_normal
from pmhist.density.scoreboard import Scoreboard
from pmhist.fitting.joint.cleaning import Points, merge_repeats
from pmhist.fitting.joint.defensive import with_floor
from pmhist.fitting.joint.em import fit_mixture
from pmhist.fitting.joint.flows import Flow, starting_flows
from pmhist.fitting.joint.search import RECIPES, search, shares_of
from pmhist.fitting.joint.shortlist import ranking
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array


def builtin_reference(recorded: Points) -> tuple[FlowMixture, Scoreboard, Points]:
    """The stacked average of flow mixtures, their ranking, and the clean points behind them.

    It is as flexible as cells would be, so it gets only one.
    """
    points, defend = with_floor(recorded)
    fits = search(points, list(RECIPES.values()))
    shares, merits = shares_of(fits), np.array([fit.score for fit in fits])
    used = np.argsort(-shares)[: np.count_nonzero(shares)]
    cells = [(1,) * len(points.x)] * len(fits)
    board = ranking((fit.label for fit in fits), cells, merits, points.weights.sum())
    return defend([fits[k].law(points) for k in used], shares[used]), board, points


def named_references(x: Array, weights: Array) -> dict[str, FlowMixture]:
    """Each kind of reference, fitted to these points alone; the names are the same for any."""
    line = np.full(len(x), np.inf)
    points, defend = with_floor(Points(*merge_repeats(x, weights), -line, line))
    (plain,), fits = starting_flows(*points), search(points, list(RECIPES.values()))

    def elliptical(flow: Flow, df: float | None) -> FlowMixture:
        fit = fit_mixture(flow.y, flow.weights, flow.weights[None], df, flow.least_variance)
        return with_light_tails(FlowMixture(flow.maps, fit.components), points.x, points.weights)

    simplest, best = min(fits, key=lambda fit: len(fit.flow.maps)), fits[0].law(points)
    laws = {
        "normal": fit_normal(points.x, points.weights),
        "Student": elliptical(plain, 8.0),
        "copula": elliptical(plain.gaussianised(), None),
        "mixture": best if simplest is fits[0] else simplest.law(points),
        "flow mixture": best,
    }
    return {name: defend([law]) for name, law in laws.items()}
