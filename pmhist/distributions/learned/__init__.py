"""`Learned`, with its cells, its prior and its default reference."""

from pmhist.distributions.learned.distribution import Learned

__all__ = ["Learned"]
