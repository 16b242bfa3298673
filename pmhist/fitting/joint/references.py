"""The built-in references for several columns by name, from which `select` can choose."""

import numpy as np

from pmhist.adapters.joint import fit_normal
from pmhist.fitting.joint.cleaning import Points, merge_repeats
from pmhist.fitting.joint.defensive import with_floor
from pmhist.fitting.joint.em import fit_mixture
from pmhist.fitting.joint.flows import Flow, starting_flows
from pmhist.fitting.joint.search import RECIPES, search
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array


def named_references(x: Array, weights: Array) -> dict[str, FlowMixture]:
    """Each kind of reference, fitted to these points alone; the names are the same for any."""
    line = np.full(len(x), np.inf)
    points, defend = with_floor(Points(*merge_repeats(x, weights), -line, line))
    (plain,), fits = starting_flows(*points), search(points, RECIPES.values())

    def elliptical(flow: Flow, df: float | None) -> FlowMixture:
        fit = fit_mixture(flow.y, flow.weights, flow.weights[None], df)
        return with_light_tails(FlowMixture(flow.maps, fit.components), points.x, points.weights)

    simplest, best = min(fits, key=lambda fit: len(fit.flow.maps)), fits[0].law(points)
    laws = {
        "normal": fit_normal(points.x, points.weights),
        "Student": elliptical(plain, 8.0),
        "copula": elliptical(plain.gaussianised(), None),
        "mixture": best if simplest is fits[0] else simplest.law(points),
        "flow mixture": best,
    }
    return {name: defend(law) for name, law in laws.items()}
