"""Where chains start when a likelihood has false modes."""
