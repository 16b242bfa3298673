"""Intervals so short that every candidate is nearly a parabola on each."""

from dataclasses import dataclass

import numpy as np

from pmhist.numerics.arrays import HUGE, Array, above, below, subdivide
from pmhist.selection.candidate_set import CandidateSet

# Log-densities this close are equal. Otherwise rounding would cut a shared stretch into sets.
TIE = 1e-11
# The most mass that one interval may misplace.
_TOLERANCE = 1e-7
_MOST_ROUNDS = 12
# Two rounds narrow a kink down to the tolerance. More would chase references that only touch.
_KINK_ROUNDS, _KINK_PARTS = 2, 256
_MOST_ENTRIES = 20_000_000
_DATA_NODES = 192
_ROUGH_LANDMARKS = 64


@dataclass(frozen=True, eq=False)
class Mesh:
    """Right-closed intervals: even ``nodes`` are their ends and odd ones their middles.

    ``log_pdf`` and ``cdf`` have a row for each reference and a column for each node.
    """

    nodes: Array
    log_pdf: Array
    cdf: Array


def build_mesh(candidates: CandidateSet, values: Array, rough: bool) -> Mesh:
    """A mesh over the references and the sorted ``values``.

    It is refined until no interval can misplace much mass. A ``rough`` one stays as first laid.
    """
    landmarks = np.unique(np.concatenate([law.landmarks for law in candidates.references]))
    stepped = [law for law in candidates.references if law.has_steps or not rough]
    breaks = np.concatenate([np.empty(0), *(law.breaks for law in stepped)])
    data_nodes = max(_DATA_NODES, 2 * int(candidates.cells.max()) * candidates.smooth)
    ends = np.concatenate([
        _spread(landmarks, _ROUGH_LANDMARKS) if rough else landmarks,
        _spread(values, data_nodes),
        [below(values[0])],
        candidates.upper_edges,
        # An interval one float wide holds each jump of a reference.
        breaks,
        above(breaks),
    ])  # fmt: skip
    mesh = _evaluate(candidates, np.unique(ends[np.abs(ends) < HUGE]))
    for done in range(0 if rough else _MOST_ROUNDS):
        parts = _parts_needed(candidates, mesh, find_kinks=done < _KINK_ROUNDS)
        if parts.max() == 1:
            break
        left, right = subdivide(mesh.nodes[:-1:2], mesh.nodes[2::2], parts)
        mesh = _evaluate(candidates, np.append(left, right[-1]), mesh)
    # NumPy refines faster along the nodes, and a sweep reads across the references.
    return Mesh(mesh.nodes, np.asfortranarray(mesh.log_pdf), np.asfortranarray(mesh.cdf))


def _spread(points: Array, most: int) -> Array:
    return points[np.linspace(0, points.size - 1, min(most, points.size)).round().astype(np.intp)]


def _evaluate(candidates: CandidateSet, ends: Array, known: Mesh | None = None) -> Mesh:
    if ends.size * len(candidates.references) > _MOST_ENTRIES:
        raise ValueError(
            f"References times distinct cell edges is past the limit of {_MOST_ENTRIES:,}. Try "
            "fewer references or cell counts, or criterion='kl'."
        )
    nodes = np.repeat(ends, 2)[:-1]
    nodes[1::2] = ends[:-1] / 2 + ends[1:] / 2
    if known is None:
        log_pdf, cdf = np.empty((2, len(candidates.references), nodes.size))
        new = np.arange(nodes.size)
    else:
        nearest = np.searchsorted(known.nodes, nodes)
        log_pdf, cdf = known.log_pdf.take(nearest, axis=1), known.cdf.take(nearest, axis=1)
        new = np.flatnonzero(known.nodes[nearest] != nodes)
    x = nodes[new]
    for row, reference in enumerate(candidates.references):
        log_pdf[row][new] = reference.logpdf(x)
        # The far tails hold no mass to speak of, and are costly to get right.
        cdf[row][new] = reference.cdf(x.clip(*reference.landmarks[[0, -1]]))
    return Mesh(nodes, log_pdf, cdf)


def _parts_needed(candidates: CandidateSet, mesh: Mesh, find_kinks: bool) -> np.ndarray:
    """Into how many parts to cut each interval; the errors shrink as the cube of its length."""
    first, middle, last = mesh.log_pdf[:, :-1:2], mesh.log_pdf[:, 1::2], mesh.log_pdf[:, 2::2]
    widths, mass, rises = np.diff(mesh.nodes[::2]), np.diff(mesh.cdf[:, ::2]), last - first
    bend = np.abs(rises - 2 * (middle - first)) / (1 + np.abs(rises))
    bend = np.where((first == last) & (first == middle), 0, np.fmin(bend, 1))
    steepness, most_mass = np.fmin(np.abs(rises) / 6, 1), mass.max(axis=0)
    # A crossing of any two references misplaces the mass of a third; a steep one, its own.
    error = np.maximum(most_mass * bend.max(axis=0), (mass * steepness * steepness**2).max(axis=0))
    # Two crossings inside one interval would go unseen, so none may hold much of any cell.
    finest = np.full((len(candidates.references), 1), 256)
    if candidates.smooth:
        wanted = np.clip(96 * candidates.cells, 0, 4096 + 4 * candidates.cells)
        np.maximum.at(finest[:, 0], candidates.which, wanted)
    parts = np.maximum(np.minimum(np.cbrt(error / _TOLERANCE), 16), (mass * finest).max(axis=0))
    if find_kinks:
        parts = np.maximum(parts, _parts_at_kinks(rises.T, most_mass / _TOLERANCE))
    divisible = widths > 8 * np.spacing(np.abs(mesh.nodes[2::2])) + 1e-300
    # Cutting a little more than needed saves a round.
    return np.where(divisible & (parts > 1), np.ceil(1.3 * parts), 1).astype(np.intp)


def _parts_at_kinks(rises: Array, excess: Array) -> Array:
    """The parts needed where two references cease to be proportional, as two triangles do.

    Their candidates can be equal up to that point, so the interval that holds it may misplace all
    of its mass, which is ``excess`` times the tolerance.
    """
    # On a far shorter interval, every reference would seem to rise alike.
    wide = np.flatnonzero(excess > 1e-2)
    alike = np.count_nonzero(np.diff(np.sort(rises[wide]), axis=1) <= TIE, axis=1)
    ends = wide[alike < np.maximum(np.roll(alike, 1), np.roll(alike, -1))]
    parts = np.zeros(excess.size)
    parts[ends] = np.minimum(excess[ends], _KINK_PARTS)
    return parts
