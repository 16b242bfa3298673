"""A column's bar chart of counts, cut into layers that were each recorded to one precision.

Rows rounded to a step stand on evenly spaced values. So, going up a bar, each layer belongs to the
step at which the nearest bars that tall stand evenly around it. A stray row is a bar one row tall,
and can affect no more than one row of each neighbour. Spacing need only be even locally, which
covers logarithms of counts and deflated wages too.
"""

import math
from typing import NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array, Indices, inline, kernel
from pmhist.sample.ties.bars import SAME_STEP, Bars

# Gaps this share apart are surely two steps. A sharp limit would let one row change a whole bar.
_ANOTHER_STEP = 0.1
# The greatest ratio of two gaps that are even. Those of log 1, log 2 and log 3 differ by 1.71.
_UNEVEN = 1.7537
# Square roots of equal Poisson counts differ by 0.71, so this much is no sign of a coarser step.
_CHANCE = 1.2
# Peers that each hold this share of the rows are more than strays or an imputed value.
_COMMON = 0.015, 0.03
# Each layer ends at least so many times as high as the one below, which bounds the work.
_GROWTH = 1.2


class Layers(NamedTuple):
    """The bar that each layer is part of, its rows, its steps on both sides, and its peers' height.

    The last layers are the tops of all the bars, in order: what is left above any peers.
    """

    bars: Indices
    rows: Array
    steps: Array
    levels: Array

    @classmethod
    def of(cls, bars: Bars, walls: Array) -> "Layers":
        rows, size, tied = bars.rows, bars.rows.size, np.flatnonzero(bars.is_tie)
        cut = _cut(bars.ends, bars.heights, tied, rows.sum(), bars.are_few).T
        owners, thickness, steps, levels = cut[0].astype(np.intp), cut[1], cut[2:4], cut[4]
        left = np.maximum(rows - np.bincount(owners, thickness, size), 0)
        # A top takes a mean of the steps of the thickest layers under it. Its own gaps count as a
        # layer a twentieth as thick as it is, so that no sliver decides.
        is_firm = (levels > bars.stray_height) | (bars.heights[owners] <= bars.stray_height)
        votes, gaps = is_firm * thickness**2, bars.gaps(walls)
        total = np.bincount(owners, votes, size)
        means = np.exp([np.bincount(owners, votes * np.log(side), size) for side in steps] / total)
        means = means * (gaps / means) ** ((gaps > 0) / (1 + total * (20 / left) ** 2))
        return cls(
            np.append(owners, np.arange(size)),
            np.append(thickness, left),
            np.hstack([steps, np.where(total > 0, means, gaps)]),
            np.append(levels, np.zeros(size)),
        )

    def main_steps(self) -> tuple[Array, Array]:
        """The step of each bar's thickest layer, and the rows that have it on both sides."""
        order = np.lexsort((self.rows, self.bars))
        main = self.steps[0, order[np.cumsum(np.bincount(self.bars)) - 1]]
        misses = np.nan_to_num(np.abs(self.steps / main[self.bars] - 1).max(axis=0), nan=1)
        sureness = np.interp(misses, [SAME_STEP, _ANOTHER_STEP], [1, 0])
        return main, np.bincount(self.bars, self.rows * sureness)


@kernel
def _cut(ends: Array, heights: Array, tied: Indices, rows: float, few: float) -> Array:
    """The layers of each tied value from the bottom up, which may stop short of its height.

    ``ends`` has a row for the low ends of the bars and one for the high. A row of the result has
    the value's index, the layer's thickness, its steps to the left and the right, and the height
    of the shorter of the two peers that showed them. The share ``few`` of a bar stays at the first
    step that common values show.
    """
    most = 0
    for own in tied:
        most += int(min(math.log(heights[own]) / math.log(_GROWTH), heights[own])) + 4
    layers, made = np.empty((most, 5)), 0
    peers = np.empty(4, np.intp)
    for own in tied:
        peers[0], peers[1], peers[2], peers[3] = own - 1, own - 2, own + 1, own + 2
        height, left, floor, below, kept = heights[own], heights[own], 0.0, 0.0, 0.0
        while left > 0 and floor < height:
            shortest = _move_to_taller(heights, peers, floor)
            before, after, one, other = _even_gaps(ends, own, peers)
            if before == np.inf:
                floor = shortest
                continue
            level = min(heights[one], heights[other])
            if shortest < level / 4:  # Above so short a bar, a peer that it hides may do better.
                level = shortest
            fine = layers[made - 1, 2] if below else 0.0
            if below and abs(layers[made - 1, 3] - fine) < SAME_STEP * fine:
                stays = left * _shoulders(ends, heights, own, fine, min(before, after))
                layers[made - 1, 1] += stays
                left -= stays
            taken = left * min((level - below) / (height - below), 1.0)
            keep = few * min(max((level / rows - _COMMON[0]) / (_COMMON[1] - _COMMON[0]), 0.0), 1.0)
            taken, kept = taken + (left - taken) * (keep - kept) / (1 - kept), keep
            if math.sqrt(height) - math.sqrt(level) < _CHANCE or keep == 1:
                taken = left
            layers[made, 0], layers[made, 1], layers[made, 4] = own, taken, level
            layers[made, 2], layers[made, 3] = before, after
            left, below, floor = left - taken, level, max(_GROWTH * level, level + 0.99)
            made += 1
    return layers[:made]


@kernel
def _move_to_taller(heights: Array, peers: Indices, floor: float) -> float:
    """Move two peers each way out to the nearest bars over ``floor``; return the least height."""
    shortest = np.inf
    for k in range(4):
        way = -1 if k < 2 else 1
        if k % 2 and (peers[k] - peers[k - 1]) * way <= 0:
            peers[k] = peers[k - 1] + way
        while 0 <= peers[k] < heights.size and heights[peers[k]] <= floor:
            peers[k] += way
        if 0 <= peers[k] < heights.size:
            shortest = min(shortest, heights[peers[k]])
    return shortest


@kernel
def _even_gaps(ends: Array, own: int, peers: Indices) -> tuple[float, float, int, int]:
    """The gaps beside a value in the closest even row that it forms with two peers, and those two.

    Passing over a peer lets an imputed mean stand among rounded values without disturbing them.
    """
    best, least = (np.inf, np.inf, 0, 0), np.inf
    for j in range(3):
        for k in range(j + 1, 4):
            one, other = peers[j], peers[k]
            if min(one, other) < 0 or max(one, other) >= ends.shape[1]:
                continue
            is_between = j < 2 <= k
            near, far = _gap(ends, own, one), _gap(ends, own if is_between else one, other)
            # Of two rows about as close, the more even wins, or that with the value in the middle.
            ratio = max(near, far) / min(near, far)
            span = max(near, far) * math.sqrt(ratio) * (1 if is_between else 1.9)
            span *= 1 + 1e-4 * (j + k)  # The tilt settles exact ties the same way in any units.
            if ratio < _UNEVEN and span < least:
                best, least = (near, far if is_between else near, one, other), span
    return best


@kernel
def _shoulders(ends: Array, heights: Array, own: int, fine: float, coarse: float) -> float:
    """From 0 to 1, how surely a bar is part of a real peak, and no favourite of a coarser step.

    A favourite leaves the bars one fine step away no taller than those halfway to the next.
    """
    adjacent = halfway = 0.0
    for way in (-1, 1):
        tallest = 0.0
        for k in range(own + way, -1 if way < 0 else heights.size, way):
            distance = _gap(ends, own, k)
            if distance > 0.6913 * coarse:
                break
            if abs(distance - fine) < SAME_STEP * fine:
                adjacent += heights[k]
            if distance > 0.3087 * coarse:
                tallest = max(tallest, heights[k])
        halfway += tallest
    # They must be taller than chance explains, and not be dwarfed by the bar itself.
    surely = 2 * (math.sqrt(adjacent) - math.sqrt(1.2 * halfway + 4))
    return min(max(min(surely, 10 * adjacent / heights[own] - 1), 0.0), 1.0)


@inline
def _gap(ends: Array, one: int, other: int) -> float:
    return ends[0, max(one, other)] - ends[1, min(one, other)]
