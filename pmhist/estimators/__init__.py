"""Estimators at given parameters: each turns counts into a density."""
