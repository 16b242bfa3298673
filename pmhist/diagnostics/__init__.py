"""Model checks and plots, built on ArviZ."""
