"""A reference posterior for any model of up to three dimensions, by quadrature."""

from bayescheck.validation.quadrature.driver import cost, integrate, integrate_density
from bayescheck.validation.quadrature.integral import Integral

__all__ = ["Integral", "cost", "integrate", "integrate_density"]
