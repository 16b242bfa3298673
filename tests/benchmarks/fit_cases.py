"""Samples from the accuracy sets, each with the L1 error of any cdf, for tuning and ablation."""

from typing import NamedTuple

import numpy as np

from . import columns, shapes
from .yardstick.targets import TARGETS

# The densities, the rows in a sample, the samples of each, and the set's weight in tuning.
SETS = {
    "Yardstick 200": (TARGETS, 200, 6, 0.5),
    "Yardstick 1,000": (TARGETS, 1000, 6, 0.5),
    "Yardstick 10,000": (TARGETS, 10_000, 3, 0.5),
    "Shapes 200": (shapes.TUNING_SHAPES, 200, 6, 1),
    "Shapes 1,000": (shapes.TUNING_SHAPES, 1000, 10, 3),
    "Shapes 10,000": (shapes.TUNING_SHAPES, 10_000, 3, 1),
    "Unseen shapes 1,000": (shapes.UNSEEN_SHAPES, 1000, 8, 0),
    "Columns 1,000": (columns.TUNING_COLUMNS, 1000, 4, 2),
    "Columns 2,500": (columns.TUNING_COLUMNS, 2500, 2, 1),
}


class Case(NamedTuple):
    """A sample, and the true shares between the ``edges`` of some bins, which cover the line."""

    set: str
    name: str
    sample: np.ndarray
    edges: np.ndarray
    shares: np.ndarray

    def binned(self, cdf):
        """The shares of the bins, from one or more rows of a cdf at the edges."""
        return np.diff(cdf, prepend=0, append=1)


def fine_bins(target):
    """Two hundred quantiles of each part of a density, and the shares between them."""
    parts = np.sort(target.nodes[0].reshape(len(target.parts), -1))
    edges, levels = np.unique(parts[:, 10::20]), (np.arange(parts.shape[1]) + 0.5) / parts.shape[1]
    cdf = np.dot(target.weights, [np.interp(edges, part, levels, 0, 1) for part in parts])
    return edges, np.diff(cdf, prepend=0, append=1)


def cases(seed):
    rng = np.random.default_rng(seed)
    for label, (sources, n, repeats, _) in SETS.items():
        for name in sources:
            if isinstance(sources, dict):
                bins = fine_bins(sources[name])
                for _ in range(repeats):
                    yield Case(label, name, sources[name].sample(n, rng), *bins)
            else:
                rows = columns.load(name)
                for _ in range(repeats):
                    sample, rest = np.split(rng.permutation(rows), [n])
                    yield Case(label, name, sample.copy(), *columns.equal_count_bins(rest))


def indices(cases):
    """The number of each case's density, and of each density's set."""
    keys = list(dict.fromkeys(case[:2] for case in cases))
    sets = [list(SETS).index(label) for label, _ in keys]
    return np.array([keys.index(case[:2]) for case in cases]), np.array(sets)


def geometric_means(errors, density, in_set):
    """For each set, over its densities, of their mean errors."""
    logs = np.log(np.bincount(density, errors) / np.bincount(density))
    return np.exp(np.bincount(in_set, logs) / np.bincount(in_set))
