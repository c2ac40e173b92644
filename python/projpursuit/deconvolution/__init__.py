"""Minimum entropy deconvolution of series and images."""

from projpursuit.deconvolution._deconvolve import deconvolve
from projpursuit.deconvolution._result import Deconvolution, DeconvolutionSignificance

__all__ = ["Deconvolution", "DeconvolutionSignificance", "deconvolve"]
