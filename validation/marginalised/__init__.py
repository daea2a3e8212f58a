"""Integrating out: a model without some of its variables, as a second log density.

- `structure.marginalise` is the way in. It chooses `block`s that are independent given the rest,
  and `density.Marginalised` adds up their log integrals.
- A `gaussian` block is a least-squares problem, whose pattern `sparsity` finds and `elimination`
  factors. A `conjugate` one has a known normalising constant, and `leaves` have mass one.
- Independent `elements` are `discrete` and summed, or `scalars` for the `trapezoid` rule.
- `laws` and `monotone` describe the removed variables and their Deterministics, given the rest.
"""
