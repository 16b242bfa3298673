"""The immutable fitted objects, and their file format."""
