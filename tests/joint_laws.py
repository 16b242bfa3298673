"""One small two-dimensional example of every kind of map and joint law."""

import numpy as np
from scipy import stats

from pmhist.laws.joint.flow_mixture import (
    DefensiveMixture,
    EllipticalMixture,
    FlowMixture,
    elliptical,
)
from pmhist.laws.joint.grids import GridLaw, Grids
from pmhist.laws.joint.maps import (
    AutoregressiveMap,
    RationalQuadraticSpline,
    Standardise,
    ToUnconstrained,
)
from pmhist.laws.joint.reweighted import Partition, ReweightedJoint

MEAN, COV = np.array([0.5, -0.5]), np.array([[2.0, 0.8], [0.8, 1.0]])
POINTS = np.random.default_rng(0).gamma(2.0, 0.6, size=(2, 40)) - 1

MAPS = {
    "unbound": ToUnconstrained(np.array([-2.0, -np.inf]), np.array([3.0, 3.0])),
    "standardise": Standardise(np.array([0.0, -0.5]), np.array([1.0, 0.4])),
    "warp": RationalQuadraticSpline(
        2, np.array([1]), (np.array([[-1, 0, 2], [-2, 0, 1], [1, 2, 0.7]]),), "skews"
    ),
    "bend": AutoregressiveMap(
        linear=np.array([[1.0, 0.0], [-0.3, 1.0]]),
        terms=np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1]]),
        shift=np.array([[0.1, 0.0, 0.0], [0.0, 0.0, 0.3]]),
        log_scale=np.array([[0.1, 0.0, 0.0], [0.0, 0.2, 0.0]]),
        reach=np.array([[-2.0, -2.0], [2.0, 2.0]]),
        passes=2,
    ),
}
PAIR = EllipticalMixture(
    np.array([0.3, 0.7]), np.array([[-1.0, 0.0], [0.5, 0.5]]), np.stack([COV / 3, np.eye(2) / 2])
)


def reweighted(reference, cells, smooth):
    partition = Partition(reference, cells, smooth)
    return ReweightedJoint(partition, partition.count(POINTS, np.ones(40)))


def gridded(origins, smooth):
    grids = Grids(np.array(origins), np.array([0.7, 0.9]), smooth)
    return GridLaw(grids, grids.count(POINTS, np.ones(40)), LAWS["student"] if smooth else None)


LAWS = {"student": elliptical(MEAN, COV, 5.0), "chain": FlowMixture(tuple(MAPS.values()), PAIR)}
# The floor is cut at the bounds of the chain.
INSIDE = stats.multivariate_normal(-MEAN, COV).cdf([3, 3], lower_limit=[-2, -np.inf])
LAWS["floored"] = DefensiveMixture(
    LAWS["chain"].maps,
    PAIR,
    elliptical(-MEAN, COV),
    0.2,
    INSIDE,
    np.array([[-1.99, -np.inf], [3, 3]]),
)
PAIR_ON_STUDENT = DefensiveMixture(
    (), PAIR, LAWS["student"], 0.2, 1.0, np.array(LAWS["student"].support)
)
LAWS |= {
    "floored cells": reweighted(PAIR_ON_STUDENT, (3, 2), True),
    "steps": reweighted(elliptical(MEAN, COV), (3, 4), False),
    "smooth mixture": reweighted(FlowMixture((), PAIR), (2, 5), True),
    "smooth Student": reweighted(LAWS["student"], (3, 3), True),
    "one axis": reweighted(elliptical(MEAN, COV), (1, 4), True),
    "grids": gridded([[0.0, 0.0], [0.2, 0.5]], False),
    "smooth grid": gridded([[0.0, 0.1]], True),
}
