"""Modified histograms and random average shifted histograms for PyMC."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pmhist.density.base import Density
from pmhist.density.distance import l1_distance
from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.selection import Selection
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.ash import ash
from pmhist.estimators.histogram import histogram
from pmhist.estimators.modified import modified_histogram
from pmhist.estimators.rash import rash
from pmhist.fitting.fit import fit
from pmhist.fitting.select import select
from pmhist.loading import load
from pmhist.sample.intervals import Intervals

if TYPE_CHECKING:
    from pmhist import diagnostics, ops
    from pmhist.distributions import (
        RASH,
        DataUsedTwiceWarning,
        Fitted,
        Learned,
        ModifiedHistogram,
        Reweighted,
        Templates,
        prior_from,
    )

__all__ = [
    "RASH",
    "DataUsedTwiceWarning",
    "Density",
    "Fitted",
    "Intervals",
    "Learned",
    "ModifiedHistogram",
    "MultivariateDensity",
    "Reweighted",
    "Selection",
    "Templates",
    "UnivariateDensity",
    "ash",
    "diagnostics",
    "fit",
    "histogram",
    "l1_distance",
    "load",
    "modified_histogram",
    "ops",
    "prior_from",
    "rash",
    "select",
]


def __getattr__(name: str) -> Any:
    # The other public names need PyMC, which takes seconds to import and fitting does without.
    if name in ("bambi", "diagnostics", "ops"):
        return import_module(f"pmhist.{name}")
    if name in __all__:
        return getattr(import_module("pmhist.distributions"), name)
    raise AttributeError(f"module 'pmhist' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
