"""`centring.solve` and its gradient, with each inner loop along a block of rows."""

from typing import Any

import numpy as np

from pmhist.distributions.learned.centring import REACH
from pmhist.distributions.learned.kernels.heights import checked_terms, fill_heights, pull_tilts
from pmhist.distributions.learned.kernels.shared import pull_shared, shared_parts
from pmhist.distributions.learned.law import LEAST_VARIANCE
from pmhist.distributions.learned.support import BEND_RATE
from pmhist.numerics.arrays import Array, Indices, inline
from pmhist.numerics.vectorised import BLOCK, fast_exp, fast_log, vector_kernel

_MOST_STEPS, _TOLERANCE = 50, 1e-10


@vector_kernel
def offset_and_gradient(
    targets: Array,
    sizes: Array,
    masses: Array,
    form: Array,
    table: Array,
    columns: Array,
    levels: Indices,
    lattice: Array,
    settings: Array,
    cotangents: Array,
) -> Any:
    """The option is the open side. Node ``k`` of the rule belongs to band ``k % bands``.

    The linked mean is the logarithm of a ratio of two sums over the nodes, ``above / below``.
    """
    terms = checked_terms(table, columns, levels, targets.size, sizes.size)
    targets, sizes = np.ascontiguousarray(targets), np.ascontiguousarray(sizes)
    cotangents, side, bands = np.ascontiguousarray(cotangents), settings[3], table.shape[1]
    _, padded, integrals, kept = shared_parts(masses, form, lattice, settings[0], 4)
    (nodes, weights), count, sign = _rule(integrals), 2 * bands, side if side else 1
    offsets, of_table = np.empty(targets.size), np.zeros(table.shape)
    of_targets, of_sizes = np.empty(cotangents.size), np.empty(cotangents.size)
    of_nodes, of_weights = np.zeros(count), np.zeros(count)
    heights, of_tilts = np.empty((bands + 2, BLOCK)), np.empty((bands + 2, BLOCK))
    values, slopes = np.empty((count, BLOCK)), np.empty((count, BLOCK))
    above, below, slope = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    odds, pull, least, most = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)

    for start in range(0, targets.size, BLOCK):
        rows = slice(start, start + BLOCK)
        target, size, offset = targets[rows], sizes[rows], offsets[rows]
        length = target.size
        fill_heights(terms, start, length, heights)
        if side:
            above[:], below[:], slope[:] = 0.0, 0.0, 1.0
            for k in range(count):
                _cubes(side * BEND_RATE * nodes[k], size, values[k], slopes[k])
                height, value, weight = heights[k % bands + 1], values[k], weights[k]
                for i in range(length):
                    above[i] += weight * height[i] * value[i]
                    below[i] += weight * height[i]
            for i in range(length):
                offset[i] = target[i] - side * fast_log(above[i] / below[i])
        else:
            for k in range(count):
                value, node = values[k], nodes[k]
                for i in range(length):
                    value[i] = fast_exp(min(max(size[i] * node, -REACH), REACH))
            for i in range(length):
                offset[i], least[i], most[i] = target[i], target[i] - REACH, target[i] + REACH
            for _step in range(_MOST_STEPS):
                above[:], below[:], slope[:] = 0.0, 0.0, 0.0
                for i in range(length):
                    odds[i] = np.exp(offset[i])
                for k in range(count):
                    height, value, weight = heights[k % bands + 1], values[k], weights[k]
                    for i in range(length):
                        rest = 1 / (1 + odds[i] * value[i])
                        share = weight * height[i] * rest
                        above[i] += share * odds[i] * value[i]
                        below[i] += share
                        slope[i] += share * odds[i] * value[i] * rest
                moving = 0
                for i in range(length):
                    slope[i] *= 1 / above[i] + 1 / below[i]
                    step = (target[i] - fast_log(above[i] / below[i])) / slope[i]
                    least[i] = offset[i] if step > 0 else least[i]
                    most[i] = offset[i] if step < 0 else most[i]
                    is_inside = least[i] <= offset[i] + step <= most[i]
                    offset[i] = offset[i] + step if is_inside else (least[i] + most[i]) / 2
                    moving += step * step > _TOLERANCE
                if not moving:
                    break
        if not cotangents.size:
            continue

        cotangent, of_target, of_size = cotangents[rows], of_targets[rows], of_sizes[rows]
        for i in range(length):
            of_target[i], of_size[i] = cotangent[i] / slope[i], 0.0
            above[i], below[i] = -sign * of_target[i] / above[i], sign * of_target[i] / below[i]
            pull[i] = side * BEND_RATE * above[i] if side else above[i] - below[i]
        of_tilts[:] = 0.0
        for k in range(count):
            height, value, own = heights[k % bands + 1], values[k], slopes[k]
            of_tilt, node, weight = of_tilts[k % bands + 1], nodes[k], weights[k]
            if not side:
                for i in range(length):
                    rest = 1 / (1 + odds[i] * value[i])
                    value[i] = odds[i] * value[i] * rest
                    own[i] = value[i] * rest
            of_node, of_weight, bounds = 0.0, 0.0, 0.0 if side else 1.0
            for i in range(length):
                term = height[i] * (above[i] * value[i] + below[i] * (1 - bounds * value[i]))
                moved = weight * height[i] * own[i] * pull[i]
                of_tilt[i] += weight * term
                of_size[i] += moved * node
                of_weight += term
                of_node += moved * size[i]
            of_nodes[k] += of_node
            of_weights[k] += of_weight
        pull_tilts(terms, start, length, of_tilts, of_table)

    of_integrals, unmoved = _pull_rule(integrals, of_nodes, of_weights), (0.0, 0.0, 0.0, 0.0)
    of_masses, of_form = pull_shared(kept, unmoved, np.zeros(padded.size), of_integrals)
    return offsets, of_targets, of_sizes, of_masses, of_form, of_table


@vector_kernel
def _band_rule(integrals: Array, band: int) -> Any:
    """The steps of `SharedParts.rule`."""
    total = integrals[0, band]
    mean, second = integrals[1, band] / total, integrals[2, band] / total
    variance = max(second - mean**2, LEAST_VARIANCE * second)
    middle = (integrals[3, band] / total - mean * second) / (2 * variance) - mean
    return total, mean, second, variance, middle, np.sqrt(variance + middle**2)


@vector_kernel
def _rule(integrals: Array) -> tuple[Array, Array]:
    bands = integrals.shape[1]
    nodes, weights = np.empty(2 * bands), np.empty(2 * bands)
    for band in range(bands):
        total, mean, _, _, middle, radius = _band_rule(integrals, band)
        nodes[band], nodes[bands + band] = mean + middle - radius, mean + middle + radius
        weights[band] = total * (1 + middle / radius) / 2
        weights[bands + band] = total * (1 - middle / radius) / 2
    return nodes, weights


@vector_kernel
def _pull_rule(integrals: Array, of_nodes: Array, of_weights: Array) -> Array:
    bands, of_integrals = integrals.shape[1], np.empty(integrals.shape)
    for low in range(bands):
        total, mean, second, variance, middle, radius = _band_rule(integrals, low)
        high, ratio = bands + low, middle / radius
        of_both = of_nodes[low] + of_nodes[high]
        of_ratio = total * (of_weights[low] - of_weights[high]) / 2
        of_radius = of_nodes[high] - of_nodes[low] - of_ratio * ratio / radius
        of_middle = of_both + of_ratio / radius + of_radius * ratio
        of_variance = of_radius / (2 * radius) - of_middle * (middle + mean) / variance
        of_third, is_free = of_middle / (2 * variance), variance > LEAST_VARIANCE * second
        of_second = of_variance * (1.0 if is_free else LEAST_VARIANCE) - of_third * mean
        of_mean = of_both - of_middle - of_third * second - 2 * mean * of_variance * is_free
        of_total = (of_weights[low] * (1 + ratio) + of_weights[high] * (1 - ratio)) / 2
        for power, of_moment in enumerate((of_mean, of_second, of_third)):
            of_integrals[power + 1, low] = of_moment / total
            of_total -= of_moment / total * (integrals[power + 1, low] / total)
        of_integrals[0, low] = of_total
    return of_integrals


@inline
def _cubes(rate: float, size: Array, value: Array, slope: Array) -> None:
    """The cube of ``softplus(rate * size) / log(2)``, and its slope in that product."""
    for i in range(size.size):
        v = rate * size[i]
        small = fast_exp(-abs(v))
        root = (max(v, 0.0) + fast_log(1 + small)) / np.log(2)
        value[i] = root**3
        slope[i] = 3 / np.log(2) * root**2 * (1.0 if v > 0 else small) / (1 + small)
