"""Carrying the error of a density that was estimated from a finite sample into a posterior."""
