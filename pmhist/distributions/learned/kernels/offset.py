"""`centring.solve` and its gradient, with each inner loop along a block of rows."""

import numpy as np

from pmhist.distributions.learned.kernels.heights import fill_heights
from pmhist.distributions.learned.support import BEND_RATE
from pmhist.numerics.arrays import Array, inline
from pmhist.numerics.vectorised import BLOCK, fast_exp, fast_log, vector_kernel

_MOST_STEPS, _TOLERANCE = 50, 1e-10


@vector_kernel
def offset_and_gradient(
    cotangents: Array,
    targets: Array,
    sizes: Array,
    tilts: Array,
    shared: Array,
    offsets: Array,
    of_targets: Array,
    of_sizes: Array,
    of_tilts: Array,
    of_shared: Array,
    first: int,
    span: int,
    side: int,
) -> None:
    """``shared`` joins the nodes and their weights. Node ``k`` belongs to band ``k % bands``.

    The linked mean is the logarithm of a ratio of two sums over the nodes, ``above / below``.
    """
    bands, count = len(tilts), shared.size // 2
    nodes, weights = shared[:count], shared[count:]
    sign = side if side else 1
    heights = np.empty((bands + 2, BLOCK))
    values, slopes = np.empty((count, BLOCK)), np.empty((count, BLOCK))
    above, below, slope = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    odds, pull = np.empty(BLOCK), np.empty(BLOCK)
    of_shared[:] = 0

    for start in range(0, targets.size, BLOCK):
        rows = slice(start, start + BLOCK)
        target, size, offset = targets[rows], sizes[rows], offsets[rows]
        length = target.size
        fill_heights(tilts, start, length, heights)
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
                    value[i] = fast_exp(min(max(size[i] * node, -39.9), 40.0))
            for i in range(length):
                offset[i] = target[i]
            for _ in range(_MOST_STEPS):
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
                    offset[i] += step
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
        of_tilts[:, rows] = 0.0
        for k in range(count):
            height, value, own = heights[k % bands + 1], values[k], slopes[k]
            of_tilt, node, weight = of_tilts[k % bands, rows], nodes[k], weights[k]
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
            of_shared[k] += of_node
            of_shared[count + k] += of_weight


@inline
def _cubes(rate: float, size: Array, value: Array, slope: Array) -> None:
    """The cube of ``softplus(rate * size) / log(2)``, and its slope in that product."""
    for i in range(size.size):
        v = rate * size[i]
        small = fast_exp(-abs(v))
        root = (max(v, 0.0) + fast_log(1 + small)) / np.log(2)
        value[i] = root**3
        slope[i] = 3 / np.log(2) * root**2 * (1.0 if v > 0 else small) / (1 + small)
