"""L1 error of `pmhist.fit` beside the best peer on each density, on the same samples.

Usage: python -m tests.benchmarks.yardstick.accuracy [-n 1000] [--repeats 10] [--seed 0]
The last line gives the geometric mean and the worst of the per-density ratios.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Mapping

import numpy as np

from .peers import PEERS
from .targets import TARGETS, Array, Curve, Target


def peer_error(peer: Callable[[Array], Curve], target: Target, sample: Array) -> float:
    """NaN where the peer refuses the sample, which then does not count against it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return target.l1(peer(sample))
    except (ValueError, RuntimeError, AssertionError):
        return np.nan


def compare(
    fit: Callable[[Array], Curve], targets: Mapping[str, Target], n: int, repeats: int, seed: int
) -> tuple[float, float]:
    """Print one row per density; return the geometric mean and the worst ratio."""
    rng = np.random.default_rng(seed)
    print(f"{'density':24}", *(f"{name:>7}" for name in ("pmhist", *PEERS, "ratio")))
    ratios = []
    for name, target in targets.items():
        samples = [target.sample(n, rng) for _ in range(repeats)]
        ours = np.mean([target.l1(fit(sample)) for sample in samples])
        with warnings.catch_warnings(action="ignore"):
            theirs = [
                np.nanmean([peer_error(peer, target, sample) for sample in samples])
                for peer in PEERS.values()
            ]
        ratios.append(ours / np.nanmin(theirs))
        print(f"{name:24}", *(f"{v:7.3f}" for v in (ours, *theirs, ratios[-1])), flush=True)
    return float(np.exp(np.mean(np.log(ratios)))), float(np.max(ratios))


if __name__ == "__main__":
    import pmhist

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    mean, worst = compare(lambda x: pmhist.fit(x).pdf, TARGETS, args.n, args.repeats, args.seed)
    print(f"L1 against the best peer: geometric mean {mean:.2f}, worst {worst:.2f}")
