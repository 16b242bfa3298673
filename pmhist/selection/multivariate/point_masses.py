"""The warning that a column has a point mass."""

import warnings

import numpy as np

from pmhist.core.arrays import Array


def warn_of_point_masses(x: Array, names: tuple[str, ...] | None) -> None:
    """Name each continuous column in which one value is far more common than the others."""
    for name, column in zip(names or range(len(x)), x, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if (
            counts.max() > max(0.05 * column.size, 20 * np.sort(counts)[:-1].mean())
            and len(values) > 10
        ):
            warnings.warn(
                f"Column {name!r} has a point mass: {counts.max() / column.size:.0%} at "
                f"{values[counts.argmax()]:.10g}. It gets a narrow ridge, which makes a poor "
                "likelihood. Consider a hurdle model, or fit the other rows.",
                stacklevel=4,
            )
