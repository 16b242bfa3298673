"""The offset that gives a bounded outcome its mean, written once for NumPy and PyTensor.

A ``rule`` holds the nodes and the weights, along a last axis, that integrate against a row's error
law. ``side`` is `Support.open_side`.
"""

from types import ModuleType
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_grad

from pmhist.distributions.learned.support import BEND_RATE, softplus

# The linked mean is nearly linear in the offset. These reach 1e-8 for sizes up to ten.
_NEWTON_STEPS = 8


def linked_mean(
    rule: tuple[Any, Any], offset: Any, size: Any, side: int, xp: ModuleType
) -> tuple[Any, Any]:
    """The link of the mean of ``unlink(offset + bend(size * z))``, and its slope in the offset."""
    nodes, weights = rule
    v = size[..., None] * nodes
    if side:
        cubes = (softplus(side * BEND_RATE * v, xp) / np.log(2)) ** 3
        return offset + side * xp.log((weights * cubes).sum(axis=-1)), 1
    odds = xp.exp(offset[..., None] + xp.clip(v, -40, 40))
    rest = 1 / (1 + odds)
    above, below, slope = ((weights * each).sum(-1) for each in (odds * rest, rest, odds * rest**2))
    return xp.log(above / below), slope * (1 / above + 1 / below)


def solve(rule: tuple[Any, Any], target: Any, size: Any, side: int, xp: ModuleType) -> Any:
    """The offset at which `linked_mean` is ``target``."""
    offset = target
    for _ in range(1 if side else _NEWTON_STEPS):
        # At the root, the last step alone has the right first derivative.
        offset = offset if xp is np else disconnected_grad(offset)
        value, slope = linked_mean(rule, offset, size, side, xp)
        offset = offset + (target - value) / slope
    return offset
