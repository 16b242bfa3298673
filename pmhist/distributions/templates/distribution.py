"""`Templates`: a mixture of shapes that are known only through samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.pytensorf import floatX
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.templates import inputs
from pmhist.distributions.templates.family import TemplatesFamily
from pmhist.distributions.templates.template_set import TemplateSet
from pmhist.fitting.bounds import as_bounds
from pmhist.sample.histograms import as_edges, as_histogram

type Amounts = TensorLike | Sequence[TensorLike] | Mapping[str, TensorLike]


class Templates(FamilyDistribution):
    r"""A mixture of shapes that are known only through samples, each with its own uncertainty.

    .. math:: p(x) = \sum_k \text{fractions}_k \, g_k(x) \, w_k(G_k(x))

    The reference :math:`g_k` is fitted to template :math:`k`. Its cell weights :math:`w_k` are
    random, as uncertain as the template's rows leave them, and are inferred with the rest from
    the model's one new variable, ``<name>_shapes``. Counts in bins are Poisson, with the yields in
    place of the fractions; ``<name>_expected`` then holds each template's count in each bin.

    ========  ===========================================
    Support   that of any template, within ``bounds``
    ========  ===========================================

    Parameters
    ----------
    templates : list or mapping
        Each is a sample; a tuple ``(values, weights)``, whose weights may be negative; a
        histogram, as ``(counts, edges)``, ``(counts, edges, variances)`` or an object of
        boost-histogram, hist or Uproot; a `Density`; or an exact SciPy or PyMC distribution.
    fractions : tensor_like, list or mapping
        Each template's share, along the last axis. Of two templates, a scalar is the first's
        share. With binned data this argument holds the yields.
    yields : tensor_like, list or mapping, optional
        For counts in bins, each template's expected count over all the bins.
    edges : array_like, optional
        The edges of the data's bins. By default, those of ``observed`` if it is a histogram, and
        otherwise of the templates that are.
    bounds : (low, high), optional
        The range to which rows and samples were cut; either may be None. Distributions are cut
        to it too.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> rng = np.random.default_rng(0)
    >>> templates = {"signal": rng.normal(1.5, 0.6, 300), "background": rng.gamma(2, size=300)}
    >>> with pm.Model() as model:
    ...     share = pm.Uniform("share")
    ...     _ = pmhist.Templates("y", templates, share, observed=[0.4, 1.3, 1.6, 3.1])
    >>> model.free_RVs
    [share, y_shapes]
    """

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Any:
        if (histogram := as_histogram(observed)) is not None:
            if not np.array_equal(kwargs.setdefault("edges", histogram.edges), histogram.edges):
                raise ValueError("observed is a histogram whose edges are not edges. Give one.")
            inputs.check_categories(args[0] if args else kwargs.get("templates"), observed)
            observed = histogram.counts
        kwargs |= {"observed": observed, "like": observed, "prefix": name}
        # The templates are the last axis by position, whatever its name.
        kwargs = {key: inputs.unnamed(value) for key, value in kwargs.items()}
        return super().__new__(cls, name, *map(inputs.unnamed, args), **kwargs)

    @classmethod
    def dist(
        cls,
        templates: Sequence[object] | Mapping[str, object],
        fractions: Amounts | None = None,
        *,
        yields: Amounts | None = None,
        edges: ArrayLike | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        prefix: str = "templates",
        like: ArrayLike | Tensor | None = None,
        **kwargs: Any,
    ) -> Tensor:
        """The unnamed distribution, for `pymc.Censored` and the like. It needs a model.

        ``prefix`` names the variables that it adds, and ``like`` takes the observations.
        """
        # Everything that can be refused comes first, so that an error leaves the model as it was.
        pm.modelcontext(None)
        sources, values = inputs.as_sources(templates), inputs.observed_values(like)
        inputs.check_categories(templates)
        if yields is None and edges is None:
            shares = inputs.as_fractions(fractions, list(sources))
            shapes = TemplateSet.for_rows(sources, as_bounds(bounds), values)
            shapes.check_rows(values)
            masses = _add_masses(prefix, shapes)
            return FamilyDistribution.dist([TemplatesFamily(shapes), shares, *masses], **kwargs)
        if bounds is not None or not (fractions is None or yields is None):
            raise TypeError("Counts in bins take yields and edges, but no fractions or bounds.")
        amounts = inputs.as_yields(fractions if yields is None else yields, list(sources))
        edges = inputs.common_edges(sources) if edges is None else as_edges(edges)
        counts = np.zeros(edges.size - 1) if like is None else values
        inputs.check_counts(counts, edges)
        shapes = TemplateSet.for_counts(sources, edges)
        shapes.check_counts(counts)
        each = [amounts[index] * own for index, own in enumerate(_add_masses(prefix, shapes))]
        pm.Data(f"{prefix}_edges", edges)
        dims = _add_dims(prefix, template=list(sources), bin=range(counts.size))
        pm.Deterministic(f"{prefix}_expected", pt.stack(each), dims=dims)
        return pm.Poisson.dist(sum(each), **kwargs)


def _add_masses(prefix: str, templates: TemplateSet) -> list[Tensor]:
    """Each template's cell masses: constant if it is exact, and otherwise from a row of normals."""
    masses = dict(
        zip(templates.references, map(pt.constant, floatX(templates.shares)), strict=True)
    )
    if posteriors := templates.posteriors:
        modes = len(next(iter(posteriors.values())).basis)
        dims = _add_dims(prefix, estimated=list(posteriors), mode=range(modes))
        normals = pm.Normal(f"{prefix}_shapes", shape=(len(posteriors), modes), dims=dims)
        for row, (label, posterior) in enumerate(posteriors.items()):
            weights = pt.exp(floatX(posterior.mean) + normals[row] @ floatX(posterior.basis))
            masses[label] = weights / weights.sum()
    return list(masses.values())


def _add_dims(prefix: str, **coords: Sequence[str | int]) -> tuple[str, ...]:
    model = pm.modelcontext(None)
    named = {model.name_for(f"{prefix}_{dim}"): labels for dim, labels in coords.items()}
    model.add_coords(named)
    return tuple(named)
