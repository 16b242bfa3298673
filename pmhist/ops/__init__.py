"""Densities as PyTensor operations."""

from pmhist.ops import backends  # noqa: F401  (registers a rewrite)
