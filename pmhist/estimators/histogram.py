"""The ordinary histogram."""

import numpy as np
from numpy.typing import ArrayLike

from pmhist.estimators.averaging import shifted_density
from pmhist.estimators.signatures import EitherDensity, estimator
from pmhist.estimators.width import Cells, given_or_selected_cells, scott_cells
from pmhist.sample.intake import NanPolicy, as_sample


@estimator
def histogram(
    sample: ArrayLike,
    width: ArrayLike | None = None,
    origin: ArrayLike | None = None,
    *,
    smooth: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> EitherDensity:
    """The share of the rows in each cell ``[origin + k * width, origin + (k + 1) * width)``.

    Only occupied cells take memory, so a wild value costs nothing.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    width : float or sequence of float, optional
        The cell width, for all axes or for each; Scott's ``3.5 * sd * n**(-1 / (d + 2))`` by
        default, in whole rounding steps if a column has them.
    origin : float or sequence of float, optional
        Any one edge. By default zero, or halfway between rounded values if ``width`` is left out.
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
    >>> pmhist.histogram([0.5, 1.0, 1.7, 1.9], width=1).pdf([0.5, 1.0, 2.0])
    array([0.25, 0.75, 0.  ])
    """
    rows = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    if width is None:
        widths, edges = scott_cells(rows)
        cells, origin = Cells(widths), edges if origin is None else origin
    else:
        cells = given_or_selected_cells(width, rows)
    offsets = None if smooth else np.zeros((1, cells.widths.size))
    return shifted_density("histogram", rows, cells, origin, offsets)
