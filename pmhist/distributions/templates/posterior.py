"""What a template's own rows say of its cell masses: a Gaussian for their logarithms.

The log of the true shape over the reference has a Gaussian-process prior, the rows have a
quasi-Poisson likelihood, and Laplace's method gives the posterior. In the model it is a fixed
matrix times standard normal variables, which samplers handle well even where bins are empty.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri, xlogy

from pmhist.numerics.arrays import Array

# The prior is an Ornstein-Uhlenbeck process with this standard deviation, and this length in
# normal scores. In tests/benchmarks/templates.py, half the spread biases the fraction where the
# reference missed a shoulder, and a spread of one pulls it away from zero.
_SPREAD, _LENGTH = 0.6, 2.0
# To it are added the directions that imitate another template: that one's share of a mixture of
# the two at each of these odds, with this standard deviation.
_ODDS, _IMITATION = (0.1, 1.0), 3.0
# At a gap of this many standard errors, the rows and the reference count alike. At one, smooth
# shapes get 8% less error, but intervals are too wide for them and too narrow for the others.
_HALF_TRUST = 0.6
# The width, in normal scores, over which the size of the rows' weights is averaged.
_WEIGHT_SMOOTHING = 0.25


@dataclass(frozen=True, eq=False)
class LogMasses:
    """Up to a constant, a template's log cell masses are ``mean + z @ basis`` for normal ``z``."""

    mean: Array
    basis: Array


def log_masses(
    masses: Array, rivals: Array, overlaps: Array, counts: Array, variances: Array, modes: int
) -> LogMasses:
    """The posterior around the reference's ``masses``, along its leading ``modes`` directions.

    ``rivals`` has the other templates' masses in rows. The rows of the template were counted in
    bins, and ``overlaps`` has the reference's mass in each bin and cell.
    """
    masses = masses / masses.sum()
    # Only an error that looks like another template moves the fractions. No smoothness rules one
    # out: a small peak under the signal is just what a reference smooths away.
    imitations = np.vstack([rivals / (rivals + masses / odds) for odds in _ODDS])
    scores = _normal_scores(masses)
    rough = _SPREAD**2 * np.exp(-np.abs(scores[:, None] - scores) / _LENGTH)
    prior = _principal_modes(rough + _IMITATION**2 * imitations.T @ imitations, masses)
    mode, covariance = _laplace(prior, overlaps, counts, variances)
    root = np.linalg.cholesky(covariance)
    contrasts = (imitations - (imitations @ masses)[:, None]) * masses @ prior.T
    centre = np.log(masses) + _trust(mode, root, contrasts) * mode @ prior
    basis = root.T[:modes] @ prior
    # Make the centre each mass's mean. As its median, it would give a stretch without rows a long
    # upper tail, which the likelihood has not.
    return LogMasses(centre - np.sum(basis**2, axis=0) / 2, basis)


def _trust(mode: Array, root: Array, contrasts: Array) -> float:
    """How much of the way to go from the reference to the rows' own mode.

    The reference is the better estimate while the gap is noise. The gap is measured in standard
    errors over all directions, or along any contrast if that is more.
    """
    squares = np.r_[np.sum(np.linalg.solve(root, mode) ** 2), (contrasts @ mode) ** 2]
    by_chance = np.r_[mode.size - np.sum(root**2), np.sum((contrasts @ root) ** 2, axis=1)]
    fourth_power = np.max(squares / np.maximum(by_chance, 1e-20)) ** 2
    return fourth_power / (_HALF_TRUST**4 + fourth_power)


def _normal_scores(masses: Array) -> Array:
    middles = (masses.cumsum() - masses / 2) / masses.sum()
    return ndtri(middles.clip(1e-9, 1 - 1e-9))


def _principal_modes(covariance: Array, masses: Array) -> Array:
    """Rows that give the process, less its mean, when weighted by standard normal variables."""
    centre, roots = np.eye(masses.size) - masses, np.sqrt(masses)
    covariance = centre @ covariance @ centre.T
    variances, vectors = np.linalg.eigh(roots[:, None] * covariance * roots)
    # Nystrom's formula, since dividing by the roots would fail in cells with almost no mass.
    modes = (vectors.T * roots) @ covariance / np.sqrt(variances.clip(1e-13))[:, None]
    # LAPACK's choice of sign must not decide what saved draws mean on another machine.
    return (modes * np.sign(modes[:, -1:]))[:0:-1]


def _laplace(prior: Array, overlaps: Array, counts: Array, variances: Array) -> tuple[Array, Array]:
    """The mode and covariance of the coefficients of ``prior``, given the binned rows."""
    # In units of effective rows, both sum to their number.
    unit = variances.sum() / counts.sum()
    counts, variances = counts / unit, variances / unit**2
    overlaps = overlaps * counts.sum() / overlaps.sum()
    worth = 1 / _dispersions(counts, variances, _normal_scores(overlaps.sum(axis=1)))
    # The last coefficient is the total, which has a flat prior.
    design = np.vstack([prior, np.ones(prior.shape[1])]).T
    precision = np.r_[np.ones(len(prior)), 0]

    def expected(point: Array) -> tuple[Array, Array]:
        terms = overlaps * np.exp(design @ point)
        return terms.sum(axis=1) + 1e-100, terms @ design

    def loss(point: Array) -> tuple[float, Array]:
        means, slopes = expected(point)
        half_deviances = means - counts - xlogy(counts, means / np.maximum(counts, 1))
        value = worth @ half_deviances + precision @ point**2 / 2
        return value, (worth * (1 - counts / means)) @ slopes + precision * point

    def information(point: Array) -> Array:
        means, slopes = expected(point)
        return slopes.T * (worth / means) @ slopes + np.diag(precision)

    start = np.zeros(precision.size)
    mode = minimize(loss, start, method="trust-exact", jac=True, hess=information, tol=1e-2).x
    return mode[:-1], np.linalg.inv(information(mode))[:-1, :-1]


def _dispersions(counts: Array, variances: Array, scores: Array) -> Array:
    """Variance over mean near each bin: one without weights, and more where they are heavy."""
    near = np.exp(-(((scores[:, None] - scores) / _WEIGHT_SMOOTHING) ** 2) / 2)
    # The hundredth of a row makes it one where there are none.
    return (near @ variances + 0.01) / (np.maximum(near @ counts, 0) + 0.01)
