"""Fitted densities as PyTensor operations."""
