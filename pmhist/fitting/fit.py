"""The automatic estimate: a reference made for the sample, and the cells that it still needs."""

from typing import Any, TypedDict, Unpack, overload

import numpy as np

from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.univariate import UnivariateDensity
from pmhist.fitting.bounds import line_bounds
from pmhist.fitting.joint import fit as multivariate
from pmhist.fitting.univariate.shortlist import choose
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Seed
from pmhist.sample.arguments import as_number
from pmhist.sample.intake import AnyShape, Column, Columns, NanPolicy, as_sample
from pmhist.sample.ties.reading import Ties, read_ties
from pmhist.sample.value_counts import refuse_frequency_table, summarise
from pmhist.selection.arguments import covering_references
from pmhist.selection.criteria import Criterion, check_criterion

type _Either = UnivariateDensity | MultivariateDensity


class _Options(TypedDict, total=False):
    weights: Any
    counts: Any
    bounds: Any
    resolution: float | None
    references: Any
    criterion: Criterion
    smooth: bool
    nan_policy: NanPolicy
    rng: Seed


@overload
def fit(sample: AnyShape, **options: Unpack[_Options]) -> _Either: ...  # type: ignore[overload-overlap]
@overload
def fit(sample: Column, **options: Unpack[_Options]) -> UnivariateDensity: ...
@overload
def fit(sample: Columns, **options: Unpack[_Options]) -> MultivariateDensity: ...
@overload
def fit(sample: object, **options: Unpack[_Options]) -> _Either: ...
def fit(
    sample: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    bounds: Any = None,
    resolution: float | None = None,
    references: Any = None,
    criterion: Criterion = "yatracos",
    smooth: bool = True,
    nan_policy: NanPolicy = "raise",
    rng: Seed = 0,
) -> UnivariateDensity | MultivariateDensity:
    """Estimate a density, with nothing to tune.

    The result is a modified histogram, ``f(x) = g(x) * w(G(x))``. Its reference ``g`` averages
    parametric families, normal mixtures, adaptive splines and step functions by how well each fits.
    The criterion then picks the number of cells from a short list, in which one cell means that the
    reference alone is enough. Rounded and favourite values are spread over the intervals they
    stand for. Only a point mass gets a spike.

    Parameters
    ----------
    sample : array-like
        Observations in rows, with up to 20 columns. For several, the reference is the best of
        multinormals, Students, their mixtures and copulas, with curves and funnels straightened.
    weights : array-like, optional
        Relative weights of the rows. Smoothing follows their effective number.
    counts : array-like, optional
        For a frequency table, the number of rows that each row of ``sample`` stands for.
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
        What picks the winner from the short list; see `select`.
    smooth : bool
        Whether ``w`` is a spline. Steps are the paper's estimate, but NUTS cannot sample them.
    nan_policy : {"raise", "omit"}
        Whether rows with missing values are an error or are left out.
    rng : int or numpy.random.Generator
        The seed of the hold-out splits.

    Returns
    -------
    Density
        Its ``selection`` holds the short list and the scores.

    Warns
    -----
    UserWarning
        If one value is a point mass, which no density describes.

    Examples
    --------
    >>> import numpy as np, pmhist
    >>> waits = np.random.default_rng(0).exponential(size=2000)
    >>> density = pmhist.fit(waits, bounds=(0, None))
    >>> density.cdf([0, 1, 2]).round(1)
    array([0. , 0.6, 0.9])
    """
    check_criterion(criterion)
    data = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    if data.is_multivariate:
        if resolution is not None:
            raise ValueError("resolution is for one column. Round the columns to their steps.")
        return multivariate.fit(data, bounds, references, criterion, bool(smooth), rng)
    limits = line_bounds(bounds, data)
    refuse_frequency_table(data)
    rows = summarise(data)
    step = None if resolution is None else as_number(resolution, "resolution", positive=True)
    ties = read_ties(rows if step is None else rows.on_lattice(step, limits), limits)
    ties.warn_of_point_masses()
    named = None
    set_aside: list[tuple[str, str]] = []
    if references is not None:
        kept, set_aside = covering_references(references, data, rows)
        named = [(name, law) for name, law, _ in kept]
    tally, board = choose(ties, named, criterion, bool(smooth), rng, set_aside)
    if references is not None:
        _refuse_distant_fit(tally.law, ties)
    return UnivariateDensity.of(tally, data, board)


@np.errstate(all="ignore")
def _refuse_distant_fit(law: Law, ties: Ties) -> None:
    """Cells follow the reference's quantiles, so they cannot repair one that lies elsewhere."""
    rows = ties.value_counts(200)
    distance = np.abs(
        law.cdf(rows.values) - (np.cumsum(rows.counts) - rows.counts / 2) / rows.total
    )
    # The Kolmogorov distance that chance or a point mass explains, and a fifth of the rows more.
    allowed = 0.2 + 2 * np.sqrt(ties.curve.dispersion / rows.total) + ties.point_masses.shares.sum()
    if distance.max() > allowed:
        low, high = rows.quantile([0.05, 0.95])
        raise ValueError(
            f"No reference is near the sample, which lies mostly between {low:.6g} and {high:.6g}: "
            f"the best fit misplaces {distance.max():.0%} of the rows. Give a reference the "
            "sample's location and scale, pass a family such as scipy.stats.norm to have them "
            "fitted, or leave out references."
        )
