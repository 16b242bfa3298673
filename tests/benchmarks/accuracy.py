"""The L1 error of `fit` as a ratio to that of the best peer, on the same samples.

Usage: python -m tests.benchmarks.accuracy SET [-n 1000] [--repeats 10] [--seed 0]
"""

import argparse
import warnings

import numpy as np

import pmhist

from . import columns, shapes
from .timing import print_table
from .yardstick.accuracy import peer_error
from .yardstick.peers import PEERS
from .yardstick.targets import TARGETS

SETS = {
    "yardstick": TARGETS,
    "tuning-shapes": shapes.TUNING_SHAPES,
    "unseen-shapes": shapes.UNSEEN_SHAPES,
    "tuning-columns": columns.TUNING_COLUMNS,
    "unseen-columns": columns.UNSEEN_COLUMNS,
}


def errors_on_target(target, n, rng):
    sample = target.sample(n, rng)
    theirs = [peer_error(peer, target, sample) for peer in PEERS.values()]
    return target.l1(pmhist.fit(sample).pdf), *theirs


def errors_on_column(rows, n, rng):
    sample, rest = np.split(rng.permutation(rows), [n])
    edges, shares = columns.equal_count_bins(rest)
    cdfs = pmhist.fit(sample).cdf(edges), *columns.peer_cdfs(sample, edges)
    return [np.abs(np.diff(np.r_[0, cdf, 1]) - shares).sum() for cdf in cdfs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("-n", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, rows = np.random.default_rng(args.seed), []
    is_real = args.set.endswith("columns")
    errors = errors_on_column if is_real else errors_on_target
    for name in SETS[args.set]:
        source = columns.load(name) if is_real else SETS[args.set][name]
        with warnings.catch_warnings(action="ignore"):
            ours, *theirs = np.nanmean(
                [errors(source, args.n, rng) for _ in range(args.repeats)], 0
            )
        best = np.nanargmin(theirs)
        rows.append((name, ours, list(PEERS)[best], theirs[best], ours / theirs[best]))
    print_table(["Density", "pmhist", "Best peer", "Its L1", "Ratio"], rows)
    ratios = [row[-1] for row in rows]
    print(f"Geometric mean {np.exp(np.mean(np.log(ratios))):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
