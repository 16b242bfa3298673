"""Saving and loading densities."""
