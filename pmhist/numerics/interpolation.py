"""Adaptive piecewise interpolation of a curve, to a tolerance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array, above, subdivide

DEGREE = 7

# Chebyshev-Lobatto nodes include both ends, so neighbouring pieces meet. Two probes follow.
_FRACTIONS = np.append((1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2, [0.28, 0.89])
_MOST_ROUNDS = 32
_MOST_FAILURES = 5000


class Pieces(NamedTuple):
    """Polynomials in ``(x - starts) / (ends - starts)``, one a row, in order."""

    starts: Array
    ends: Array
    coefficients: Array


def interpolate(
    curve: Callable[[Array], tuple[Array, Array]],
    knots: Array,
    tolerance: Callable[[Array, Array], Array],
) -> Pieces:
    """Approximate ``y`` as a function of ``x`` along ``x, y = curve(s)``, with ``x`` increasing.

    The curve may jump just after a knot. ``tolerance(x, y)`` takes the nodes of each piece in a
    column and gives the error allowed on it. Interpolating along a curve yields an inverse
    function without any root finding.
    """
    left, right = knots[:-1], knots[1:]
    finished, parent_error = [], None
    for attempt in range(1, _MOST_ROUNDS + 1):
        first = np.minimum(above(left), right)
        nodes = first + (right - first) * _FRACTIONS[:, None]
        nodes[DEGREE] = right
        x, y = (part.reshape(nodes.shape) for part in curve(nodes.ravel()))
        t = (x - x[0]) / (x[DEGREE] - x[0])
        coefficients = _through(t[: DEGREE + 1], y[: DEGREE + 1])
        probed = np.polynomial.polynomial.polyval(t[DEGREE + 1 :], coefficients, tensor=False)
        error = np.abs(probed - y[DEGREE + 1 :]).max(axis=0)
        # Where the nodes crowd together so do the probes, and nothing checks the rest of the piece.
        error[np.diff(t[: DEGREE + 1], axis=0).max(axis=0) > 0.5] = np.inf
        allowed = tolerance(x, y)
        good = (error <= allowed) & np.isfinite(error)
        if parent_error is not None:
            # A small error that splitting left in most parts is noise in the curve itself.
            stalled = np.count_nonzero(error.reshape(-1, 4) > parent_error[:, None] / 100, axis=1)
            good |= np.repeat(stalled >= 3, 4) & (error < 1e5 * allowed)
        # Past these points rounding, not the degree, limits the accuracy.
        settled = (
            good
            | (right - left < 256 * np.spacing(np.maximum(-left, right)))
            | ~(x[DEGREE] - x[0] > 1e3 * np.spacing(np.abs(x[0])) + 1e-305)
            | ~np.isfinite(y).any(axis=0)
        )
        if attempt == _MOST_ROUNDS or np.count_nonzero(~settled) > _MOST_FAILURES + knots.size:
            settled[:] = True
        wild = ~good & ~(error < 1e-3 * np.abs(y[DEGREE] - y[0]))
        coefficients[:, wild] = _chords(y[0, wild], y[DEGREE, wild])
        finished.append(np.vstack([left, x[0], x[DEGREE], coefficients])[:, settled])
        if settled.all():
            break
        left, right = subdivide(left[~settled], right[~settled], 4)
        parent_error = error[~settled]
    pieces = np.hstack(finished)
    pieces = pieces[:, np.argsort(pieces[0])]
    return Pieces(pieces[1], pieces[2], pieces[3:].T)


def _through(t: Array, y: Array) -> Array:
    """Power coefficients of the polynomial through each column of nodes, by Newton's form."""
    c = y.copy()
    for order in range(1, DEGREE + 1):
        c[order:] = (c[order:] - c[order - 1 : -1]) / (t[order:] - t[:-order])
    for order in range(DEGREE - 1, -1, -1):
        c[order:-1] -= t[order] * c[order + 1 :]
    return c


def _chords(first: Array, last: Array) -> Array:
    """Straight lines between the ends, or the last value where an end is not finite."""
    chords = np.zeros((DEGREE + 1, first.size))
    finite = np.isfinite(last - first)
    chords[0] = np.where(finite, first, np.where(np.isnan(last), -np.inf, last))
    chords[1] = np.where(finite, last - first, 0)
    return chords
