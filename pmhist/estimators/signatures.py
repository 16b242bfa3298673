"""Tell a type checker which kind of density an estimator makes of a sample."""

from collections.abc import Callable
from typing import Any, Concatenate, Protocol, cast, overload

from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.selection import Selection
from pmhist.density.univariate import UnivariateDensity
from pmhist.sample.intake import AnyShape, Column, Columns
from pmhist.sample.intervals import Intervals

type EitherDensity = UnivariateDensity | MultivariateDensity


class ByColumns[**P, One, Several](Protocol):
    """A function of a sample, whose result has as many columns."""

    @overload
    def __call__(self, sample: AnyShape, *args: P.args, **kwargs: P.kwargs) -> One | Several: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, sample: Column | Intervals, *args: P.args, **kwargs: P.kwargs) -> One: ...
    @overload
    def __call__(self, sample: Columns, *args: P.args, **kwargs: P.kwargs) -> Several: ...
    @overload
    def __call__(self, sample: object, *args: P.args, **kwargs: P.kwargs) -> One | Several: ...


def estimator[**P](
    function: Callable[Concatenate[Any, P], EitherDensity],
) -> ByColumns[P, UnivariateDensity, MultivariateDensity]:
    """The function itself, with the overloads of `ByColumns`."""
    return cast(Any, function)


def selector[**P](
    function: Callable[Concatenate[Any, P], object],
) -> ByColumns[P, Selection[UnivariateDensity], Selection[MultivariateDensity]]:
    """The same for `select`."""
    return cast(Any, function)
