"""The L1 error of `select` on its built-in references, beside the best peer's, and its time.

Usage: python -m tests.benchmarks.select_accuracy SET [--repeats 10] [--splits 8]
"""

import argparse
import time

import numpy as np

import pmhist

from .shapes import UNSEEN_SHAPES
from .yardstick.accuracy import compare
from .yardstick.targets import TARGETS

SETS = {"yardstick": TARGETS, "unseen-shapes": UNSEEN_SHAPES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--splits", type=int, default=8)
    args, seconds = parser.parse_args(), []

    def estimate(sample):
        start = time.process_time()
        chosen = pmhist.select(sample, splits=args.splits, smooth=True)
        seconds.append(time.process_time() - start)
        return chosen.density.pdf

    mean, worst = compare(estimate, SETS[args.set], 1000, args.repeats, seed=0)
    print(f"L1 against the best peer: geometric mean {mean:.2f}, worst {worst:.2f}")
    # The first call loads the compiled code.
    print(f"CPU seconds: median {np.median(seconds[1:]):.2f}, most {max(seconds[1:]):.2f}")


if __name__ == "__main__":
    main()
