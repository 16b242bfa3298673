"""The immutable fitted objects, and their plots."""
