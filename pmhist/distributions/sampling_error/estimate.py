"""How far a density from ``m`` rows misplaces a location and a scale that are inferred with it.

To first order the two errors are normal, and their covariance is the inverse of the density's
Fisher information, over ``m``. Its errors of shape are met by smoothing it a little.
"""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from pmhist.adapters.adapt import as_law
from pmhist.density.base import Density
from pmhist.distributions.sampling_error.blurred import Blurred
from pmhist.estimators.shifted import ShiftedTally
from pmhist.fitting.fit import fit
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.laws.mixture import Mixture
from pmhist.numerics.arrays import Array

#: The rows of a move: a shift for each column, then the logarithm of a stretch for each.
KINDS = ("loc", "scale")

# A fitted edge or peak is often sharper than the truth, so that a slope's sandwich variance exceeds
# its posterior's. Blurring by this many standard errors of the location evens that out, and adds
# to the variance of a smooth density a share of order 1 / m.
_BLUR = 2.5
# The errors' variance is about `1 + _SECOND_ORDER / m` times the first-order one, up to twice.
# `tests/benchmarks/sampling_error.py` measures what both constants achieve.
_SECOND_ORDER = 30.0
# Scores are secants over this share of the spread: for a smooth density, over the root of m too.
_SMOOTH_SECANT, _ROUGH_SECANT = 0.1, 0.2
_MOST_RATIO = 3.0
_NORMAL_SCORES = np.linspace(-4, 4, 2001)
_JOINT_POINTS, _MOST_ROWS = 2**12, 100_000


@dataclass(frozen=True, eq=False)
class SamplingError:
    """The truth is ``pivot + shift + exp(stretch) * (z - pivot)``, where ``z`` follows ``law``.

    ``normals`` has the mean and Cholesky factor of the shift under ``"loc"``, and of the stretch
    under ``"scale"``, with an entry for each column. The pivot makes a column's two uncorrelated.
    """

    law: Law | JointLaw
    pivot: Array
    normals: dict[str, tuple[Array, Array]]


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def sampling_error(density: Density, inferred: tuple[str, ...]) -> SamplingError:
    """The errors that matter when ``inferred`` names the free ones among `KINDS`."""
    law, rows = density.tally.law, density.tally.informative_rows
    # Blurring would move a bound, and could not take the jumps out of steps.
    is_smooth = isinstance(law, Law) and not law.has_steps and np.isinf(law.support).all()
    best = _best_guess(density) if is_smooth else law
    # The jumps of steps, and the bumps of a RASH that `fit` has not replaced, are no information.
    is_rough = law.has_steps or (density.width is not None and best is law)
    truth = _Quadrature(best, rows, is_rough, "loc" in inferred)
    free = np.repeat(np.isin(KINDS, inferred), truth.pivot.size)
    mean, information = np.zeros(free.sum()), truth.information(best)
    if is_smooth:
        blurred = Blurred(best, _BLUR * truth.spread[0] / np.sqrt(rows * information[0, 0]))
        information = truth.information(blurred)
        # The fit fills the gaps between a RASH's outer rows, where new rows would fall.
        law = blurred if best is law else Mixture(np.array([0.5, 0.5]), (law, blurred))
    inflation = min(1 + _SECOND_ORDER / rows, 2)
    cov = np.linalg.inv(information[np.ix_(free, free)]) * inflation / rows
    if is_smooth:
        mean = truth.best_move(law, np.eye(free.size)[:, free] @ np.linalg.cholesky(cov))[free]
    pivot, means, covs = truth.pivot, [mean], [cov]
    if len(inferred) == 2:
        offset, means, covs = _decorrelated(mean, cov)
        pivot = pivot + truth.spread * offset
    units = {"loc": truth.spread, "scale": np.ones(pivot.size)}
    normals = {
        kind: (units[kind] * mean, units[kind][:, None] * np.linalg.cholesky(cov))
        for kind, mean, cov in zip(inferred, means, covs, strict=True)
    }
    return SamplingError(law, pivot, normals)


def _best_guess(density: Density) -> Law:
    """The law itself or, since a RASH is wider than its rows and bumpy, `fit` of its counts."""
    tally = density.tally
    if not isinstance(tally, ShiftedTally):
        return tally.law
    keys, counts = tally.keys, tally.counts
    lefts, piece_width = tally.lattice.edges(keys), tally.width / tally.lattice.shifts
    size, counted = np.clip(round(tally.total), 2, _MOST_ROWS), np.cumsum(counts)
    ranks = (np.arange(size) + 0.5) * (tally.total / size)
    piece = counted.searchsorted(ranks)
    rows = lefts[piece] + piece_width * (1 - (counted[piece] - ranks) / counts[piece])
    # One value is shared among three pieces. Putting it back lets `fit` see any rounding.
    run = np.cumsum(np.diff(keys, prepend=keys[0]) > 1)
    centroids = np.bincount(run, counts * (lefts + piece_width / 2)) / np.bincount(run, counts)
    is_one_value = np.bincount(run)[run[piece]] <= 3
    with warnings.catch_warnings(action="ignore"):
        return as_law(fit(np.where(is_one_value, centroids[run[piece]], rows)))


class _Quadrature:
    """A law as weighted points, one a column, at which moved copies of other laws are scored.

    Shifts are in units of its ``spread``, since their squares could overflow.
    """

    def __init__(self, law: Law | JointLaw, rows: float, is_rough: bool, shifts: bool) -> None:
        if isinstance(law, JointLaw):
            self.points = quasi_draws(law, _JOINT_POINTS)
            self.weights = np.full(_JOINT_POINTS, 1 / _JOINT_POINTS)
        else:
            self.points = law.ppf(special.ndtr(_NORMAL_SCORES))[None]
            self.weights = special.softmax(-(_NORMAL_SCORES**2) / 2)
        low, middle, high = np.quantile(
            self.points, [0.1, 0.5, 0.9], axis=1, weights=self.weights, method="inverted_cdf"
        )
        self.spread = (high - low) / 2
        # With no shift to make up for it, only a stretch about zero is a change of scale.
        self.pivot = (middle if is_rough else self._sharpest(law)) * shifts
        # A shorter secant than for 10,000 rows could miss the points beside a bound.
        secant = _ROUGH_SECANT if is_rough else _SMOOTH_SECANT / np.sqrt(min(rows, 1e4))
        reach = 1 + np.abs(middle - self.pivot) / self.spread
        self.steps = secant / np.r_[np.ones(reach.size), reach]

    def information(self, law: Law | JointLaw) -> Array:
        """Fisher's, from secants of the root density, which stay finite at a jump or a bound."""
        here = self._logpdf(law, 0 * self.steps)
        up, down = (
            np.exp([(self._logpdf(law, move) - here) / 2 for move in np.diag(steps)])
            for steps in (self.steps, -self.steps)
        )
        # A rare point in a gap beside a bump would otherwise outweigh all the rest.
        scores = (np.fmin(up, _MOST_RATIO) - np.fmin(down, _MOST_RATIO)) / self.steps[:, None]
        return (scores * self.weights) @ scores.T

    def best_move(self, law: Law, basis: Array) -> Array:
        """What maximum likelihood finds from endless rows, among the moves that ``basis`` spans."""
        simplex = np.eye(basis.shape[1] + 1, basis.shape[1], -1)
        best = optimize.minimize(
            lambda move: -self.weights @ self._logpdf(law, basis @ move),
            simplex[0],
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 0.02},
        )
        return basis @ best.x

    def _sharpest(self, law: Law | JointLaw) -> Array:
        """The bound nearest the mode, or the mode. A stretch about it leaves an edge in place."""
        heights = law.logpdf(self.points if isinstance(law, JointLaw) else self.points[0])
        mode, (low, high) = self.points[:, np.argmax(heights)], law.support
        bound = np.where(mode - low <= high - mode, low, high)
        return np.where(np.isfinite(bound), bound, mode)

    def _logpdf(self, law: Law | JointLaw, move: Array) -> Array:
        (shift, stretch), pivot = move.reshape(2, -1, 1), self.pivot[:, None]
        z = pivot + (self.points - pivot - self.spread[:, None] * shift) * np.exp(-stretch)
        logs = law.logpdf(z) if isinstance(law, JointLaw) else law.tables.logpdf(z[0])
        return logs - stretch.sum()


def _decorrelated(mean: Array, cov: Array) -> tuple[Array, list[Array], list[Array]]:
    """How far to move the pivot, and then the means and covariances of the shift and stretch."""
    (shift, stretch), columns = np.split(mean, 2), mean.size // 2
    lever = -np.diag(cov, columns) / np.diag(cov)[columns:]
    combine, offset = np.hstack([np.eye(columns), np.diag(lever)]), lever * np.exp(-stretch)
    means = [shift + offset * np.expm1(stretch), stretch]
    return offset, means, [combine @ cov @ combine.T, cov[columns:, columns:]]
