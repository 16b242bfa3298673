"""The loops of `design`: a block of rows at a time, so that no column is read from memory twice."""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.numerics.vectorised import BLOCK, fast_log, vector_kernel


@vector_kernel
def standardised(columns: Array, scaling: Array, _: Array) -> Any:
    """``scaling`` has a line for each column, as `_Scaling.table` lists it."""
    if len(columns) != len(scaling):
        raise ValueError("Learned got another number of predictors than it was built with.")
    results = np.empty(columns.shape)
    for start in range(0, columns.shape[1], BLOCK):
        for j in range(len(columns)):
            low, high, origin, is_skewed, centre, unit, farthest = scaling[j]
            column, result = columns[j, start : start + BLOCK], results[j, start : start + BLOCK]
            for i in range(result.size):
                result[i] = column[i]
            for i in range(result.size):
                x = min(max(result[i], low), high)
                x = fast_log(x - origin) if is_skewed else x
                x = min(max((x - centre) * (1 / unit), -farthest), farthest)
                result[i] = x if result[i] == result[i] else np.nan
    return (results,)


@vector_kernel
def effect_and_gradient(
    coefficients: Array, columns: Array, terms: Array, cotangents: Array
) -> Any:
    """A line of ``terms`` has the number of a column, and the coefficients of a quadratic in it."""
    if coefficients.size != len(terms):
        raise ValueError("Learned got another number of coefficients than of terms.")
    columns, cotangents = np.ascontiguousarray(columns), np.ascontiguousarray(cotangents)
    effects, of_coefficients = np.zeros(columns.shape[1]), np.zeros(len(terms))
    for start in range(0, effects.size, BLOCK):
        effect, cotangent = effects[start : start + BLOCK], cotangents[start : start + BLOCK]
        for k in range(len(terms)):
            x, own, total = columns[int(terms[k, 0]), start:], coefficients[k], 0.0
            a, b, c = terms[k, 1], terms[k, 2], terms[k, 3]
            for i in range(effect.size):
                effect[i] += own * (a + x[i] * (b + x[i] * c))
            for i in range(cotangent.size):
                total += cotangent[i] * (a + x[i] * (b + x[i] * c))
            of_coefficients[k] += total
    return effects, of_coefficients
