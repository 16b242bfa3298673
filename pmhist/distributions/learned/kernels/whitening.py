"""`Paced`: the way back from its coordinates, the log Jacobian, and their gradient."""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.numerics.vectorised import fast_log, vector_kernel

#: Larger groups would cost more steps for the same length of trajectory.
GROUP = 4


@vector_kernel
def unwhiten_and_gradient(
    values: Array,
    sizes: Array,
    information: Array,
    own: Array,
    rotation: Array,
    of_results: Array,
    of_volumes: Array,
) -> Any:
    """``own`` is each result's prior precision at a unit spread.

    ``sizes`` and ``information`` have a line for each of ``values``, or one for all.
    """
    rotation, (lines, width), modes = np.ascontiguousarray(rotation), values.shape, own.size
    if width < modes or (width - modes) % GROUP:
        raise ValueError("A variable of Learned got another number of coordinates than it has.")
    results, volumes = np.empty((lines, modes)), np.zeros(lines)
    of_values, of_sizes, turned = np.empty(values.shape), np.zeros(sizes.shape), np.empty(modes)
    for line in range(lines):
        at, of_volume = line % len(sizes), of_volumes[line] if of_volumes.size else 0.0
        spread, ratio = sizes[at, 0], sizes[at, -1]
        for first in range(modes, width, GROUP):
            total = 0.0
            for i in range(first, first + GROUP):
                total += values[line, i]
            pull = (ratio**2 - 1) * total / GROUP
            for i in range(first, first + GROUP):
                of_values[line, i] = -of_volume * (values[line, i] + pull)
                volumes[line] -= (values[line, i] ** 2 + np.log(2 * np.pi)) / 2
            volumes[line] += fast_log(ratio) - pull * total / 2
            of_sizes[at, -1] += of_volume * (1 / ratio - ratio * total**2 / GROUP)

        turned[:] = 0.0
        for i in range(modes):
            value = values[line, i]
            for j in range(modes):
                turned[j] += value * rotation[i, j]
        # From here on, ``turned`` gives way to its gradient.
        for j in range(modes):
            prior = own[j] / spread**2
            precision = information[line % len(information), j] + prior
            results[line, j] = turned[j] / np.sqrt(precision)
            volumes[line] -= fast_log(precision) / 2
            if of_volumes.size:
                of_log = of_results[line, j] * results[line, j] + of_volume
                of_sizes[at, 0] += of_log * prior / (precision * spread)
                turned[j] = of_results[line, j] / np.sqrt(precision)
        for i in range(modes if of_volumes.size else 0):
            of_value = 0.0
            for j in range(modes):
                of_value += turned[j] * rotation[i, j]
            of_values[line, i] = of_value
    return results, volumes, of_values, of_sizes
