"""`SharedParts` and its gradient. ``form`` holds the skew and the tail weight.

``nodes`` is `Lattice.node_table`. Masses are *padded* with a copy of each end, which spares lookups
a test for the ends.
"""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.numerics.vectorised import fast_exp, vector_kernel


@vector_kernel
def shared_parts(masses: Array, form: Array, nodes: Array, step: float, powers: int) -> Any:
    """The warp, the padded masses, the integrals of powers of ``z``, and what their pull needs."""
    nodes = np.ascontiguousarray(nodes)
    cells, bands, count = masses.size, len(nodes) - 5, nodes.shape[1]
    if nodes[1, count - 1] != cells - 1:
        raise ValueError("Learned needs one mass for each cell.")
    k, offset = np.hypot(form[0], form[1]), form[0] / form[1]
    e, gain, rate = np.arcsinh(offset), np.sinh(k) * k / form[1], 1 / (k * step)
    padded, integrals = np.empty(cells + 2), np.empty((powers, bands))
    for cell in range(cells + 2):
        padded[cell] = masses[min(max(cell - 1, 0), cells - 1)]
    z, cosh, fine, terms = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for i in range(count):
        angle = k * nodes[0, i] + e
        growth = fast_exp(abs(angle))
        cosh[i] = (growth + 1 / growth) / 2
        z[i] = (np.copysign(growth - cosh[i], angle) - offset) * (1 / gain)
    for i in range(count):
        at = np.uint32(nodes[1, i])
        own = padded[at] * nodes[2, i] + padded[at + 1] * nodes[3, i]
        fine[i] = terms[i] = own + padded[at + 2] * nodes[4, i]
    for power in range(powers):
        for band in range(bands):
            total = 0.0
            for i in range(count):
                total += terms[i] * nodes[5 + band, i]
            integrals[power, band] = total
        for i in range(count):
            terms[i] *= z[i]
    warp = gain, offset, rate, cells / 2 - rate * e
    return warp, padded, integrals, (form, warp, nodes, z, cosh, fine)


@vector_kernel
def pull_shared(kept: Any, of_warp: Any, of_padded: Array, of_integrals: Array) -> Any:
    """The gradients of the masses and of the form. It adds to ``of_padded`` on its way."""
    form, (gain, offset, rate, _), nodes, z, cosh, fine = kept
    (of_gain, of_offset, of_rate, of_origin), count = of_warp, z.size
    # The integrals' gradients make a polynomial at each node: its value and slope, by Horner.
    value, slope = np.zeros(count), np.zeros(count)
    for power in range(len(of_integrals) - 1, -1, -1):
        for i in range(count):
            slope[i] = slope[i] * z[i] + value[i]
            value[i] *= z[i]
        for band in range(of_integrals.shape[1]):
            of_integral = of_integrals[power, band]
            for i in range(count):
                value[i] += of_integral * nodes[5 + band, i]
    skew, tail = form[0], form[1]
    k, of_k, of_e = np.hypot(skew, tail), 0.0, -of_origin * rate
    for i in range(count):
        of_sinh = slope[i] * fine[i] * (1 / gain)
        of_k += of_sinh * cosh[i] * nodes[0, i]
        of_e += of_sinh * cosh[i]
        of_offset -= of_sinh
        of_gain -= of_sinh * z[i]
    for i in range(count):
        for j in range(3):
            of_padded[np.uint32(nodes[1, i] + j)] += value[i] * nodes[2 + j, i]
    of_masses, of_form = np.zeros(of_padded.size - 2), np.empty(2)
    for cell in range(of_padded.size):
        of_masses[min(max(cell - 1, 0), of_masses.size - 1)] += of_padded[cell]
    of_offset += of_e * tail / k
    of_k += of_gain * (np.cosh(k) * k + np.sinh(k)) / tail
    of_k -= (of_rate - of_origin * np.arcsinh(offset)) * rate / k
    of_form[0] = of_k * skew / k + of_offset / tail
    of_form[1] = of_k * tail / k - (of_offset * offset + of_gain * gain) / tail
    return of_masses, of_form
