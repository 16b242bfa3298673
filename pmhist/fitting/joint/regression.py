"""A sparse regression of one coordinate's location and scale on powers of others."""

from collections.abc import Sequence

import numpy as np

from pmhist.laws.joint.maps import monomials
from pmhist.numerics.arrays import Array

type Term = tuple[int, ...]

ONE: Term = (0, 0, 0)
# Student errors keep a few far rows from choosing the terms, and lose little on normal ones.
DF = 8.0
# A coordinate gets a term for each parent and two more, up to so many. Further ones would follow
# the ruggedness of real data, and change with a few rows.
MOST_TERMS = 12
SHORTLIST = 24


class Regression:
    """One coordinate given its parents, with monomials in its mean and its log-scale."""

    def __init__(
        self,
        y: Array,
        weights: Array,
        row: int,
        parents: list[int],
        scale_terms: Sequence[Term] = (),
    ) -> None:
        """Start with a linear mean, and a log-scale that is constant but for ``scale_terms``."""
        self.points, self.weights, self.target, self.parents = y, weights, y[row], parents
        self.means = np.vstack([y[parents], np.ones(y.shape[1])])
        self.mean_terms, self.scale_terms = [ONE], [ONE, *scale_terms]
        weighted = self.means * weights
        error = (
            self.target - _inverse(weighted @ self.means.T) @ (weighted @ self.target) @ self.means
        )
        scale = 1.13 * np.abs(error) @ weights / weights.sum() + 1e-12
        self.scale_coefficients = np.r_[np.log(scale), np.zeros(len(scale_terms))]
        self.residual = error / scale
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
        for _ in range(min(len(parents) + 2, MOST_TERMS) if parents else 0):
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
