"""The warning that a column has a point mass."""

from pmhist.core.arrays import Array
from pmhist.core.summary import Summary
from pmhist.core.ties.reading import read_ties


def warn_of_point_masses(x: Array, names: tuple[str, ...] | None) -> None:
    """Name each column that has one."""
    for name, column in zip(names or range(len(x)), x, strict=True):
        rows = Summary.of_rows(column)
        if rows.values.size < column.size:
            read_ties(rows).warn_of_point_masses(f"Column {name!r}")
