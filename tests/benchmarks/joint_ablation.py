"""Take each part out of the fit of several columns in turn.

Usage: python -m tests.benchmarks.joint_ablation [-n 2000] [--seed 2]

Prints the rise in L1 error on the synthetic targets, in %, and the nats lost on a held-out row of
real frames.
"""

import argparse
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import pmhist
from pmhist.fitting.joint import autoregressive, em, flows, regression, search
from tests.benchmarks.frame_sweep import first_splits
from tests.benchmarks.multivariate_targets import targets
from tests.benchmarks.timing import print_table

DIMS, FRAMES = (2, 5, 10), 40


def unchanged(flow, funnel=False):
    return flow


def without(recipe):
    return patch.dict(search.RECIPES, {recipe: unchanged})


# Parts whose names start with "autoregression:" change what that map is.
PARTS = {
    "margins": patch.object(flows, "fit_margins", lambda *_: None),
    "autoregression": patch.dict(flows.LEAST_ROWS, autoregression=(np.inf, 0)),
    "autoregression: order": patch.object(
        autoregressive, "_order", lambda y, *_: np.arange(len(y))
    ),
    "autoregression: pruning": patch.object(
        regression.Regression, "pruned", lambda self: self.coefficients
    ),
    "rotation": without("rotation, autoregression"),
    "plain mixtures": patch.object(search, "SIZES", ()),
    "forests": patch.object(search, "trees", lambda *_: iter(())),
    # From so few degrees of freedom, no Student is found worth trying.
    "Students": patch.object(em, "MOST_DF", 1e-9),
    "shrinkage": patch.object(em, "_shrink", lambda scatter, _, sizes: (scatter, 0 * sizes)),
    "stacking": patch.object(
        search, "stack", lambda logs, size, w: np.eye(len(size))[np.argmax(logs @ w - size)]
    ),
}


def remembered(function):
    """Most changes leave the maps as they were, and those take half of the time."""
    results = {}

    def call(y, weights, option):
        if (key := (hash(y.tobytes()), option)) not in results:
            results[key] = function(y, weights, option)
        return results[key]

    return call


def measure(samples, tables):
    errors = [target.l1(pmhist.fit(x, bounds=target.bounds).logpdf) for target, x in samples]
    return np.log(errors), np.array([pmhist.fit(x).logpdf(new).mean() for x, new in tables])


def study(rows, seed):
    rng = np.random.default_rng(seed)
    samples = [(each, each.sample(rows, rng)) for d in DIMS for each in targets(d).values()]
    tables = first_splits(FRAMES)
    flows.fit_margins = remembered(flows.fit_margins)
    flows.fit_autoregression = remembered(flows.fit_autoregression)
    errors, likelihoods = measure(samples, tables)
    for label, change in PARTS.items():
        with ExitStack() as stack:
            if label.startswith("autoregression:"):
                afresh = autoregressive.fit_autoregression
                stack.enter_context(patch.object(flows, "fit_autoregression", afresh))
            stack.enter_context(change)
            new_errors, new_likelihoods = measure(samples, tables)
        rises = 100 * np.expm1((new_errors - errors).reshape(len(DIMS), -1).mean(axis=1))
        yield (
            label,
            *(f"{rise:.1f}" for rise in rises),
            f"{np.mean(likelihoods - new_likelihoods):.3f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".* has a point mass")
    header = ["Change", *(f"{d} columns" for d in DIMS), "Real frames"]
    print_table(header, study(args.n, args.seed))
