"""The random average shifted histogram of Bourel, Fraiman and Ghattas (2014)."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmhist.adapters.adapt import ReferenceLike, as_law
from pmhist.estimators.averaging import most_shifts, shifted_density
from pmhist.estimators.joint.shifted import grids_that_fit
from pmhist.estimators.signatures import EitherDensity, estimator
from pmhist.estimators.width import given_or_selected_cells
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import NanPolicy, as_sample

DEFAULT_SHIFTS = 100


@estimator
def rash(
    sample: ArrayLike,
    width: ArrayLike | None = None,
    shifts: int | None = None,
    *,
    shift: ReferenceLike | None = None,
    smooth: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = 0,
) -> EitherDensity:
    """The mean of histograms whose grids are each moved by a random offset.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    width : float or sequence of float, optional
        The cell width, for all axes or for each; by default chosen by least-squares
        cross-validation. A point mass in one column is then kept apart, as a narrow spike.
    shifts : int, optional
        The number of histograms: by default 100, or as many as can be stored for several columns.
        One gives the paper's single random histogram.
    shift : distribution, optional
        The distribution of the offsets, in the sample's units; uniform on one width by default.
        Each axis draws its own.
    smooth : bool
        Return the limit over all uniform shifts, fit to be a likelihood: continuously
        differentiable, and positive everywhere through one row's worth of logistic mass.
        It takes no ``shift``, and ``shifts`` and ``rng`` play no part.
    rng : int or numpy.random.Generator
        The seed of the offsets.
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
    >>> import numpy as np, pmhist
    >>> sample = np.random.default_rng(0).normal(size=2000)
    >>> round(float(pmhist.rash(sample).pdf(0)), 1)
    0.4
    >>> bool(np.isfinite(pmhist.rash(sample, smooth=True).logpdf(50)))
    True
    """
    rows = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    count = as_count(DEFAULT_SHIFTS if shifts is None else shifts, "shifts", most_shifts(rows))
    if isinstance(shift, Real):
        raise TypeError(f"shift is a distribution of offsets. Did you mean shifts={shift}?")
    if smooth and shift is not None:
        raise ValueError("smooth=True is the limit over uniform shifts. Leave out shift or smooth.")
    cells, offsets = given_or_selected_cells(width, rows), None
    if not smooth:
        generator, widths = np.random.default_rng(rng), cells.widths
        offsets = np.transpose([random_offsets(shift, w, count, generator) for w in widths])
        offsets = offsets[: grids_that_fit(rows, widths, count, insist=shifts is not None)]
    return shifted_density("RASH", rows, cells, None, offsets)


def random_offsets(shift: Any, width: float, shifts: int, rng: np.random.Generator) -> Array:
    """Draw the offsets as fractions of a width; only their remainder matters."""
    levels = rng.random(shifts)
    if shift is None:
        return levels
    # A discrete distribution is no reference, but does well as a shift.
    quantile = getattr(shift, "ppf", None) or getattr(shift, "icdf", None) or as_law(shift).ppf
    with np.errstate(all="ignore"):
        offsets = quantile(levels) / width % 1 % 1
    if not np.isfinite(offsets).all():
        raise ValueError(
            "The shift distribution gave offsets that are not finite. Check its parameters."
        )
    return offsets
