"""The references that users may pass, from SciPy and PyMC, as laws."""
