"""`Whitening` with a rotation: the way back, its log Jacobian, and their gradient."""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.numerics.vectorised import fast_log, vector_kernel


@vector_kernel
def unwhiten_and_gradient(
    values: Array,
    spreads: Array,
    information: Array,
    own: Array,
    matrix: Array,
    of_results: Array,
    of_volumes: Array,
) -> Any:
    """``matrix`` rotates a line of ``values``, and its further columns give auxiliary normals.

    ``own`` is each result's prior precision at a unit spread. ``spreads`` and ``information`` have
    an entry for each line, or one for all.
    """
    matrix, lines, modes = np.ascontiguousarray(matrix), len(values), own.size
    size, width = matrix.shape
    if values.shape[1] != size:
        raise ValueError("A variable of Learned got another number of coordinates than it has.")
    results, volumes = np.empty((lines, modes)), np.zeros(lines)
    of_values, of_spreads, turned = np.empty(values.shape), np.zeros(spreads.size), np.empty(width)
    for line in range(lines):
        turned[:] = 0.0
        for i in range(size):
            value = values[line, i]
            for j in range(width):
                turned[j] += value * matrix[i, j]
        spread, of_spread = spreads[line % spreads.size], 0.0
        of_volume = of_volumes[line] if of_volumes.size else 0.0
        # From here on, ``turned`` gives way to its gradient.
        for j in range(modes, width):
            volumes[line] -= turned[j] ** 2 / 2
            turned[j] *= -of_volume
        for j in range(modes):
            prior = own[j] / spread**2
            precision = information[line % len(information), j] + prior
            results[line, j] = turned[j] / np.sqrt(precision)
            volumes[line] -= fast_log(precision) / 2
            if of_volumes.size:
                of_spread += (
                    (of_results[line, j] * results[line, j] + of_volume) * prior / precision
                )
                turned[j] = of_results[line, j] / np.sqrt(precision)
        of_spreads[line % spreads.size] += of_spread / spread
        for i in range(size if of_volumes.size else 0):
            of_value = 0.0
            for j in range(width):
                of_value += turned[j] * matrix[i, j]
            of_values[line, i] = of_value
    return results, volumes, of_values, of_spreads
