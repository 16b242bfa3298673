"""Model checks and plots, built on ArviZ."""

from pmhist.diagnostics.band import density_band, plot_density_band
from pmhist.diagnostics.checks import check
from pmhist.diagnostics.comparison import compare
from pmhist.diagnostics.conditionals import Conditional, conditional
from pmhist.diagnostics.plots import plot_ppc, plot_ratio
from pmhist.diagnostics.quantile_plot import plot_quantiles
from pmhist.diagnostics.report import Finding, Report
from pmhist.diagnostics.survival import plot_survival
from pmhist.diagnostics.template_plot import plot_templates

__all__ = [
    "Conditional",
    "Finding",
    "Report",
    "check",
    "compare",
    "conditional",
    "density_band",
    "plot_density_band",
    "plot_ppc",
    "plot_quantiles",
    "plot_ratio",
    "plot_survival",
    "plot_templates",
]
