"""Tune the penalties with which `fit` averages its candidates, for L1 error on the tuning sets.

Usage: python -m tests.benchmarks.fit_tuning [--seed 0]
"""

import argparse

import numpy as np
from scipy import optimize, sparse

from pmhist.fitting.univariate import average
from pmhist.fitting.univariate.axes import make_axes
from pmhist.fitting.univariate.grid import lay_grid
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts

from .fit_cases import SETS, cases, geometric_means, indices
from .timing import print_table

# The error is flat in some directions, so a step away from one plain penalty must earn its place.
RIDGE = 1e-4


class Problem:
    """A case on its grid, with the fit of each kind."""

    @np.errstate(all="ignore")
    def __init__(self, case):
        self.case, self.ties = case, read_ties(ValueCounts.of_rows(case.sample))
        self.grid = lay_grid(self.ties.curve, self.ties.bounds)
        self.axes = make_axes(self.grid)
        self.fits = {kind: self.fit(kind) for kind in average.KINDS}

    @np.errstate(all="ignore")
    def fit(self, kind):
        """Its shares of the case's bins; and its half deviance, parameters and edges."""
        grid, spikes, edges = self.grid, self.ties.point_masses, self.case.edges
        _, masses, *terms = average.KINDS[kind](self.axes)
        u = np.arcsinh((edges - grid.centre) / grid.scale)
        below = self.ties.curve.size * np.interp(u, grid.edges, np.append(0, np.cumsum(masses)))
        cdf = (below + (edges[:, None] > spikes.values) @ spikes.counts) / self.ties.size
        return np.nan_to_num(self.case.binned(cdf)), np.nan_to_num(terms, nan=1e9, posinf=1e9)


class Objective:
    """The errors as a function of: each kind's penalty, each one's entry, and the two others."""

    def __init__(self, problems, kinds=tuple(average.KINDS), refit=()):
        fits = [[p.fit(k) if k in refit else p.fits[k] for k in kinds] for p in problems]
        blocks = [sparse.coo_array(np.transpose([fit[0] for fit in row])) for row in fits]
        self.shares = sparse.block_diag(blocks, "csr")
        self.terms = np.transpose([[fit[1] for fit in row] for row in fits], (2, 0, 1))
        truths = [p.case.shares for p in problems]
        self.truth, self.starts = np.concatenate(truths), np.cumsum([0, *map(len, truths[:-1])])
        self.indices = indices([p.case for p in problems])
        penalties, entries, self.cutoffs = np.array([average.PENALTIES[k] for k in kinds]).T
        shared = average.PER_EDGE, average.TEMPERATURE
        self.present = np.r_[penalties, entries, shared]
        self.plain = np.r_[np.repeat([2, 0], len(kinds)), 3, 3]
        self.units = np.r_[np.repeat([0.2, 1], len(kinds)), 1, 1]

    def errors(self, constants):
        penalties, entries = constants[:-2].reshape(2, -1)
        per_edge, temperature = constants[-2:]
        half_deviance, parameters, edges = self.terms
        scores = half_deviance + penalties * parameters
        scores = scores + per_edge * edges + entries
        leading = np.take_along_axis(parameters, scores.argmin(axis=1, keepdims=True), axis=1)
        scores = scores / np.maximum(temperature, average.WARMING * leading)
        weights = np.exp(scores.min(axis=1, keepdims=True) - scores) - self.cutoffs
        weights = np.maximum(weights, 0) / (1 - self.cutoffs)
        misses = self.shares @ (weights / weights.sum(axis=1, keepdims=True)).ravel() - self.truth
        return geometric_means(np.add.reduceat(np.abs(misses), self.starts), *self.indices)

    def tuned(self):
        def loss(steps):
            logs = np.log(self.errors(self.plain + self.units * steps))
            mean = np.average(logs, weights=[weight for *_, weight in SETS.values()])
            return 100 * (mean + RIDGE * steps @ steps)

        start = (self.present - self.plain) / self.units
        options = {"eps": 0.05, "maxiter": 10}
        return self.plain + self.units * optimize.minimize(loss, start, options=options).x


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    objective = Objective([Problem(case) for case in cases(args.seed)])
    tuned = objective.tuned()
    rows = zip(average.KINDS, *tuned[:-2].round(1).reshape(2, -1), strict=True)
    print_table(["Kind", "For each parameter", "Entry"], rows)
    print_table(["For each edge", "Temperature"], [tuned[-2:].round(2)])
    ratios = objective.errors(tuned) / objective.errors(objective.present)
    print_table(["Set", "Error, over that at present"], zip(SETS, ratios, strict=True))


if __name__ == "__main__":
    main()
