"""The offset that gives a bounded outcome its mean, written once for NumPy and PyTensor.

A ``rule`` holds the nodes and the weights, along a last axis, that integrate against a row's error
law. ``side`` is `Support.open_side`.
"""

from types import ModuleType
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_grad

from pmhist.distributions.learned.support import BEND_RATE, softplus

#: Logits are held this close to their offset, so that no exponential leaves its range.
REACH = 39.0
# The linked mean is nearly linear in the offset, unless the rows crowd at both bounds.
_NEWTON_STEPS = 10


def linked_mean(
    rule: tuple[Any, Any], offset: Any, size: Any, side: int, xp: ModuleType
) -> tuple[Any, Any]:
    """The link of the mean of ``unlink(offset + bend(size * z))``, and its slope in the offset."""
    nodes, weights = rule
    v = size[..., None] * nodes
    if side:
        cubes = (softplus(side * BEND_RATE * v, xp) / np.log(2)) ** 3
        return offset + side * xp.log((weights * cubes).sum(axis=-1)), 1
    odds = xp.exp(offset[..., None] + xp.clip(v, -REACH, REACH))
    rest = 1 / (1 + odds)
    above, below, slope = ((weights * each).sum(-1) for each in (odds * rest, rest, odds * rest**2))
    return xp.log(above / below), slope * (1 / above + 1 / below)


def solve(rule: tuple[Any, Any], target: Any, size: Any, side: int, xp: ModuleType) -> Any:
    """The offset at which `linked_mean` is ``target``."""
    offset, least, most = target, target - REACH, target + REACH
    # Newton's method, with bisection where it would leave the bracket. One bound needs neither.
    for _ in range(0 if side else _NEWTON_STEPS):
        value, slope = linked_mean(rule, offset, size, side, xp)
        step = (target - value) / slope
        least, most = xp.where(step > 0, offset, least), xp.where(step < 0, offset, most)
        is_inside = (least <= offset + step) & (offset + step <= most)
        offset = xp.where(is_inside, offset + step, (least + most) / 2)
    # At the root, a last step alone has the right first derivative.
    offset = offset if xp is np else disconnected_grad(offset)
    value, slope = linked_mean(rule, offset, size, side, xp)
    return offset + (target - value if side else xp.clip((target - value) / slope, -1, 1))
