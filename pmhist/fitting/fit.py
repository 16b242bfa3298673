"""The automatic estimate: a reference made for the sample, and the cells that it still needs."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from pmhist.adapters.adapt import Named, ReferenceLike
from pmhist.estimators.signatures import EitherDensity, estimator
from pmhist.fitting.bounds import Bounds, as_bounds
from pmhist.fitting.joint import fit as multivariate
from pmhist.fitting.univariate import fit as univariate
from pmhist.numerics.arrays import Seed
from pmhist.sample.arguments import as_number
from pmhist.sample.censoring import CensoredRows, as_censored_rows
from pmhist.sample.intake import NanPolicy, as_sample
from pmhist.sample.intervals import Intervals
from pmhist.selection.criteria import Criterion, check_criterion


@estimator
def fit(
    sample: ArrayLike | Intervals,
    *,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    bounds: Bounds | Sequence[Bounds] | Mapping[str, Bounds] | Mapping[int, Bounds] = None,
    resolution: float | None = None,
    references: Named[ReferenceLike] | None = None,
    criterion: Criterion = "yatracos",
    smooth: bool = True,
    nan_policy: NanPolicy = "raise",
    rng: Seed = 0,
) -> EitherDensity:
    """Estimate a density, with nothing to tune.

    The result is a modified histogram, ``f(x) = g(x) * w(G(x))``. Its reference ``g`` averages
    parametric families, normal mixtures, adaptive splines and step functions by how well each fits.
    The criterion then picks the number of cells from a short list, in which one cell means that the
    reference alone is enough. Rounded and favourite values are spread over the intervals they
    stand for. Only a point mass gets a spike.

    Parameters
    ----------
    sample : array-like
        Observations in rows, with up to 20 columns. For several, the reference averages
        multinormals, Students, their mixtures and copulas, with curves and funnels straightened.
        Brackets and censored rows of one variable go in as `Intervals`, SciPy's ``CensoredData``,
        a histogram of the boost-histogram or hist packages, or NumPy's ``(counts, edges)``.
    weights : array-like, optional
        Relative weights of the rows. Smoothing follows their effective number.
    counts : array-like, optional
        For a frequency table, the number of rows that each row or interval stands for.
    bounds : (low, high), optional
        Known limits of the variable; either may be None. Without them the density is positive and
        continuous on the whole line. For several columns: one pair for all, a list with a pair
        or None for each, or a mapping from columns to pairs.
    resolution : float, optional
        Take all values as rounded to this step or a coarser one, in place of reading their steps
        from the ties. For one column only.
    references : list or mapping, optional
        References to choose among in place of the built-in one, as `select` takes them. One whose
        support differs from ``bounds`` is cut there, or given tails. If none is near the sample,
        that is an error.
    criterion : {"yatracos", "kl", "l2"}
        What picks the winner from the short list; see `select`. For several columns it judges only
        your own ``references``.
    smooth : bool
        Whether ``w`` is a spline. Steps are the paper's estimate, but NUTS cannot sample them.
    nan_policy : {"raise", "omit"}
        Whether rows with missing values are an error or are left out.
    rng : int or numpy.random.Generator
        The seed of the hold-out splits.

    Returns
    -------
    Density
        Its ``selection`` holds the short list and the scores, and its ``update`` fits again.

    Warns
    -----
    UserWarning
        If one value is a point mass, which no density describes, or rows pile up nearly as tightly.

    Examples
    --------
    >>> import numpy as np, pmhist
    >>> waits = np.random.default_rng(0).exponential(size=2000)
    >>> density = pmhist.fit(waits, bounds=(0, None))
    >>> density.cdf([0, 1, 2]).round(1)
    array([0. , 0.6, 0.9])

    The same from three brackets, the last of them open:

    >>> brackets = pmhist.Intervals.from_edges([0, 0.5, 2, np.inf])
    >>> pmhist.fit(brackets, counts=[787, 942, 271], bounds=(0, None)).cdf(1).round(1).item()
    0.6
    """
    check_criterion(criterion)
    step = None if resolution is None else as_number(resolution, "resolution", positive=True)
    if (rows := as_censored_rows(sample, counts)) is None:
        rows = CensoredRows(
            as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
        )
    elif weights is not None:
        raise ValueError("Intervals take no weights. Pass how many rows each stands for as counts.")
    if not rows.exact.is_multivariate:
        options = univariate.Options(as_bounds(bounds), step, criterion, bool(smooth))
        return univariate.fit(rows, options, references, rng)
    if resolution is not None:
        raise ValueError("resolution is for one column. Round the columns to their steps.")
    return multivariate.fit(rows.exact, bounds, references, criterion, bool(smooth), rng)
