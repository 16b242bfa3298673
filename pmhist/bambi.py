"""`Learned` as a family for Bambi, which ``pip install "pmhist[bambi]"`` adds."""

from collections.abc import Iterator
from typing import Any

import bambi
import formulae
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from bambi.families.univariate import Gaussian, UnivariateFamily
from bambi.utils import get_aliased_name
from pytensor.tensor import TensorConstant
from pytensor.tensor import TensorVariable as Tensor

from pmhist.diagnostics.draws import SAMPLE_DIMS, per_draw
from pmhist.distributions import Learned
from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.learned.data import data_beneath
from pmhist.distributions.learned.family import Parameters
from pmhist.distributions.learned.recording import as_whole
from pmhist.distributions.learned.support import Support
from pmhist.fitting.bounds import as_bounds
from pmhist.numerics.arrays import Seed

_ROWS = "__obs__"
_DEFAULT_LINKS = {(-np.inf, np.inf): "identity", (0, np.inf): "log", (0, 1): "logit"}


def family(
    *,
    bounds: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    link: str | bambi.Link | None = None,
    by: str | None = "auto",
    **options: Any,
) -> bambi.Family:
    """A Bambi family whose errors are learned, and whose ``mu`` is the mean.

    Parameters
    ----------
    bounds, resolution
        As in `pmhist.Learned`.
    link : str or bambi.Link, optional
        By default the identity without bounds, the logarithm for ``(0, None)``, and otherwise
        whichever logit or logarithm keeps the mean inside them.
    by : "auto" or None
        Whether spread and shape may change with the formula's terms and grouping factors.
    **options
        Other arguments of `pmhist.Learned`, such as ``center``.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, pmhist.bambi
    >>> visits = pd.DataFrame({"count": [0, 2, 1, 7, 0, 3], "age": [23, 35, 41, 67, 19, 52]})
    >>> counts = pmhist.bambi.family(bounds=(0, None), resolution=1)
    >>> bmb.Model("count ~ age", visits, family=counts).family.link["mu"].name
    'log'
    """
    if by not in ("auto", None) or {"group", "sample", "lower", "upper", "scale"} & options.keys():
        raise ValueError(
            'In Bambi the rows come from the formula, so by is "auto" or None. For group, sample, '
            "scale or censoring, use pmhist.Learned in a PyMC model."
        )
    low, high = as_bounds(bounds)
    options |= {"bounds": bounds, "resolution": resolution}

    def response(name: str, *, mu: Tensor, sigma: Tensor | None = None, **kwargs: Any) -> Tensor:
        model = pm.modelcontext(None)
        before, terms = set(model.free_RVs), _terms(mu, model) if by else None
        variable = Learned(name, loc=mu, scale=sigma, by=terms, **options, **kwargs)
        own = variable.owner.op.family.support
        if (own.low, own.high) != (low, high):
            raise ValueError(f"The link needs bounds that are steps: ({own.low:g}, {own.high:g}).")
        for added in (rv for rv in model.free_RVs if rv not in before):
            _name_dimensions(added, model)
        return variable

    link = link or _DEFAULT_LINKS.get((low, high)) or _link_within(Support(low, high))
    if np.isfinite([low, high]).any() or link != "identity":
        return _LearnedFamily("learned", bambi.Likelihood("Learned", ["mu"], "mu", response), link)
    likelihood = bambi.Likelihood("Learned", ["mu", "sigma"], "mu", response)
    real = _Real("learned", likelihood, {"mu": link, "sigma": "log"})
    real.set_default_priors({"sigma": bambi.Prior("HalfNormal", sigma=1)})
    return real


class _LearnedFamily(UnivariateFamily):
    """Bambi predicts ``mu`` itself. The rest of each row's law is read from the PyMC model."""

    def check_string_link(self, link_name: str, param_name: str) -> bambi.Link:
        return bambi.Link(link_name)

    @staticmethod
    def transform_backend_kwargs(kwargs: dict[str, Any]) -> dict[str, Any]:
        if np.ndim(kwargs["observed"]) > 1:
            raise ValueError(
                "This family takes a plain response, not a censored, truncated or weighted one. "
                "Use pmhist.Learned with pmhist.Intervals in a PyMC model."
            )
        return kwargs

    def posterior_predictive(
        self, model: bambi.Model, posterior: Any, random_seed: Seed, **kwargs: Any
    ) -> xr.DataArray:
        return _evaluate(model, posterior, kwargs.get("data"), None, random_seed)

    def log_likelihood(
        self, model: bambi.Model, posterior: Any, data: pd.DataFrame | None, **kwargs: Any
    ) -> xr.DataArray:
        term = model.response_term
        values = term.data if data is None else term.evaluate_new_data(data)
        return _evaluate(model, posterior, data, np.ravel(values), None)


class _Real(_LearnedFamily, Gaussian):
    """Bambi puts its default priors in the response's units only for a kind of `Gaussian`."""


def _link_within(support: Support) -> bambi.Link:
    return bambi.Link(
        "bounded",
        lambda mu: support.link(support.distances(mu), np),
        lambda eta: support.unlink(eta, np),
        lambda eta: support.unlink(eta, pt),
    )


def _terms(mu: Tensor, model: pm.Model) -> dict[str, np.ndarray]:
    """The design matrix, offsets and group indices that Bambi has put beneath the mean."""
    rows = len(model.coords[_ROWS])
    arrays = (each.data for each, _ in data_beneath(mu, model) if isinstance(each, TensorConstant))
    varying = (each for each in arrays if each.shape[:1] == (rows,) and np.ptp(each, axis=0).any())
    return {f"term{number}": each for number, each in enumerate(varying, 1)}


def _name_dimensions(variable: Tensor, model: pm.Model) -> None:
    """Bambi drops from its trace every variable with a dimension that the model does not know."""
    if variable.name not in model.named_vars_to_dims:
        lengths = variable.shape.eval(mode="FAST_COMPILE")
        coords = {f"{variable.name}_dim_{axis}": range(n) for axis, n in enumerate(lengths)}
        model.add_coords(coords)
        model.named_vars_to_dims[variable.name] = tuple(coords)


def _evaluate(
    model: bambi.Model, posterior: Any, data: pd.DataFrame | None, values: Any, rng: Seed
) -> xr.DataArray:
    """The log-likelihood of ``values`` in each draw and row, or without them a predictive draw."""
    if not model.built:
        model.build()
    backend, name = model.backend.model, get_aliased_name(model.response_term)
    node, swaps, drawn = backend[name].owner, {}, {}
    params = Parameters(*node.op.dist_params(node))
    for key, parameter in model.conditional_parameters.items():
        drawn[key] = pt.vector(parameter.alias or key)
    params = params._replace(loc=drawn["mu"], scale=drawn.get("sigma", params.scale))
    if data is not None:
        pairs = list(_old_and_new(model, data))
        for shared in (each for each in backend.data_vars if each.name.startswith(f"{name}_by_")):
            held = shared.get_value()
            new = next(
                new for old, new in pairs if old.shape == held.shape and np.allclose(old, held)
            )
            swaps[shared] = pt.as_tensor(new.astype(shared.dtype))
    rv = FamilyDistribution.dist([node.op.family, *params])
    if values is not None and node.op.family.is_whole:
        values = as_whole(values, 1, backend)
    output = rv if values is None else pm.logp(rv, values, warn_rvs=False)
    seed = np.random.default_rng(rng).integers(2**30)
    results = per_draw(
        posterior, backend, [output], swaps, drawn.values(), random_seed=seed, mode="FAST_COMPILE"
    )
    coords = {dim: posterior[dim].values for dim in (*SAMPLE_DIMS, _ROWS)}
    return xr.DataArray(np.reshape(list(results), [*map(len, coords.values())]), coords)


def _old_and_new(model: bambi.Model, data: pd.DataFrame) -> Iterator[tuple[Any, Any]]:
    """Each array that `_terms` can find, and what it is for new rows."""
    mean = model.parameters["mu"]
    common = mean.design.common and mean.design.common.evaluate_new_data(data)
    if mean.common_terms:
        old = np.column_stack([term.data for term in mean.common_terms.values()])
        new = np.column_stack([common[name] for name in mean.common_terms])
        is_centred = mean.intercept_term is not None and model.center_predictors
        yield old - is_centred * old.mean(axis=0), new - is_centred * old.mean(axis=0)
    for name, term in mean.offset_terms.items():
        yield np.ravel(term.data), np.ravel(common[name])
    for term in mean.group_specific_terms.values():
        # Bambi has already refused any new group that it was not asked to sample.
        before = formulae.config["EVAL_UNSEEN_CATEGORIES"]
        formulae.config["EVAL_UNSEEN_CATEGORIES"] = "silent"
        try:
            levels = term.term.factor.eval_new_data(data)
        finally:
            formulae.config["EVAL_UNSEEN_CATEGORIES"] = before
        yield term.group_index, np.where(levels.any(axis=1), levels.argmax(axis=1), -1)
        yield term.predictor, term.term.expr.eval_new_data(data)
