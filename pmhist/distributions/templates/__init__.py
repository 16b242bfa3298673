"""`Templates`: mixtures of shapes that are known only through samples."""

from pmhist.distributions.templates.distribution import Templates

__all__ = ["Templates"]
