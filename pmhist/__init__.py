"""Modified histograms and random average shifted histograms for PyMC."""
