"""`Learned`: its predictors, its priors and its error law."""

from pmhist.distributions.learned.distribution import Learned

__all__ = ["Learned"]
