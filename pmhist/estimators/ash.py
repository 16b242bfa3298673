"""The average shifted histogram of Scott (1985)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmhist.estimators.averaging import most_shifts, shifted_density
from pmhist.estimators.joint.arguments import per_axis
from pmhist.estimators.joint.shifted import grids_that_fit
from pmhist.estimators.signatures import EitherDensity, estimator
from pmhist.estimators.width import given_or_selected_cells
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import NanPolicy, as_sample
from pmhist.sample.rows import Sample

_DEFAULT_SHIFTS, _DEFAULT_GRIDS = 16, 256


@estimator
def ash(
    sample: ArrayLike,
    width: ArrayLike | None = None,
    shifts: int | Sequence[int] | None = None,
    origin: ArrayLike | None = None,
    *,
    smooth: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> EitherDensity:
    """The mean of histograms whose origins are ``width / shifts`` apart.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    width : float or sequence of float, optional
        The cell width, for all axes or for each; by default chosen by least-squares
        cross-validation. A point mass in one column is then kept apart, as a narrow spike.
    shifts : int or sequence of int, optional
        The number of origins along each axis: 16 in one or two dimensions, and in more as many
        as keep to 256 histograms.
    origin : float or sequence of float, optional
        The origin of the first histogram; zero by default.
    smooth : bool
        Return the limit over all shifts, as `rash` does.
    weights : array-like, optional
        Relative weights of the rows.
    counts : array-like, optional
        For a frequency table, the number of rows that each row of ``sample`` stands for.
    nan_policy : {"raise", "omit"}
        Whether rows with missing values are an error or are left out.

    Returns
    -------
    Density

    Examples
    --------
    >>> import pmhist
    >>> pmhist.ash([0.25, 0.75], width=1, shifts=2).pdf([-0.25, 0.25, 0.75, 1.25])
    array([0.25, 0.75, 0.75, 0.25])
    """
    rows = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    cells = given_or_selected_cells(width, rows)
    offsets = None if smooth else _even_offsets(shifts, rows, cells.widths)
    return shifted_density("ASH", rows, cells, origin, offsets)


def _even_offsets(shifts: Any, rows: Sample, widths: Array) -> Array:
    """Every combination of the axes' shifts, one a row."""
    dim, most = len(widths), most_shifts(rows)
    if shifts is None:
        # As many as fit on every axis, or else two on each of the first axes.
        grids = grids_that_fit(rows, widths, min(_DEFAULT_SHIFTS**dim, _DEFAULT_GRIDS))
        doubled = np.arange(dim) < int(np.log2(grids))
        counts = tuple(np.maximum(int(grids ** (1 / dim) + 1e-9), 1 + doubled))
    else:
        counts = per_axis(shifts, "shifts", dim, partial(as_count, most=most))
        if math.prod(counts) > most:
            raise ValueError(
                f"shifts={shifts} on {dim} axes makes more grids than the limit of {most:,}. Ask "
                "for fewer, or use pmhist.rash, whose grids do not multiply with the axes."
            )
        grids_that_fit(rows, widths, math.prod(counts), insist=True)
    return np.indices(counts).reshape(dim, -1).T / counts
