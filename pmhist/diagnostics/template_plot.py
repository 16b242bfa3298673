"""The stacked plot of a template fit, with its residuals."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import special, stats
from xarray import DataTree

from pmhist.density.plot import as_text, bar_edges
from pmhist.diagnostics import groups
from pmhist.diagnostics.draws import SAMPLE_DIMS, per_draw
from pmhist.distributions.templates.cells import closed_edges
from pmhist.distributions.templates.family import TemplatesFamily
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_probability
from pmhist.sample.histograms import as_edges

_DRAWS = 200


def plot_templates(
    idata: DataTree,
    model: pm.Model | None = None,
    *,
    var_name: str | None = None,
    edges: ArrayLike | None = None,
    prob: float = 0.9,
    axes: Sequence[Axes] | None = None,
) -> tuple[Axes, Axes]:
    """Stack the fitted templates under the data, above a panel of residuals.

    The first template is on top. The residuals are Poisson deviance residuals from the posterior
    mean, which a right model keeps mostly within two.

    Parameters
    ----------
    idata : xarray.DataTree
        What ``pm.sample`` returned.
    model : pm.Model, optional
        Needed if the data are rows; by default, the enclosing model.
    var_name : str, optional
        The `Templates` variable, where several are observed.
    edges : array_like, optional
        The bins in which to show rows. Counts keep their own.
    prob : float
        The probability of the hatched interval of the expected total.
    axes : pair of matplotlib.axes.Axes, optional
        Where to draw the stack and the residuals; by default, a new figure.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> rng = np.random.default_rng(0)
    >>> templates = {"signal": rng.normal(1.5, 0.6, 300), "background": rng.gamma(2, size=300)}
    >>> with pm.Model() as model:
    ...     _ = pmhist.Templates("y", templates, pm.Uniform("p"), observed=rng.gamma(2, size=99))
    >>> idata = pm.sample(model=model)  # doctest: +SKIP
    >>> stack, residuals = pmhist.diagnostics.plot_templates(idata, model)  # doctest: +SKIP
    """
    prob = as_probability(prob, "prob")
    name = groups.only_name(idata, var_name)
    observed = groups.observations(idata, name).ravel()
    if f"{name}_expected" in idata["posterior"]:
        if edges is not None:
            raise ValueError("The data are counts, which keep their own bins. Leave out edges.")
        draws = idata["posterior"][f"{name}_expected"].transpose(*SAMPLE_DIMS, ...)
        labels = [str(label) for label in np.asarray(draws[draws.dims[2]])]
        expected = draws.values.reshape(-1, *draws.shape[2:])
        bins, counts = np.asarray(idata["constant_data"][f"{name}_edges"]), observed
    else:
        model = groups.needed_model(model, "templates")
        groups.check_same_data(idata, model)
        bins = _bins_for(observed) if edges is None else as_edges(edges)
        labels, expected = _expected_rows(idata, model, name, bins, observed.size)
        counts = np.histogram(observed, bins)[0].astype(float)

    if axes is None:
        _, axes = plt.subplots(2, sharex=True, height_ratios=(3, 1), layout="constrained")
    top, bottom = axes
    _stack(top, closed_edges(bins), counts, labels, expected, prob)
    _residuals(bottom, closed_edges(bins), counts, expected.sum(axis=1).mean(axis=0))
    bottom.set_xlabel(as_text(name) + ("" if np.isfinite(bins).all() else " (open end bin)"))
    return top, bottom


def _expected_rows(
    idata: DataTree, model: pm.Model, name: str, edges: Array, rows: int
) -> tuple[list[str], Array]:
    """The templates' names, and their expected counts by draw, template and bin."""
    node = model[name].owner
    if not isinstance(family := getattr(node.op, "family", None), TemplatesFamily):
        raise ValueError(
            f"{name!r} is not a Templates variable, or its draws lack {name}_expected. For any "
            "other likelihood, use plot_ppc."
        )
    fractions, *masses = node.op.dist_params(node)
    fractions = fractions.reshape((-1, len(masses))).mean(axis=0)
    below = pt.stack(list(family.shares_below(pt.as_tensor(edges), fractions, *masses)))
    posterior = groups.thinned(idata, _DRAWS)["posterior"]
    draws = [each for [each] in per_draw(posterior, model, [below], mode="FAST_COMPILE")]
    return list(family.templates.references), rows * np.diff(draws)


def _bins_for(rows: Array) -> Array:
    """Even bins over the bulk; rows far beyond it go in an open bin at that end."""
    first, last = np.quantile(rows, [0.01, 0.99])
    reach = (last - first) / 4 or 1
    edges = bar_edges(rows, max(rows.min(), first - reach), min(rows.max(), last + reach))
    beyond = rows.min() < edges[0], rows.max() > edges[-1]
    edges[[0, -1]] = np.where(beyond, [-np.inf, np.inf], edges[[0, -1]])
    return edges


def _stack(
    ax: Axes, edges: Array, counts: Array, labels: Sequence[str], expected: Array, prob: float
) -> None:
    ink, means = ax.xaxis.label.get_color(), expected.mean(axis=0)
    tops = means[::-1].cumsum(axis=0)[::-1]
    for index, (label, mean, top) in enumerate(zip(labels, means, tops, strict=True)):
        text = as_text(f"template {label}" if label.isdigit() else label)
        ax.stairs(top, edges, baseline=top - mean, fill=True, color=f"C{index}", label=text)
    low, high = np.quantile(expected.sum(axis=1), [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    label = f"total, {100 * prob:g}% interval"
    ax.stairs(high, edges, baseline=low, hatch="//////", color="0.35", linewidth=0, label=label)
    # Garwood's interval of one standard deviation, which stays sensible for an empty bin.
    ends = np.nan_to_num(stats.gamma.ppf(special.ndtr([[-1], [1]]), [counts, counts + 1]))
    middles = (edges[1:] + edges[:-1]) / 2
    ax.errorbar(middles, counts, np.abs(ends - counts), fmt=".", color=ink, lw=1, label="observed")
    ax.set(ylabel="count in bin", xlim=edges[[0, -1]], ylim=(0, None))
    ax.legend(fontsize="small")


def _residuals(ax: Axes, edges: Array, counts: Array, expected: Array) -> None:
    expected = np.maximum(expected, 1e-30)
    residuals = np.sign(counts - expected) * np.sqrt(2 * np.abs(special.kl_div(counts, expected)))
    ax.axhspan(-2, 2, color="0.5", alpha=0.15, linewidth=0)
    ax.stairs(residuals, edges, fill=True, color="0.45")
    reach = max(3.5, 1.1 * np.abs(residuals).max())
    ax.set(ylabel="residual", xlim=edges[[0, -1]], ylim=(-reach, reach))
