"""Where chains start when a likelihood or a prior has separate peaks."""
