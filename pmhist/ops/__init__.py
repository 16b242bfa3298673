"""Densities as PyTensor operations, for use with or without a PyMC model."""

from pmhist.ops import hooks  # noqa: F401  (registers the ops)
from pmhist.ops.counted import modified_histogram_logpdf, rash_logpdf
from pmhist.ops.fitted import cdf, logcdf, logpdf, logsf, ppf

__all__ = ["cdf", "logcdf", "logpdf", "logsf", "modified_histogram_logpdf", "ppf", "rash_logpdf"]
