"""The one way to evaluate a PyMC model: its log density, its peaks and its draws."""

from bayescheck.validation.density.density import Density

__all__ = ["Density"]
