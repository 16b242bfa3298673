"""`AnchoredPrior.logp` and its gradient, for a line of coefficients at a time."""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.numerics.vectorised import fast_exp, fast_log, vector_kernel


@vector_kernel
def prior_and_gradient(
    values: Array,
    masses: Array,
    spreads: Array,
    basis: Array,
    own: Array,
    tightness: Array,
    probes: Array,
    cotangents: Array,
) -> Any:
    """``own`` is each coefficient's precision at a unit spread, and ``tightness`` the anchors'.

    ``probes`` has the axes of the probes, of their number and weight, and of the lines. Along the
    lines, whatever has one entry is repeated.
    """
    basis, masses = np.ascontiguousarray(basis), np.ascontiguousarray(masses)
    (lines, modes), cells, count = values.shape, masses.size, len(probes)
    if basis.shape != (modes, cells):
        raise ValueError("The prior of Learned got another number of coefficients than of modes.")
    logp, of_values = np.empty(lines), np.empty(values.shape)
    of_masses, of_spreads = np.zeros(cells), np.zeros(spreads.size)
    logs, of_logs, first, second = np.empty(cells), np.empty(cells), basis[0], basis[1]
    # Under each probe: the factors that tilt the masses, their total, two means and a covariance.
    factors, moments = np.empty((count, cells)), np.empty((count, 6))

    for line in range(lines):
        logs[:], of_logs[:] = 0.0, 0.0
        for j in range(modes):
            value = values[line, j]
            for c in range(cells):
                logs[c] += value * basis[j, c]
        x = y = xx = xy = yy = 0.0  # The anchors and their Jacobian.
        at = line % probes.shape[2]
        for p in range(count):
            probe, weight, factor = probes[p, 0, at], probes[p, 1, at], factors[p]
            total = u = v = uu = uv = vv = 0.0
            for c in range(cells):
                factor[c] = fast_exp(probe * logs[c])
                mass = masses[c] * factor[c]
                total, u, v = total + mass, u + mass * first[c], v + mass * second[c]
                uu, vv = uu + mass * first[c] ** 2, vv + mass * second[c] ** 2
                uv += mass * first[c] * second[c]
            u, v = u / total, v / total
            uu, uv, vv = uu / total - u * u, uv / total - u * v, vv / total - v * v
            for j, moment in enumerate((total, u, v, uu, uv, vv)):
                moments[p, j] = moment
            x, y, weight = x + weight * u, y + weight * v, weight * probe
            xx, xy, yy = xx + weight * uu, xy + weight * uv, yy + weight * vv

        determinant, spread = xx * yy - xy * xy, spreads[line % spreads.size]
        pull, terms = cotangents[line] if cotangents.size else 0.0, 0.0
        for j in range(modes):
            normal = x if j == 0 else y if j == 1 else values[line, j]
            prior = own[j] / spread**2
            precision = prior + (tightness[line % tightness.size] if j < 2 else 0.0)
            terms += fast_log(precision / (2 * np.pi)) - precision * normal**2
            of_values[line, j] = -pull * precision * normal
            of_spreads[line % spreads.size] += pull * (normal**2 - 1 / precision) * prior / spread
        logp[line] = terms / 2 + np.log(determinant)
        if not cotangents.size:
            continue

        of_x, of_y = of_values[line, 0], of_values[line, 1]
        for p in range(count):
            probe, factor, moment = probes[p, 0, at], factors[p], moments[p]
            weight, of_crossed = probes[p, 1, at] / moment[0], pull * probe / determinant
            u, v, usual = moment[1], moment[2], yy * moment[3] - 2 * xy * moment[4] + xx * moment[5]
            for c in range(cells):
                du, dv = first[c] - u, second[c] - v
                crossed = yy * du * du - 2 * xy * du * dv + xx * dv * dv - usual
                of_mass = weight * factor[c] * (of_x * du + of_y * dv + of_crossed * crossed)
                of_masses[c] += of_mass
                of_logs[c] += of_mass * masses[c] * probe
        for j in range(modes):
            of_value = 0.0 if j < 2 else of_values[line, j]
            for c in range(cells):
                of_value += of_logs[c] * basis[j, c]
            of_values[line, j] = of_value
    return logp, of_values, of_masses, of_spreads
