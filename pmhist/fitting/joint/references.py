"""The built-in references for several columns: `fit`'s average, and `select`'s kinds."""

import numpy as np

from pmhist.adapters.joint import fit_normal
from pmhist.density.scoreboard import Scoreboard
from pmhist.fitting.joint.cleaning import Points, merge_repeats
from pmhist.fitting.joint.defensive import with_floor
from pmhist.fitting.joint.em import fit_mixture
from pmhist.fitting.joint.flows import Flow, starting_flows
from pmhist.fitting.joint.search import RECIPES, search
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array
from pmhist.selection.arguments import distinct_names


def builtin_reference(recorded: Points) -> tuple[FlowMixture, Scoreboard, Points]:
    """The stacked average of flow mixtures, their scoreboard, and the clean points behind them.

    A fit's score is one less its share. The average is as flexible as cells would be, so it gets
    only one.
    """
    points, defend = with_floor(recorded)
    fits, shares = search(points, list(RECIPES.values()))
    used, cells = shares[shares > 0], ((1,) * len(points.x),) * len(fits)
    names, scores = tuple(distinct_names(fit.label for fit in fits)), 1 - shares
    rows = float(points.weights.sum())
    board = Scoreboard("stacking", names, cells, 0, float(scores[0]), scores, rows, 0.0, 0)
    return defend([fit.law(points) for fit in fits[: used.size]], used), board, points


def named_references(x: Array, weights: Array) -> dict[str, FlowMixture]:
    """Each kind of reference, fitted to these points alone; the names are the same for any."""
    line = np.full(len(x), np.inf)
    points, defend = with_floor(Points(*merge_repeats(x, weights), -line, line))
    (plain,), (fits, _) = starting_flows(*points), search(points, list(RECIPES.values()))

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
