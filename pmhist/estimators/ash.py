"""The average shifted histogram of Scott (1985)."""

from typing import Any

import numpy as np

from pmhist.core.arguments import as_count, as_number
from pmhist.core.sample import NanPolicy, as_sample
from pmhist.estimators.lattice import MOST_SHIFTS, Lattice
from pmhist.estimators.shifted import shifted_density
from pmhist.estimators.width import given_or_selected_width


def ash(
    sample: Any,
    width: Any = None,
    shifts: int = 16,
    origin: Any = None,
    *,
    weights: Any = None,
    nan_policy: NanPolicy = "raise",
) -> Any:
    """The mean of histograms whose origins are ``width / shifts`` apart.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    width : float, optional
        The cell width; by default chosen by least-squares cross-validation.
    shifts : int
        The number of histograms.
    origin : float, optional
        The origin of the first histogram; zero by default.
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
    shifts = as_count(shifts, "shifts", MOST_SHIFTS)
    width = given_or_selected_width(width, rows)
    lattice = Lattice(as_number(origin or 0, "origin"), width, np.arange(shifts) / shifts)
    return shifted_density("ASH", lattice, False, rows)
