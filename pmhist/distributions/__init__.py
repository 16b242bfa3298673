"""PyMC distributions."""

from pmhist.distributions.fitted import DataUsedTwiceWarning, Fitted
from pmhist.distributions.histograms import RASH, ModifiedHistogram
from pmhist.distributions.learned import Learned
from pmhist.distributions.prior import prior_from
from pmhist.distributions.reweighted import Reweighted
from pmhist.distributions.start import initial_point
from pmhist.distributions.templates import Templates

initial_point.install()

__all__ = [
    "RASH",
    "DataUsedTwiceWarning",
    "Fitted",
    "Learned",
    "ModifiedHistogram",
    "Reweighted",
    "Templates",
    "prior_from",
]
