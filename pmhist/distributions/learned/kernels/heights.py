"""The first step of each loop: from a block of rows' tilts to the heights of their bands."""

from pmhist.numerics.arrays import Array, inline
from pmhist.numerics.vectorised import fast_exp


@inline
def fill_heights(tilts: Array, start: int, size: int, heights: Array) -> None:
    """Line ``band + 1`` gets that band. Repeating the end ones spares lookups a test for them."""
    bands = len(tilts)
    for band in range(bands):
        tilt, height = tilts[band, start : start + size], heights[band + 1]
        for i in range(size):
            height[i] = fast_exp(tilt[i])
    for i in range(size):
        heights[0, i], heights[bands + 1, i] = heights[1, i], heights[bands, i]
