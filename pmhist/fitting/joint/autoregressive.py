"""Finding the curves and funnels in a sample, and the map that straightens them."""

import numpy as np

from pmhist.fitting.joint.regression import ONE, Regression, Term
from pmhist.laws.joint.maps import AutoregressiveMap
from pmhist.numerics.arrays import Array, Indices

# Effective rows that are enough to tell which coordinates explain which.
ORDER_ROWS = 3000


def _order(y: Array, weights: Array, penalty: float) -> Indices:
    """Coordinates sorted so that those which explain others come first."""
    d, p = len(y), weights / weights.sum()

    def standardised(values: Array) -> Array:
        values = values - (values @ p)[:, None]
        return values / np.sqrt(values**2 @ p + 1e-300)[:, None]

    first = standardised(np.clip(y, -3, 3))
    square = first**2
    second = standardised(square - first * ((square * first) @ p)[:, None])
    third = standardised(first * (square - (square**2 @ p)[:, None]))
    linear = (first * p) @ first.T
    hints = ((second * p) @ first.T) ** 2 + ((third * p) @ first.T) ** 2
    hints = (hints + hints.T) / (1.001 - linear**2) + ((second * p) @ second.T - linear**2) ** 2
    hints = np.triu(hints, 1) * weights.sum() / 2
    gains = np.zeros((d, d))
    for a, b in zip(
        *np.unravel_index(np.argsort(-hints, axis=None)[: min(2 * d, 80)], hints.shape), strict=True
    ):
        if hints[a, b] > penalty:
            for parent, child in (a, b), (b, a):
                regression = Regression(y, weights, child, [parent])
                gains[parent, child] = regression.add_terms(penalty)
    lost, left, order = np.maximum(gains - gains.T, 0), list(range(d)), []
    while left:
        among = lost[np.ix_(left, left)]
        order.append(left.pop(int(np.argmin(among.sum(axis=0) - 1e-3 * among.sum(axis=1)))))
    return np.array(order)


def _common_scale(y: Array, weights: Array, penalty: float) -> int | None:
    """The coordinate that the spread of all the others follows, if there is one."""
    p = weights / weights.sum()
    centred = y - (y @ p)[:, None]
    cov = (centred * p) @ centred.T + 1e-12 * np.eye(len(y))
    own = centred / np.sqrt(np.diag(cov))[:, None]
    squares = (centred * np.linalg.solve(cov, centred)).sum(axis=0)
    others = np.sqrt(np.maximum(squares - own**2, 0))
    others -= (others @ p)[:, None]
    gains = weights.sum() / 2 * ((own * others) @ p) ** 2 / (others**2 @ p + 1e-12)
    return int(gains.argmax()) if gains.max() > penalty else None


def fit_rotation(y: Array, weights: Array) -> AutoregressiveMap:
    """A linear map whose axes are the sample's main directions of skew and kurtosis."""
    d, p = len(y), weights / weights.sum()
    whiten = np.linalg.inv(
        np.linalg.cholesky(np.atleast_2d(np.cov(y, aweights=p)) + 1e-12 * np.eye(d))
    )
    z = np.clip(whiten @ (y - (y @ p)[:, None]), -6, 6)
    third = np.hstack([(z * (p * row)) @ z.T for row in z])
    fourth = (z * (p * (z * z).sum(axis=0))) @ z.T - (d + 2) * np.eye(d)
    linear = np.linalg.eigh(third @ third.T + fourth @ fourth / (4 * d))[1].T @ whiten
    # The map's linear part keeps volumes, so the rest of the determinant goes in its scale.
    log_size = np.linalg.slogdet(linear)[1] / d
    zero, reach = np.zeros((d, 1)), np.zeros((2, d))
    return AutoregressiveMap(
        linear / np.exp(log_size), np.array([ONE]), zero, zero - log_size, reach, 1
    )


def fit_autoregression(y: Array, weights: Array, funnel: bool) -> tuple[AutoregressiveMap, float]:
    """A map that straightens standardised points, and its effective number of parameters.

    With ``funnel``, one coordinate may set the spread of the others, as a posterior's scale does.
    Taken one at a time, such slight funnels would be missed, or mistaken for curves.
    """
    d = len(y)
    # Powers say nothing true beyond the rows that they were fitted to.
    reach = np.stack([y.min(axis=1), y.max(axis=1)])
    penalty = 0.5 * np.log(weights.sum()) + 2 * np.log(d)
    stride = max(int(weights.sum()) // ORDER_ROWS, 1)
    order = _order(y[:, ::stride].copy(), weights[::stride], penalty).tolist()
    scale = _common_scale(y, weights, np.log(d) + 2) if funnel else None
    order.sort(key=lambda row: row != scale)
    linear, depth = np.eye(d), np.zeros(d, int)
    shift: dict[Term, Array] = {}
    log_scale: dict[Term, Array] = {}
    for position, row in enumerate(order):
        parents = order[:position]
        regression = Regression(y, weights, row, parents)
        if scale is not None and parents:
            widening = Regression(y, weights, row, parents, [(0, 0, scale + 1)])
            regression = widening if widening.fit > regression.fit + 1 else regression
        regression.add_terms(penalty)
        coefficients = regression.pruned()
        linear[row, parents] = -coefficients[:position]
        depth[row] = depth[linear[row] != 0].max()
        for table, terms, values in (
            (shift, regression.mean_terms, coefficients[position:]),
            (log_scale, regression.scale_terms, regression.scale_coefficients),
        ):
            for term, value in zip(terms, values, strict=True):
                table.setdefault(term, np.zeros(d))[row] += value
                depth[row] = max(
                    [depth[row], *(depth[factor - 1] + 1 for factor in term if factor)]
                )
    terms = sorted(shift | log_scale)
    shifts, log_scales = (
        np.stack([table.get(term, np.zeros(d)) for term in terms], axis=1)
        for table in (shift, log_scale)
    )
    step = AutoregressiveMap(
        linear, np.array(terms), shifts, log_scales, reach, int(depth.max()) + 1
    )
    # The constants repeat the means and scales of whatever follows, so they are not counted. The
    # other terms were picked for their size, which flatters them the more, the more there were.
    picked = sum(map(np.count_nonzero, (linear - np.eye(d), shifts[:, 1:], log_scales[:, 1:])))
    return step, min(picked * max(1, (1 + np.log(d)) / 2), picked + d * (d - 1) / 4)
