"""`ModifiedHistogram` and `RASH`: estimate a density, then do what `Fitted` does."""

from typing import Any

from numpy.typing import ArrayLike
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor

from pmhist.adapters.adapt import ReferenceLike
from pmhist.adapters.scipy import is_family
from pmhist.distributions.fitted import Fitted
from pmhist.estimators.modified import modified_histogram
from pmhist.estimators.rash import rash
from pmhist.fitting.fit import fit


class ModifiedHistogram(Fitted):
    r"""The modified histogram of a sample, with a location and a scale.

    .. math:: f(x) = g(x) \, \frac{\text{rows in the cell of } x + 1}{n / \text{cells} + 1}

    ========  ===========================================
    Support   the reference's, moved by loc and scale
    ========  ===========================================

    Parameters
    ----------
    sample : array-like
        Other rows than those the variable will explain; see `Fitted`.
    reference : distribution, optional
        The density ``g``, as `fit` takes it; by default `fit` builds one.
    cells : int, optional
        The number of cells; by default `fit` selects it.
    smooth : bool
        Steps (``False``) are the formula above exactly, and offer no gradient.
    counts : array-like, optional
        For a frequency table, the number of rows that each row of ``sample`` stands for.
    loc, scale : tensor_like
        Shift and positive stretch.
    known : bool
        Take the estimate as exact; see `Fitted`.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> errors = np.random.default_rng(0).gumbel(size=300)
    >>> with pm.Model() as model:
    ...     y = pmhist.ModifiedHistogram("y", errors, loc=pm.Normal("mu"), observed=[0.4, 2.1])
    >>> model.free_RVs
    [mu, y_loc_error]
    """

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        sample: ArrayLike,
        *,
        reference: ReferenceLike | None = None,
        cells: int | None = None,
        smooth: bool = True,
        counts: ArrayLike | None = None,
        loc: TensorLike = 0,
        scale: TensorLike = 1,
        known: bool = False,
        **kwargs: Any,
    ) -> Tensor:
        _check_not_symbolic(sample, "modified_histogram_logpdf")
        if cells is None or reference is None or is_family(reference):
            density = fit(sample, references=reference, smooth=smooth, counts=counts)
            reference = density.reference
        if cells is not None:
            density = modified_histogram(sample, reference, cells, smooth=smooth, counts=counts)
        return super().dist(density, loc=loc, scale=scale, known=known, **kwargs)


class RASH(Fitted):
    """The random average shifted histogram of a sample, with a location and a scale.

    ========  ==================================================================
    Support   the whole line if smooth; otherwise within a width of some row
    ========  ==================================================================

    Parameters
    ----------
    sample : array-like
        Other rows than those the variable will explain; see `Fitted`.
    width : float, optional
        The cell width; by default chosen by least-squares cross-validation.
    smooth : bool
        The limit over all shifts, with one row's worth of logistic tails. ``False`` is the mean of
        100 histograms, which offers no gradient and is zero away from the sample.
    counts : array-like, optional
        For a frequency table, the number of rows that each row of ``sample`` stands for.
    loc, scale : tensor_like
        Shift and positive stretch.
    known : bool
        Take the estimate as exact; see `Fitted`.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> errors = np.random.default_rng(0).gumbel(size=300)
    >>> with pm.Model() as model:
    ...     y = pmhist.RASH("y", errors, loc=pm.Normal("mu"), observed=[0.4, 2.1])
    >>> model.free_RVs
    [mu, y_loc_error]
    """

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        sample: ArrayLike,
        *,
        width: float | None = None,
        smooth: bool = True,
        counts: ArrayLike | None = None,
        loc: TensorLike = 0,
        scale: TensorLike = 1,
        known: bool = False,
        **kwargs: Any,
    ) -> Tensor:
        _check_not_symbolic(sample, "rash_logpdf")
        return super().dist(
            rash(sample, width, smooth=smooth, counts=counts),
            loc=loc,
            scale=scale,
            known=known,
            **kwargs,
        )


def _check_not_symbolic(sample: ArrayLike, remedy: str) -> None:
    if isinstance(sample, Variable):
        raise TypeError(
            "The sample is a tensor, but it is counted only once, so later changes would be "
            f"ignored. Pass its values, or use pmhist.ops.{remedy} in pm.Potential."
        )
