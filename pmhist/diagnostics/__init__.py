"""Model checks and plots, built on ArviZ."""

from pmhist.diagnostics.band import density_band, plot_density_band

__all__ = ["density_band", "plot_density_band"]
