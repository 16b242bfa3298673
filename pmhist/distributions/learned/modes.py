"""The basis of `Learned`'s log weights: the leading modes of a Gaussian process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.numerics.arrays import Array

# In normal scores: where the anchors level off, so that a few far rows do not move them.
_BEND = 3.0


@dataclass(frozen=True, eq=False)
class Modes:
    """Two rows that move a shape's location and scale, then modes that hardly do.

    The former are also the *anchors*: their means measure that location and scale. Anchoring the
    skew as well would give two unequal peaks a lognormal's tail, and bias their mean.
    """

    scores: Array
    masses: Array
    basis: Array
    #: The standard deviation of each coefficient under the unit process.
    spreads: Array

    @classmethod
    def of(cls, scores: Array, masses: Array, length: float, count: int, taper: float) -> "Modes":
        """Those of a Matern 5/2 process, given its part along the anchors.

        The process narrows beyond the score ``taper``. The masses weight every inner product.
        """
        gaps = 5**0.5 * np.abs(scores[:, None] - scores) / length
        centre = (np.eye(scores.size) - masses) / np.hypot(1, scores / taper)
        covariance = centre @ ((1 + gaps + gaps**2 / 3) * np.exp(-gaps)) @ centre.T
        roots = np.sqrt(masses)[:, None]
        powers = np.vander(np.tanh(scores / _BEND), 3, increasing=True)
        orthonormal, triangle = np.linalg.qr(roots * powers)
        polynomials = (orthonormal * np.sign(triangle.diagonal()) / roots)[:, 1:]
        given = masses[:, None] * polynomials
        cross = covariance @ given
        covariance -= cross @ np.linalg.solve(given.T @ cross, cross.T)
        variances, modes = np.linalg.eigh(roots * covariance * roots.T)
        modes = (modes * np.sqrt(np.abs(variances)) / roots).T[::-1][: count - 2]
        # LAPACK's choice of sign must not decide what saved draws mean on another machine.
        basis = np.vstack([polynomials.T, modes * np.sign(modes[:, -1:])])
        spreads = np.r_[np.sqrt((given.T @ cross).diagonal()), np.ones(len(modes))]
        return cls(scores, masses, basis, spreads)

    @property
    def is_anchor(self) -> Array:
        return (np.arange(len(self.basis)) < 2).astype(float)

    @cached_property
    def information(self) -> Array:
        """What one row tells about each coefficient."""
        return self.basis**2 @ self.masses

    @cached_property
    def localising(self) -> Array:
        """The rotation to coordinates that each act near one score.

        A diagonal mass matrix can then tell where the rows lie from where there are none.
        """
        unit = self.basis / np.sqrt(self.information)[:, None]
        return np.linalg.eigh(unit * self.masses * self.scores @ unit.T).eigenvectors.T
