"""PyMC distributions."""

from pmhist.distributions.learned import Learned

__all__ = ["Learned"]
