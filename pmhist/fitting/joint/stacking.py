"""The shares with which fitted laws are averaged, by stacking (Smyth and Wolpert, 1999).

Picking one winner would let a few rows swap it for another. These shares solve a convex problem,
so they move little with the sample.
"""

import numpy as np

from pmhist.numerics.arrays import Array

# Taken off what each law changes in the average, in L1, so that one that adds little costs no time.
LEAST_EFFECT = 0.035


def stack(logs: Array, penalties: Array, weights: Array) -> Array:
    """The share of each law in the average with the highest penalised likelihood.

    ``logs`` has each law's log-density at the rows that it was fitted to. Less its penalty a row,
    that stands in for its log-density at held-out rows.
    """
    from scipy.optimize import nnls

    logs = logs - penalties[:, None] / weights.sum()
    densities, p = np.exp(logs - logs.max(axis=0)), weights / weights.sum()
    shares = np.full(len(logs), 1 / len(logs))
    for _ in range(12):
        # A damped step of Newton's method among positive shares, whose sum tends to one by itself.
        ratios = densities / (shares @ densities)
        root = np.linalg.cholesky((ratios * p) @ ratios.T + 1e-6 * np.eye(len(logs)))
        shares += 0.7 * (nnls(root.T, np.linalg.solve(root, 2 * ratios @ p - 1))[0] - shares)
    distances = np.abs(densities / (shares @ densities) - 1) @ p
    # Leaving a law out would move the average by share * distance / (1 - share).
    kept = np.maximum(shares - LEAST_EFFECT * (1 - shares) / np.maximum(distances, 1e-12), 0)
    if shares.max() > 0.9 or not kept.any():
        kept[shares.argmax()] = shares.max()
    return kept / kept.sum()
