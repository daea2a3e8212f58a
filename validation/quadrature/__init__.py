"""Nested adaptive Chebyshev quadrature on the log scale, in up to three dimensions."""
