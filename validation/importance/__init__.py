"""Importance sampling on scrambled Sobol points, for more dimensions than quadrature reaches.

`search` finds the modes. `adaptation` fits a `proposal` to them, a mixture with a `transport` for
each. `sampling` doubles its points until independent replicates agree, and checks the weights.
"""
