"""Densities in several dimensions, written once for NumPy and PyTensor.

Points are stored in columns throughout: an array of ``n`` points has shape ``(d, n)``, so that
every operation runs along the long axis. ``xp`` is ``numpy`` or ``pytensor.tensor``.
"""
