"""The distribution of a `Learned` outcome at chosen predictors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import ArrayLike
from xarray import DataTree

from pmhist.diagnostics import graph, groups
from pmhist.diagnostics.draws import SAMPLE_DIMS, per_draw, summarised
from pmhist.diagnostics.new_rows import RowData
from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.outcome import Outcome, between
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_probability

MOST_ENTRIES = 200_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Conditional:
    """What `conditional` returns.

    Each method gives an xarray ``Dataset``. ``draws`` holds the quantity for each ``chain``,
    ``draw`` and ``row``. ``mean``, ``lower`` and ``upper`` summarise it over the draws.
    """

    name: str
    prob: float
    _family: LearnedFamily
    _evaluate: Callable[[], Any]
    #: The coordinates of the chains, the draws and the rows, and the lengths of their axes.
    _coords: dict[str, Any]
    _sizes: dict[str, int]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the rows."""
        return tuple(self._sizes.values())[2:]

    def mean(self) -> xr.Dataset:
        """The conditional mean. It is ``loc`` unless ``center`` names a quantile."""
        return self._summary(lambda law: law.mean())

    def quantile(self, levels: ArrayLike = (0.1, 0.5, 0.9)) -> xr.Dataset:
        """The conditional quantiles, along ``level``."""
        if not np.all((np.asarray(levels) > 0) & (np.asarray(levels) < 1)):
            raise ValueError(f"levels must lie strictly between 0 and 1; got {levels!r}.")
        return self._summary(lambda law, q: law.ppf(q), level=levels)

    def density(self, values: ArrayLike | None = None) -> xr.Dataset:
        """The conditional density, along ``value``; by default at up to 200 that span most of it.

        On a step, or on a bound that has a point mass, it is the probability of that value.
        """
        if values is None:
            ends = self.quantile([0.0025, 0.9975])["draws"].median(SAMPLE_DIMS).values
            values, support = np.linspace(ends.min(), ends.max(), 200), self._family.support
            if support.step:
                values = np.unique(support.nearest_step(values, np))
        return self._summary(lambda law, y: np.exp(law.logp(y)), value=values)

    def exceedance(self, thresholds: ArrayLike) -> xr.Dataset:
        """The probability of an outcome above each threshold, along ``threshold``."""
        return self._summary(lambda law, y: np.exp(between(law, y, np.inf)), threshold=thresholds)

    def survival(self, times: ArrayLike) -> xr.Dataset:
        """The survival function: `exceedance`, along ``time``."""
        return self.exceedance(times).rename(threshold="time")

    def hazard(self, times: ArrayLike) -> xr.Dataset:
        """`density` over the chance of lasting that long, along ``time``."""
        support = self._family.support

        def hazard(law: Outcome, time: Array) -> Array:
            time = support.nearest_step(time, np) if support.step else time
            return np.exp(law.logp(time) - between(law, support.just_below(time, np), np.inf))

        return self._summary(hazard, time=times)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {size:,}" for dim, size in self._sizes.items())
        return f"Conditional law of {self.name!r} ({sizes})"

    @np.errstate(all="ignore")  # Formulas compute both sides of each choice.
    def _summary(self, formula: Callable[..., Array], **points: ArrayLike) -> xr.Dataset:
        """Apply a formula to each draw's law. ``points`` holds any second argument."""
        rows, coords, sizes = self.shape, dict(self._coords), dict(self._sizes)
        arguments = []
        for dim, values in points.items():
            values = np.asarray(values, dtype=float)
            if values.ndim > 1 or not np.isfinite(values).all():
                raise ValueError(f"Give one finite {dim}, or a vector of them.")
            coords[dim], arguments = values, [values.reshape(-1, *[1] * len(rows))]
            sizes |= {dim: values.size} if values.ndim else {}
        if (entries := np.prod(list(sizes.values()))) > MOST_ENTRIES:
            raise ValueError(
                f"That would be {entries:,} numbers, and the limit is {MOST_ENTRIES:,}. Ask for "
                "fewer rows with at=, or for fewer draws."
            )
        count = arguments[0].size if arguments else 1
        results = np.empty((sizes["chain"] * sizes["draw"], *rows, count))
        for result, params in zip(results, self._evaluate(), strict=True):
            if any(np.any(d <= 0) for d in self._family.support.distances(Parameters(*params).loc)):
                raise ValueError(
                    f"At these predictors the loc of {self.name!r} leaves its bounds in some "
                    "draws. Give loc a link, such as exp, or ask nearer to the data."
                )
            np.moveaxis(result, -1, 0)[...] = formula(self._family.law(*params), *arguments)
        draws = xr.DataArray(results.reshape(tuple(sizes.values())), coords, tuple(sizes))
        return summarised(draws, "draws", self.name, self.prob)


def conditional(
    idata: DataTree,
    model: pm.Model | None = None,
    *,
    at: graph.Predictors | None = None,
    var_name: str | None = None,
    prob: float = 0.9,
    draws: int = 1000,
) -> Conditional:
    """The density, quantiles, mean and survival of a `Learned` variable at given predictors.

    It describes the outcome before any censoring, and changes neither ``idata`` nor the model.

    Parameters
    ----------
    idata : xarray.DataTree
        What ``pm.sample`` returned.
    model : pm.Model, optional
        Its model; by default, that of the enclosing ``with`` block.
    at : mapping, DataFrame or array_like, optional
        New values for the model's ``pm.Data`` predictors, by name. A single value holds for all
        rows. The arrays that were passed as ``group`` or in ``by`` go by those names, and take
        labels. A model with one predictor takes its values alone, even if it is a plain array.
        By default, the model's own rows. Summaries such as ``x.mean()`` keep their old values.
    var_name : str, optional
        The `Learned` variable, where there are several.
    prob : float
        The probability of the equal-tailed intervals.
    draws : int
        The posterior is thinned to about this many.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> x = np.linspace(0, 1, 100)
    >>> y = np.random.default_rng(0).gamma(2, 1 + x)
    >>> with pm.Model() as model:
    ...     _ = pmhist.Learned("y", loc=pm.Normal("b", 0, 9) * pm.Data("x", x), observed=y)
    >>> idata = pm.sample(model=model)  # doctest: +SKIP
    >>> law = conditional(idata, model, at={"x": [0, 0.5, 1]})  # doctest: +SKIP
    >>> law.exceedance(5)["mean"].shape  # doctest: +SKIP
    (3,)
    """
    prob = as_probability(prob, "prob")
    model = groups.needed_model(model)
    name, node = graph.learned_node(model, var_name)
    groups.check_draws(idata, model)
    data = RowData(model, name, node)
    new = {} if at is None else data.read(at)
    rows = (data.length(new), *data.shape[1:]) if new else data.shape
    posterior = groups.thinned(idata, draws)["posterior"]
    given = data.replacements(new)
    evaluate = partial(per_draw, posterior, model, data.params, given, mode="FAST_COMPILE")
    try:
        next(evaluate())
    except ValueError as error:
        raise ValueError(
            f"The location or scale of {name!r} cannot be computed for {rows} rows. It may hold "
            "something of the old length, such as a latent value for each row or zeros(n)."
        ) from error
    coords: dict[str, Any] = {dim: posterior[dim].values for dim in SAMPLE_DIMS}
    sizes = {dim: values.size for dim, values in coords.items()}
    sizes |= {f"row_{axis}" if axis else "row": length for axis, length in enumerate(rows)}
    for variable, (key, values) in new.items():
        if variable.ndim == 1 and key not in (*sizes, "mean", "lower", "upper", "draws"):
            coords[key] = ("row", np.broadcast_to(values, rows[0]))
    return Conditional(name, prob, node.op.family, evaluate, coords, sizes)
