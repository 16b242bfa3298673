"""The arguments of `Templates`, checked before anything is added to a model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable as Tensor
from pytensor.xtensor.type import XTensorVariable

from pmhist.distributions.base import blamed_on, current
from pmhist.distributions.templates.sources import Binned, Source, as_source
from pmhist.numerics.arrays import Array
from pmhist.ops.lookup import as_float
from pmhist.sample.coerce import as_floats
from pmhist.sample.histograms import categories


def as_sources(templates: Any) -> dict[str, Source]:
    """The templates by name; those of a list are numbered."""
    if not isinstance(templates, Mapping | Sequence) or not len(templates):
        raise TypeError(
            "templates must be a list of one or more templates, or a mapping from their names, "
            "as in {'signal': signal_rows, 'background': background_rows}."
        )
    items = templates.items() if isinstance(templates, Mapping) else enumerate(templates)
    sources = {}
    for label, template in items:
        with blamed_on(f"Template {str(label)!r}"):
            sources[str(label)] = as_source(template)
    return sources


def as_fractions(fractions: Any, labels: Sequence[str]) -> Tensor:
    """A simplex along the last axis. For two templates, one number is the first's share."""
    fractions = _stacked(fractions, labels, "fractions")
    if fractions.ndim == 0 and len(labels) == 2:
        fractions = pt.stack([fractions, 1 - fractions])
    example = _example(fractions, labels, "fractions")
    if example is not None and np.any(np.abs(example.sum(axis=-1) - 1) > 1e-5):
        raise ValueError(
            "fractions must sum to one, and these do not. Use pm.Dirichlet, or [p, 1 - p]. For "
            "counts in bins, pass yields=, or observed=(counts, edges)."
        )
    return pt.specify_shape(fractions, (*[None] * (fractions.ndim - 1), len(labels)))


def as_yields(yields: Any, labels: Sequence[str]) -> Tensor:
    """Each template's expected count over all the bins."""
    yields = _stacked(yields, labels, "yields")
    example = _example(yields, labels, "yields")
    if yields.ndim != 1:
        raise ValueError("yields must be a vector, with one expected count for each template.")
    if example is not None and abs(example.sum() - 1) < 1e-9:
        raise ValueError(
            "Counts in bins take yields, the expected count of each template, but these sum to "
            "one. Multiply the fractions by a variable for the total."
        )
    return yields


def common_edges(sources: Mapping[str, Source]) -> Array:
    """The edges of the templates that are histograms, for data that came without any."""
    found = [source.edges for source in sources.values() if isinstance(source, Binned)]
    if not found:
        raise ValueError(
            "yields are for counts in bins, so pass edges=, or observed=(counts, edges). For rows, "
            "pass fractions."
        )
    return min(found, key=len)


def observed_values(observed: Any) -> Array:
    """What ``observed`` holds now, flattened."""
    values = as_floats(current([] if observed is None else observed), "observations").ravel()
    if missing := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(f"observed has {missing:,} missing or infinite value(s). Drop them.")
    return values


def check_categories(templates: Any, observed: Any = None) -> None:
    """Bins are matched by position, so their labels must agree."""
    if not isinstance(templates, Mapping | Sequence):
        return
    given = templates.values() if isinstance(templates, Mapping) else templates
    found = list(dict.fromkeys(map(tuple, filter(None, map(categories, [observed, *given])))))
    if len(found) > 1:
        raise ValueError(
            f"One histogram has the categories {found[0]} and another {found[1]}. Fill them all "
            "on axes with the same categories in the same order."
        )


def check_counts(counts: Array, edges: Array) -> None:
    """Refuse what a Poisson law in each bin cannot have given."""
    if counts.size != edges.size - 1:
        raise ValueError(
            f"observed has {counts.size:,} values for {edges.size - 1:,} bins. With yields or "
            "edges it must hold one count a bin, as np.histogram(rows, edges)[0] does."
        )
    if np.any((counts < 0) | (counts % 1 != 0)):
        raise ValueError(
            "The observed counts must be whole numbers, and none negative. Pass them before any "
            "weighting or subtraction, and add what was subtracted as a template."
        )


def _stacked(amounts: Any, labels: Sequence[str], what: str) -> Tensor:
    if amounts is None:
        raise TypeError("Pass fractions for rows, or yields for counts in bins.")
    if isinstance(amounts, Mapping):
        named = {str(label): amount for label, amount in amounts.items()}
        if named.keys() != set(labels):
            raise ValueError(f"{what} has the names {list(named)}, and the templates {labels}.")
        amounts = [named[label] for label in labels]
    if isinstance(amounts, list | tuple) and any(hasattr(each, "owner") for each in amounts):
        tensors = (as_float(unnamed(each)) for each in amounts)
        return pt.stack(pt.broadcast_arrays(*tensors), axis=-1)
    return as_float(unnamed(amounts))


def unnamed(value: Any) -> Any:
    """A variable of `pymc.dims` as a plain tensor. Anything else is returned as it is."""
    return value.values if isinstance(value, XTensorVariable) else value


def _example(amounts: Tensor, labels: Sequence[str], what: str) -> Array | None:
    """One draw from the prior, of the right length. None if that is improper, as ``pm.Flat``."""
    with suppress(NotImplementedError):
        example = np.asarray(current(amounts))
        if example.shape[-1:] != (len(labels),):
            raise ValueError(
                f"There are {len(labels)} templates, but {what} has shape {example.shape}. Give "
                "one for each along its last axis, or in a list."
            )
        if np.any(example < 0) and not rvs_in_graph([amounts]):
            raise ValueError(f"{what} must not be negative, and these are {example}.")
        return example
    return None
