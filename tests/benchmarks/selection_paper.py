"""Tables 1 and 2 of Berlinet, Biau and Rouviere (2005): Beta(2, 2) on nine references."""

import argparse

import numpy as np
from scipy import stats

import pmhist

from .timing import print_table

# The paper names g3 and g4 and only draws the rest. The others are stand-ins.
REFERENCES = {
    "g1 uniform": stats.uniform(),
    "g2 Beta(2, 4)": stats.beta(2, 4),
    "g3 triangle": stats.triang(0.5),
    "g4 truncated N(0.5, 1)": stats.truncnorm(-0.5, 0.5, 0.5, 1),
    "g5 Beta(1, 4)": stats.beta(1, 4),
    "g6 Beta(0.5, 0.5)": stats.beta(0.5, 0.5),
    "g7 Beta(12, 2)": stats.beta(12, 2),
    "g8 truncated exponential": stats.truncexpon(1),
    "g9 Beta(2, 1)": stats.beta(2, 1),
}
# (n, m, r): the printed selected L1, oracle L1 and mean cells of each row, then of table 2.
PRINTED = {
    (200, 50, 16): [
        (0.2060, 0.1536, 9.68), (0.3254, 0.2961, 12.92), (0.1677, 0.1103, 7.28),
        (0.1767, 0.1036, 8.28), (0.4327, 0.4000, 14.28), (0.2340, 0.1891, 10.84),
        (0.8241, 0.8135, 15.64), (0.2241, 0.1743, 9.04), (0.2399, 0.1728, 10.92),
        (0.2249, 0.0995, 8.28),
    ],
    (1000, 150, 30): [
        (0.1205, 0.0958, 17.20), (0.2379, 0.2228, 24.24), (0.1043, 0.0695, 15.12),
        (0.1119, 0.0849, 14.08), (0.3358, 0.3176, 24.72), (0.1419, 0.1141, 18.08),
        (0.6714, 0.6633, 29.44), (0.1424, 0.1144, 17.04), (0.1370, 0.1089, 19.12),
        (0.1469, 0.0694, 16.32),
    ],
}  # fmt: skip
TRUTH = stats.beta(2, 2)
X = (np.arange(4000) + 0.5) / 4000
TRUE_PDF = TRUTH.pdf(X)
ON_GRID = {name: (g.pdf(X), g.cdf(X)) for name, g in REFERENCES.items()}


def error(pdf):
    """The L1 distance by Scheffe's identity, which counts mass outside [0, 1] too."""
    return 2 * np.maximum(TRUE_PDF - pdf, 0).mean()


def oracle(sample, name, most):
    """The least error of equation 1 on all the rows, over the cell counts."""
    (g, u), rows = ON_GRID[name], REFERENCES[name].cdf(sample)
    errors = []
    for cells in range(2, most + 1):
        counts = np.histogram(rows, cells, (0, 1))[0]
        cell = np.minimum((u * cells).astype(int), cells - 1)
        errors.append(error(g * (counts[cell] + 1) / (sample.size / cells + 1)))
    return min(errors)


def one_run(sample, holdout, most):
    """Selected error, oracle error and cells: for each reference alone, then for all together."""
    oracles = [oracle(sample, name, most) for name in REFERENCES]
    groups = [*([g] for g in REFERENCES.values()), REFERENCES]
    for references, best in zip(groups, [*oracles, min(oracles)], strict=True):
        chosen = pmhist.select(
            sample, references=references, cells=range(2, most + 1), holdout=holdout, shuffle=False
        )
        yield error(chosen.density.pdf(X)), best, chosen.cells


def with_error(values, digits=3):
    return f"{np.mean(values):.{digits}f} ± {stats.sem(values):.{digits}f}"


def main(repeats):
    rng = np.random.default_rng(0)
    for (n, holdout, most), printed in PRINTED.items():
        samples = TRUTH.rvs((repeats, n), random_state=rng)
        runs = np.array([list(one_run(sample, holdout, most)) for sample in samples])
        rows = [
            [name, with_error(run[0]), f"{paper[0]:.3f}", with_error(run[1]), f"{paper[1]:.3f}",
             with_error(run[2], 1), f"{paper[2]:.1f}"]
            for name, run, paper in zip(
                [*REFERENCES, "all nine (table 2)"], runs.transpose(1, 2, 0), printed, strict=True
            )
        ]  # fmt: skip
        for label, bounds in (("`fit`", None), ("`fit`, bounds given", (0, 1))):
            errors = [error(pmhist.fit(sample, bounds=bounds).pdf(X)) for sample in samples]
            rows.append([label, with_error(errors), *[""] * 5])
        print(f"n = {n}, m = {holdout}, up to {most} cells, {repeats} samples\n")
        print_table(["reference", "selected", "paper", "oracle", "paper", "cells", "paper"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    main(parser.parse_args().repeats)
