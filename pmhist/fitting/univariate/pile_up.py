"""Rows that crowd together so tightly that their peak acts as a point mass would."""

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import warn_caller
from pmhist.sample.ties.reading import Ties

# Other origins give other bars, so this leaves a margin under ten times a histogram's height.
_TALLEST = 8
_LEVELS = np.linspace(0, 1, 201)


def warn_of_pile_up(law: Law, sample: Ties) -> None:
    """If the fit towers over any bar of Freedman and Diaconis's width, away from the bounds."""
    if sample.point_masses.values.size or not law.breaks.size:
        return
    ratios = _over_tallest_bar(law, sample)
    if ratios.max() > _TALLEST:
        warn_caller(
            f"The sample has a point mass, or nearly: rows pile up at "
            f"{law.breaks[ratios.argmax()]:.4g}, where the density is {ratios.max():.3g} times a "
            "histogram's highest. Such a peak makes a poor likelihood for a location. Fit "
            "logarithms if the rows span many decades, or give bounds if they crowd against a "
            "known limit."
        )


@np.errstate(all="ignore")
def _over_tallest_bar(law: Law, sample: Ties) -> Array:
    curve = sample.curve
    starts, quartiles = (curve.at_rank(q * curve.size) for q in (_LEVELS, np.array([0.25, 0.75])))
    width = 2 * np.ptp(quartiles) / curve.size ** (1 / 3)
    starts -= (starts - curve.x[0]) % width
    tallest = np.max(curve.up_to(starts + width) - curve.up_to(starts - 1e-9 * width))
    is_free = np.abs(law.breaks[:, None] - sample.bounds).min(axis=1) > width
    return law.pdf(law.breaks) * is_free * (curve.size * width / tallest)
