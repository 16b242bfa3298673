"""The average shifted histogram of Scott (1985)."""

from typing import Any

import numpy as np

from pmhist.estimators.joint import shifted as multivariate
from pmhist.estimators.lattice import MOST_SHIFTS, Lattice
from pmhist.estimators.shifted import SMOOTH_OFFSETS, shifted_density
from pmhist.estimators.width import given_or_selected_width
from pmhist.sample.arguments import as_count, as_number
from pmhist.sample.intake import NanPolicy, as_sample


def ash(
    sample: Any,
    width: Any = None,
    shifts: Any = None,
    origin: Any = None,
    *,
    smooth: bool = False,
    weights: Any = None,
    nan_policy: NanPolicy = "raise",
) -> Any:
    """The mean of histograms whose origins are ``width / shifts`` apart.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    width : float or sequence of float, optional
        The cell width, for all axes or for each; by default chosen by least-squares
        cross-validation.
    shifts : int or sequence of int, optional
        The number of origins along each axis: 16 in one or two dimensions, and in more as many
        as keep to 256 histograms.
    origin : float or sequence of float, optional
        The origin of the first histogram; zero by default.
    smooth : bool
        Return the limit over all shifts, as `rash` does.
    weights : array-like, optional
        Relative weights of the rows.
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
    rows = as_sample(sample, weights=weights, nan_policy=nan_policy)
    if rows.is_multivariate:
        return multivariate.ash(rows, width, shifts, origin, smooth)
    shifts = as_count(16 if shifts is None else shifts, "shifts", MOST_SHIFTS)
    width = given_or_selected_width(width, rows)
    offsets = SMOOTH_OFFSETS if smooth else np.arange(shifts) / shifts
    lattice = Lattice(as_number(origin or 0, "origin"), width, offsets)
    return shifted_density("ASH", lattice, bool(smooth), rows)
