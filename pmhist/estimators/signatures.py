"""Tell a type checker which kind of density an estimator makes of a sample."""

from collections.abc import Callable
from typing import Any, Concatenate, Protocol, cast, overload

from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.univariate import UnivariateDensity
from pmhist.sample.intake import AnyShape, Column, Columns
from pmhist.sample.intervals import Intervals

type EitherDensity = UnivariateDensity | MultivariateDensity


class Estimator[**P](Protocol):
    """A function of a sample, whose result has as many columns."""

    @overload
    def __call__(self, sample: AnyShape, *args: P.args, **kwargs: P.kwargs) -> EitherDensity: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(
        self, sample: Column | Intervals, *args: P.args, **kwargs: P.kwargs
    ) -> UnivariateDensity: ...
    @overload
    def __call__(
        self, sample: Columns, *args: P.args, **kwargs: P.kwargs
    ) -> MultivariateDensity: ...
    @overload
    def __call__(self, sample: object, *args: P.args, **kwargs: P.kwargs) -> EitherDensity: ...


def estimator[**P](function: Callable[Concatenate[Any, P], EitherDensity]) -> Estimator[P]:
    """The function itself, with the overloads of `Estimator`."""
    return cast(Estimator[P], function)
