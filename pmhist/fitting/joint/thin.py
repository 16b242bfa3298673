"""Keeping a sample's thin directions thin when its ties are spread out."""

import numpy as np

from pmhist.numerics.arrays import Array


def keeping_thin(x: Array, dithered: Array, low: Array, high: Array) -> Array:
    """The dithered points, with no more noise in any direction than the points' own variance.

    Columns that were rounded apart vary by that much in every direction. Where they vary less, one
    was computed from the others, and independent noise would blur the relation between them.
    """
    unit = np.ptp(x, axis=1, keepdims=True)
    noise = (dithered - x) / unit
    root = np.linalg.cholesky(np.cov((x - x[:, :1]) / unit) + 1e-14 * np.eye(len(x)))
    whitened = np.linalg.solve(root, noise)
    variances, axes = np.linalg.eigh(np.cov(whitened))
    excess = 1 - 1 / np.sqrt(np.maximum(variances, 1))
    points = dithered - unit * (root @ (axes * excess) @ axes.T @ whitened)
    inside = ((points > low[:, None]) & (points < high[:, None])).all(axis=0)
    return np.where(inside, points, dithered)
