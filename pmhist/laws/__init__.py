"""Distributions on plain arrays, behind one interface."""
