"""The file format: every record, with the forms of its fields.

These stay as they are however the classes change. They are strict because compiled kernels check
no index.
"""

import math
from typing import Any

import numpy as np

from pmhist.storage.forms import (
    FLAG,
    NULL,
    TEXT,
    Form,
    Lengths,
    Record,
    Schema,
    count,
    each,
    either,
    increasing,
    integer,
    number,
    positive,
    real,
    record,
    share,
)

VERSION = 3
# So that a small file cannot ask for much memory: the pieces of a law, and the cells of a point.
_MOST_PIECES, _MOST_TOUCHED_CELLS = 10_000_000, 1024
_MOST_SPANS = 2000

_LAWS = (
    *("log spline", "logistic", "polynomial", "mixture"),
    *("reweighted", "marginal", "foreign reference"),
)
_JOINT_LAWS = ("joint reference", "floored reference")
_LAW, _JOINT_LAW = record(*_LAWS), record(*_JOINT_LAWS)
_MAPS = each(record("standardise", "unbound", "warp", "bend"))


def _below(indices: np.ndarray, limit: Any) -> bool:
    return bool(np.all((indices >= 0) & (indices < limit)))


def _parameter(value: Any, lengths: Lengths) -> bool:
    """A recipe, or a value that cannot broadcast against another into something far larger."""
    if isinstance(value, Record | tuple):
        return record("recipe")(value, lengths)
    return np.ndim(value) < 2 or np.size(value) == 1


def _dimension(value: Any, lengths: Lengths) -> bool:
    return integer()(value, lengths) and lengths.setdefault("d", value) == value


def _spline_knots(value: Any, _: Lengths) -> bool:
    return real("3 k")(value, {}) and value.shape[1] > 1


def _spans(finite: bool) -> Form:
    """Null, or rows of low ends, high ends and counts. Only intervals may be open, or many."""

    def form(value: Any, _: Lengths) -> bool:
        return (
            real("3 k")(value, {})
            and positive("k")(value[2], {})
            and bool(np.all(value[0] <= value[1]))
            and (not finite or (np.isfinite(value).all() and value.shape[1] <= _MOST_SPANS))
        )

    return either(NULL, form)


def _pieces_fit(tally: Record) -> bool:
    gaps = np.diff(tally.keys)
    pieces = np.minimum(gaps, 2 * tally.lattice.offsets.size).sum()
    return bool(np.all(gaps > 0) and pieces <= _MOST_PIECES)


def _cells_fit(tally: Record) -> bool:
    partition, coordinates = tally.partition, tally.counts.coordinates
    split = (cells for cells in partition.cells if cells > 1)
    limits = np.array([partition.reference.components.weights.size, *split])
    return len(coordinates) == limits.size and _below(coordinates, limits[:, None])


def _density(tallies: tuple[str, ...], laws: tuple[str, ...], columns: str) -> Schema:
    return Schema(
        lambda r: r.tally.record != "given tally" or r.tally.distribution.record in laws,
        tally=record("given tally", *tallies),
        names=either(NULL, each(TEXT, columns)),
        fingerprint=either(NULL, integer()),
        scoreboard=either(NULL, record("scoreboard")),
        extent=either(NULL, each(real(), "2")),
    )


SCHEMAS = {
    "univariate density": _density(
        ("modified tally", "fit tally", "shifted tally", "spiked tally"), _LAWS, "1"
    ),
    "multivariate density": _density(
        ("joint modified tally", "joint fit tally", "joint grid tally"), _JOINT_LAWS, "d"
    ),
    "scoreboard": Schema(
        lambda r: 0 <= r.winner < len(r.names),
        criterion=TEXT,
        names=each(TEXT, "n"),
        cells=each(either(NULL, integer(), each(integer())), "n"),
        winner=integer(),
        score=number(),
        scores=number("n"),
        rows=count(),
        holdout=count(),
        splits=integer(),
        set_aside=each(each(TEXT, "2")),
        error=number(),
    ),
    "given tally": Schema(distribution=either(_LAW, _JOINT_LAW)),
    "modified tally": Schema(reference=_LAW, counts=count("n"), smooth=FLAG),
    "fit tally": Schema(
        reference=_LAW,
        counts=count("n"),
        smooth=FLAG,
        sketch=record("sketch"),
        resolution=either(NULL, positive()),
        criterion=lambda value, _: TEXT(value, _) and value in ("yatracos", "kl", "l2"),
        given_name=either(NULL, TEXT),
    ),
    "sketch": Schema(
        lambda r: r.dispersion >= 1,
        ties=_spans(finite=True),
        bins=_spans(finite=True),
        intervals=_spans(finite=False),
        dispersion=positive(),
    ),
    "shifted tally": Schema(
        _pieces_fit,
        kind=TEXT,
        lattice=record("lattice"),
        keys=integer("n"),
        counts=count("n"),
        smooth=FLAG,
    ),
    "spiked tally": Schema(
        lambda r: np.all(np.diff(r.ends.ravel()) >= 0),
        others=record("shifted tally"),
        ends=real("n 2"),
        counts=count("n"),
    ),
    "lattice": Schema(origin=real(), width=positive(), offsets=increasing("n")),
    "log spline": Schema(
        lambda r: r.knots.size > 1,
        centre=real(),
        scale=positive(),
        knots=increasing("n"),
        heights=real("n"),
        slopes=real("n"),
        low=real(),
        high=real(),
        name=TEXT,
    ),
    "logistic": Schema(loc=real(), scale=positive()),
    "polynomial": Schema(
        lambda r: r.coefficients.shape in [(r.edges.size - 1, terms) for terms in (1, 3)],
        edges=increasing("e"),
        coefficients=real("n p"),
    ),
    "mixture": Schema(weights=count("n"), parts=each(_LAW, "n")),
    "reweighted": Schema(reference=_LAW, heights=count("n"), smooth=FLAG),
    "marginal": Schema(lambda r: r.lengths.get("d", 1) == 1, maps=_MAPS, ends=each(number(), "2")),
    "foreign reference": Schema(recipe=record("recipe"), points=number("n"), logpdf=number("n")),
    "recipe": Schema(
        lambda r: all(isinstance(name, str) for name, _ in r.keywords),
        kind=TEXT,
        name=TEXT,
        arguments=each(_parameter),
        keywords=each(each(_parameter, "2")),
    ),
    "joint modified tally": Schema(
        _cells_fit, partition=record("partition"), counts=record("cell counts")
    ),
    "joint fit tally": Schema(
        lambda r: (
            _cells_fit(r)
            and len(r.cells) == 1 + r.lengths["d"]
            and _below(r.cells[0], r.partition.reference.components.weights.size)
            and _below(r.cells[1:], 64)
        ),
        partition=record("partition"),
        counts=record("cell counts"),
        cells=integer("a n"),
        weights=positive("n"),
        criterion=TEXT,
    ),
    "joint grid tally": Schema(
        lambda r: (
            len(r.counts.coordinates) == 1 + r.lengths["d"]
            and _below(r.counts.coordinates[0], len(r.grids.origins))
        ),
        kind=TEXT,
        grids=record("grids"),
        counts=record("cell counts"),
        floor=either(NULL, _JOINT_LAW),
    ),
    "cell counts": Schema(coordinates=integer("a n"), counts=count("n")),
    "grids": Schema(
        lambda r: not r.smooth or 3**r.width.size <= _MOST_TOUCHED_CELLS,
        origins=real("n d"),
        width=positive("d"),
        smooth=FLAG,
    ),
    "partition": Schema(
        lambda r: (
            min(r.cells) > 0
            and (not r.smooth or math.prod(min(n, 3) for n in r.cells) <= _MOST_TOUCHED_CELLS)
        ),
        reference=_JOINT_LAW,
        cells=each(integer(), "d"),
        smooth=FLAG,
    ),
    "joint reference": Schema(maps=_MAPS, components=record("components")),
    "floored reference": Schema(
        lambda r: 0 < r.share < 1,
        maps=_MAPS,
        components=record("components"),
        floor=_JOINT_LAW,
        share=share(),
        inside=share(),
        stand_ins=real("2 d"),
    ),
    "components": Schema(
        weights=count("n"), means=real("n d"), roots=real("n d d"), df=either(NULL, positive())
    ),
    "standardise": Schema(center=real("d"), scale=positive("d")),
    "unbound": Schema(low=real("d"), high=real("d")),
    "warp": Schema(
        lambda r: _below(r.rows, r.dim),
        dim=_dimension,
        rows=integer("n"),
        knots=each(_spline_knots, "n"),
        label=TEXT,
    ),
    "bend": Schema(
        lambda r: _below(r.terms, len(r.linear) + 1) and 0 <= r.passes <= len(r.linear),
        linear=real("d d"),
        terms=integer("n 3"),
        shift=real("d n"),
        log_scale=real("d n"),
        reach=real("2 d"),
        passes=integer(),
    ),
}
