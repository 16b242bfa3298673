"""The log density of `ErrorLaw` and its gradient, in one compiled pass over the rows.

Each inner loop runs along a block of rows, so that it becomes vector instructions.
"""

from typing import Any

import numpy as np

from pmhist.distributions.learned.kernels.heights import checked_terms, fill_heights, pull_tilts
from pmhist.distributions.learned.kernels.shared import pull_shared, shared_parts
from pmhist.distributions.learned.law import FARTHEST
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices, inline
from pmhist.numerics.vectorised import BLOCK, fast_exp, fast_log, vector_kernel

_basis = inline(spline.basis)


@inline
def _spline(before: float, own: float, after: float, t: float) -> tuple[float, float]:
    """The value and slope of a quadratic spline."""
    left, middle, right = _basis(t)
    value = before * left + own * middle + after * right
    return value, (own - before) * (1 - t) + (after - own) * t


@inline
def _split(position: float, count: int) -> tuple[Any, float]:
    """The cell of a position and the fraction of it. NaN gets a cell too."""
    whole = min(np.floor(position), count - 1.0) if position > 0 else 0.0
    return np.uint32(whole), position - whole


@inline
def _share_out(amounts: Array, fractions: Array, shares: Array) -> None:
    """Divide each amount among the three heights of a spline."""
    for i in range(amounts.size):
        left, middle, right = _basis(fractions[i])
        shares[0, i], shares[1, i] = amounts[i] * left, amounts[i] * middle
        shares[2, i] = amounts[i] * right


@vector_kernel
def logp_and_gradient(
    errors: Array,
    spreads: Array,
    masses: Array,
    form: Array,
    table: Array,
    columns: Array,
    levels: Indices,
    lattice: Array,
    settings: Array,
    cotangents: Array,
) -> Any:
    """A row's ``z`` is ``error / exp(spread)``, plus its mean if the option is one."""
    step, first, span, centring = settings[0], settings[1], settings[2], settings[3]
    terms = checked_terms(table, columns, levels, errors.size, spreads.size)
    errors, spreads = np.ascontiguousarray(errors), np.ascontiguousarray(spreads)
    weights, bands, cells = np.ascontiguousarray(cotangents), table.shape[1], masses.size
    warp, padded, integrals, kept = shared_parts(masses, form, lattice, step, 2)
    (gain, offset, rate, origin), totals, moments = warp, integrals[0], integrals[1]
    logp, of_errors, of_spreads = (
        np.empty(errors.size),
        np.empty(weights.size),
        np.empty(weights.size),
    )
    of_padded, of_integrals = np.zeros(cells + 2), np.zeros((2, bands))
    of_table = np.zeros(table.shape)
    heights, of_heights = np.empty((bands + 2, BLOCK)), np.empty((bands + 2, BLOCK))
    total, mean, shrink = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    root, angle, depth = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    place, density, slope = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    of_total, of_moment = np.empty(BLOCK), np.empty(BLOCK)
    cell, t, of_fine = np.empty(BLOCK, np.uint32), np.empty(BLOCK), np.empty(BLOCK)
    band_of, u, of_coarse = np.empty(BLOCK, np.uint32), np.empty(BLOCK), np.empty(BLOCK)
    fines, coarses = np.empty((3, BLOCK)), np.empty((3, BLOCK))
    of_gain = of_offset = of_rate = of_origin = 0.0

    for start in range(0, errors.size, BLOCK):
        rows = slice(start, start + BLOCK)
        weight = weights[rows] if weights.size else np.zeros(BLOCK)
        error, spread = errors[rows], spreads[rows]
        size = error.size
        fill_heights(terms, start, size, heights)
        total[:], mean[:] = 0.0, 0.0
        for band in range(bands):
            height, mass, moment = heights[band + 1], totals[band], centring * moments[band]
            for i in range(size):
                total[i] += height[i] * mass
                mean[i] += height[i] * moment
        for i in range(size):
            total[i] = 1 / total[i]
            mean[i] *= total[i]
            shrink[i] = fast_exp(-spread[i])
        for i in range(size):
            sinh = offset + gain * (error[i] * shrink[i] + mean[i])
            size_of_sinh = min(abs(sinh), FARTHEST)
            root[i] = np.sqrt(1 + size_of_sinh * size_of_sinh)
            angle[i] = np.copysign(fast_log(size_of_sinh + root[i]), sinh)
        for i in range(size):
            position = origin + rate * angle[i]
            inner = min(max(position, 1.0), cells - 1.0)
            depth[i] = position - inner
            place[i] = inner + np.copysign(1 - fast_exp(-abs(depth[i])), depth[i])

        # Lookups do not run on vectors, so they get loops of their own with nothing else in them.
        for i in range(size):
            cell[i], t[i] = _split(place[i], cells)
            band_of[i], u[i] = _split(min(max((place[i] - first) * (1 / span), 0.0), bands), bands)
        for i in range(size):
            for j in range(3):
                fines[j, i] = padded[np.uint32(cell[i] + j)]
                coarses[j, i] = heights[np.uint32(band_of[i] + j), i]
        for i in range(size):
            fine, fine_slope = _spline(fines[0, i], fines[1, i], fines[2, i], t[i])
            coarse, coarse_slope = _spline(coarses[0, i], coarses[1, i], coarses[2, i], u[i])
            density[i] = fine * coarse
            inverse = 1 / density[i]
            slope[i] = (fine_slope * coarse + fine * coarse_slope * (1 / span)) * inverse
            of_fine[i], of_coarse[i] = weight[i] * coarse * inverse, weight[i] * fine * inverse

        value, of_error, of_spread = logp[rows], of_errors[rows], of_spreads[rows]
        for i in range(size):
            product = density[i] * total[i] * gain * rate / root[i]
            regular = fast_log(product) - abs(depth[i]) - spread[i]
            value[i] = regular if 0 < product < np.inf else product - np.inf
        for i in range(size):
            value[i] = value[i] if abs(error[i]) < np.inf else -abs(error[i])
        if not weights.size:
            continue
        _share_out(of_fine[:size], t, fines)
        _share_out(of_coarse[:size], u, coarses)
        of_heights[:] = 0.0
        for i in range(size):
            for j in range(3):
                of_padded[np.uint32(cell[i] + j)] += fines[j, i]
                of_heights[np.uint32(band_of[i] + j), i] = coarses[j, i]
        for i in range(size):
            z = error[i] * shrink[i] + mean[i]
            pull = 0.0 if depth[i] == 0 else np.copysign(1.0, depth[i])
            of_position = weight[i] * (slope[i] * fast_exp(-abs(depth[i])) - pull)
            of_sinh = (of_position * rate - weight[i] * (offset + gain * z) / root[i]) / root[i]
            of_gain += of_sinh * z + weight[i] / gain
            of_offset += of_sinh
            of_rate += of_position * angle[i] + weight[i] / rate
            of_origin += of_position
            slope[i] = of_sinh * gain
        for i in range(size):
            of_error[i] = slope[i] * shrink[i]
            of_spread[i] = -slope[i] * shrink[i] * error[i] - weight[i]
        for i in range(size):
            of_moment[i] = slope[i] * total[i] * centring
            of_total[i] = -(slope[i] * mean[i] + weight[i]) * total[i]
        for i in range(size):
            of_heights[1, i] += of_heights[0, i]
        for i in range(size):
            of_heights[bands, i] += of_heights[bands + 1, i]
        for band in range(bands):
            height, of_height = heights[band + 1], of_heights[band + 1]
            mass, moment, of_mass_sum, of_moment_sum = totals[band], moments[band], 0.0, 0.0
            for i in range(size):
                of_height[i] += of_total[i] * mass + of_moment[i] * moment
                of_height[i] *= height[i]
                of_mass_sum += height[i] * of_total[i]
                of_moment_sum += height[i] * of_moment[i]
            of_integrals[0, band] += of_mass_sum
            of_integrals[1, band] += of_moment_sum
        pull_tilts(terms, start, size, of_heights, of_table)

    of_warp = of_gain, of_offset, of_rate, of_origin
    of_masses, of_form = pull_shared(kept, of_warp, of_padded, of_integrals)
    return logp, of_errors, of_spreads, of_masses, of_form, of_table
