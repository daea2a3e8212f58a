"""Integrating out: a model without some of its variables, as a second log density.

`structure.marginalise` is the way in. It chooses `block`s that are independent given the rest, and
`density.Marginalised` adds up their integrals.
"""
