"""Finding the curves and funnels in a sample: sparse regressions for location and scale."""

import numpy as np

from pmhist.core.arrays import Array, Indices
from pmhist.core.multivariate.maps import Bend, monomials

type Term = tuple[int, ...]

ONE: Term = (0, 0, 0)
# Student errors keep a few far rows from choosing the terms, and lose little on normal ones.
DF = 8.0
MOST_TERMS = 12
SHORTLIST = 24
# Effective rows that are enough to tell which coordinates explain which.
ORDER_ROWS = 3000


class Regression:
    """One coordinate given its parents, with monomials in its mean and its log-scale."""

    def __init__(self, y: Array, weights: Array, row: int, parents: list[int]) -> None:
        """Start with a linear mean and a constant scale."""
        self.points, self.weights, self.target, self.parents = y, weights, y[row], parents
        self.means = np.vstack([y[parents], np.ones(y.shape[1])])
        self.mean_terms, self.scale_terms = [ONE], [ONE]
        weighted = self.means * weights
        error = (
            self.target - _inverse(weighted @ self.means.T) @ (weighted @ self.target) @ self.means
        )
        scale = 1.13 * np.abs(error) @ weights / weights.sum() + 1e-12
        self.scale_coefficients, self.residual = np.log([scale]), error / scale
        self.solve()

    def features(self, terms: list[Term]) -> Array:
        return monomials(self.points, np.array(terms), np)

    def solve(self) -> None:
        """Maximise the likelihood by Fisher scoring."""
        scales, weights = self.features(self.scale_terms), self.weights
        projection = _inverse((scales * weights) @ scales.T) @ (scales * weights)
        log_scale, previous = np.clip(self.scale_coefficients @ scales, -30, 30), -np.inf
        self.inverse_scale = np.exp(-log_scale)
        for _ in range(25):
            precision = weights * self.inverse_scale**2 * (DF + 1) / (DF + self.residual**2)
            weighted = self.means * precision
            self.covariance = _inverse(weighted @ self.means.T)
            self.coefficients = self.covariance @ (weighted @ self.target)
            error = self.target - self.coefficients @ self.means
            square = (error * self.inverse_scale) ** 2
            step = projection @ ((DF + 1) * square / (DF + square) - 1) * (DF + 3) / (2 * DF)
            self.scale_coefficients = self.scale_coefficients + step
            log_scale = np.clip(self.scale_coefficients @ scales, -30, 30)
            self.inverse_scale = np.exp(-log_scale)
            self.residual = error * self.inverse_scale
            self.fit = -weights @ (log_scale + (DF + 1) / 2 * np.log(1 + self.residual**2 / DF))
            if abs(self.fit - previous) < 0.5:
                break
            previous = self.fit

    def _best_term(
        self, stems: list[Term], known: Array, unit: Array, score: Array
    ) -> tuple[float, Term]:
        """The product of a stem and a parent with the largest score statistic, and its gain."""
        factors, products = self.points[self.parents], self.features(stems)
        pull, information = self.weights * unit * score, self.weights * unit * unit
        rough = ((products * pull) @ factors.T) ** 2
        rough /= (products**2 * information) @ (factors**2).T + 1e-300
        best = np.unravel_index(np.argsort(-rough, axis=None)[:SHORTLIST], rough.shape)
        candidates = products[best[0]] * factors[best[1]]
        weighted = (known * information).T
        candidates -= candidates @ weighted @ _inverse(known @ weighted) @ known
        # The score's own variance, not the model's, so that a few far rows cannot earn a term.
        variance = score**2 + np.average(score**2, weights=self.weights)
        spread = candidates**2 @ (information * variance)
        gains = (candidates @ pull) ** 2 / (spread + 1e-9 * self.weights.sum())
        pick = gains.argmax()
        term = tuple(sorted((*stems[best[0][pick]][1:], self.parents[best[1][pick]] + 1)))
        return gains[pick], term

    def add_terms(self, penalty: float) -> float:
        """Add monomials while each earns ``penalty``, and return the log-likelihood gained."""
        start, parents = self.fit, [parent + 1 for parent in self.parents]
        lines: list[Term] = [(0, 0, a) for a in parents]
        for _ in range(MOST_TERMS if parents else 0):
            trust = (DF + 1) / (DF + self.residual**2)
            stems = lines + [(0, a, a) for a in parents]
            stems += [term for term in self.mean_terms if term[0] == 0 < term[1] < term[2]]
            mean = self._best_term(stems, self.means, self.inverse_scale, trust * self.residual)
            stems = [ONE, *lines]
            ones = np.ones_like(trust)
            scale = self._best_term(
                stems, self.features(self.scale_terms), ones, trust * self.residual**2 - 1
            )
            if max(mean[0], scale[0]) < penalty:
                break
            # A missed curve also looks like a change of scale, so the mean has the first call.
            if mean[0] >= max(penalty, scale[0] / 2):
                self.mean_terms.append(mean[1])
                self.means = np.vstack([self.means, self.features([mean[1]])])
            else:
                self.scale_terms.append(scale[1])
                self.scale_coefficients = np.r_[self.scale_coefficients, 0.0]
            self.solve()
        return self.fit - start

    def pruned(self) -> Array:
        """The mean's coefficients, with those that noise explains set to zero."""
        values, covariance = self.coefficients.copy(), self.covariance.copy()
        constant = np.arange(len(values)) == len(self.parents)
        active = ~constant
        while active.any():
            evidence = values[active] ** 2 / np.diag(covariance)[active]
            if evidence.min() > 2 * np.log(len(values)) + 1:
                break
            drop = np.flatnonzero(active)[evidence.argmin()]
            column = covariance[drop] / covariance[drop, drop]
            values -= column * values[drop]
            covariance -= np.outer(column, covariance[drop])
            active[drop] = False
        return np.where(active | constant, values, 0.0)


def _inverse(gram: Array) -> Array:
    """The inverse of a Gram matrix, with a ridge in case two terms coincide on the sample."""
    return np.linalg.inv(gram + np.diag(1e-12 * np.diag(gram) + 1e-300))


def _order(y: Array, weights: Array, penalty: float) -> Indices:
    """Coordinates sorted so that those which explain others come first."""
    d, p = len(y), weights / weights.sum()

    def standardised(values: Array) -> Array:
        values = values - (values @ p)[:, None]
        return values / np.sqrt(values**2 @ p + 1e-300)[:, None]

    first = standardised(np.clip(y, -3, 3))
    square = first**2
    second = standardised(square - first * ((square * first) @ p)[:, None])
    third = standardised(first * (square - (square**2 @ p)[:, None]))
    linear = (first * p) @ first.T
    hints = ((second * p) @ first.T) ** 2 + ((third * p) @ first.T) ** 2
    hints = (hints + hints.T) / (1.001 - linear**2) + ((second * p) @ second.T - linear**2) ** 2
    hints = np.triu(hints, 1) * weights.sum() / 2
    gains = np.zeros((d, d))
    for a, b in zip(
        *np.unravel_index(np.argsort(-hints, axis=None)[: min(2 * d, 80)], hints.shape), strict=True
    ):
        if hints[a, b] > penalty:
            gains[a, b] = Regression(y, weights, b, [a]).add_terms(penalty)
            gains[b, a] = Regression(y, weights, a, [b]).add_terms(penalty)
    lost, left, order = np.maximum(gains - gains.T, 0), list(range(d)), []
    while left:
        among = lost[np.ix_(left, left)]
        order.append(left.pop(int(np.argmin(among.sum(axis=0) - 1e-3 * among.sum(axis=1)))))
    return np.array(order)


def fit_turn(y: Array, weights: Array) -> Bend:
    """A linear map whose axes are the sample's main directions of skew and kurtosis."""
    d, p = len(y), weights / weights.sum()
    whiten = np.linalg.inv(
        np.linalg.cholesky(np.atleast_2d(np.cov(y, aweights=p)) + 1e-12 * np.eye(d))
    )
    z = np.clip(whiten @ (y - (y @ p)[:, None]), -6, 6)
    third = np.hstack([(z * (p * row)) @ z.T for row in z])
    fourth = (z * (p * (z * z).sum(axis=0))) @ z.T - (d + 2) * np.eye(d)
    linear = np.linalg.eigh(third @ third.T + fourth @ fourth / (4 * d))[1].T @ whiten
    # A bend's linear part keeps volumes, so the rest of the determinant goes in its scale.
    log_size = np.linalg.slogdet(linear)[1] / d
    zero, reach = np.zeros((d, 1)), np.zeros((2, d))
    return Bend(linear / np.exp(log_size), np.array([ONE]), zero, zero - log_size, reach, 1)


def fit_bend(y: Array, weights: Array) -> tuple[Bend, float]:
    """A map that straightens standardised points, and its effective number of parameters."""
    d = len(y)
    reach = 1.5 * np.stack([y.min(axis=1), y.max(axis=1)])
    reach = np.stack([np.minimum(reach[0], -6), np.maximum(reach[1], 6)])
    penalty = 0.5 * np.log(weights.sum()) + 2 * np.log(d)
    stride = max(int(weights.sum()) // ORDER_ROWS, 1)
    order = _order(y[:, ::stride].copy(), weights[::stride], penalty).tolist()
    linear, depth = np.eye(d), np.zeros(d, int)
    shift: dict[Term, Array] = {}
    log_scale: dict[Term, Array] = {}
    for position, row in enumerate(order):
        parents = order[:position]
        regression = Regression(y, weights, row, parents)
        regression.add_terms(penalty)
        coefficients = regression.pruned()
        linear[row, parents] = -coefficients[:position]
        depth[row] = depth[linear[row] != 0].max()
        for table, terms, values in (
            (shift, regression.mean_terms, coefficients[position:]),
            (log_scale, regression.scale_terms, regression.scale_coefficients),
        ):
            for term, value in zip(terms, values, strict=True):
                table.setdefault(term, np.zeros(d))[row] += value
                depth[row] = max(
                    [depth[row], *(depth[factor - 1] + 1 for factor in term if factor)]
                )
    terms = sorted(shift | log_scale)
    shifts, log_scales = (
        np.stack([table.get(term, np.zeros(d)) for term in terms], axis=1)
        for table in (shift, log_scale)
    )
    bend = Bend(linear, np.array(terms), shifts, log_scales, reach, int(depth.max()) + 1)
    # The constants repeat the means and scales of whatever follows, so they are not counted. The
    # other terms were picked for their size, which flatters them the more, the more there were.
    picked = sum(map(np.count_nonzero, (linear - np.eye(d), shifts[:, 1:], log_scales[:, 1:])))
    return bend, min(picked * max(1, (1 + np.log(d)) / 2), picked + d * (d - 1) / 4)
