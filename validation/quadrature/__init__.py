"""A reference posterior for any model of up to three dimensions, by quadrature.

From the top: `driver` refuses or retries; `survey`, `ripples` and `landmarks` find the mass;
`solution` makes one `sweep` for each number, in a chart from the `atlas`; a sweep nests `lines` of
`panels`; and its outermost line, a `profile` with `tails`, is read as a `curve`.
"""

from bayescheck.validation.quadrature.driver import cost, integrate, integrate_density
from bayescheck.validation.quadrature.integral import Integral

__all__ = ["Integral", "cost", "integrate", "integrate_density"]
