"""Nested adaptive Chebyshev quadrature on the log scale, in up to three dimensions.

From the top down:

- `integrate` refuses what is out of reach and sets the accuracy, within a `budget` of evaluations.
  Its result is the `Quadrature` of `posterior`, one kind of `integrated` density.
- `survey` finds the modes that hold mass, any kinks, and the cutoffs where rounding takes over.
- `solution` integrates once for each element, in `coordinates` that put that element first.
- `outer` is the integral over that first coordinate, and `nested` those over the rest. Each pass is
  held to the `branches` that the others found.
- `adaptive` does each integral in one variable. It interpolates the log density on `panels`, and
  refines them by `subdivision`. Past the cutoffs, `tails` extrapolates a power law.
- `marginal` reads moments and quantiles from an outer integral, and `modes` locates its maxima.
- `lattice` is a quicker rule for one smooth peak, whose marginals are `sliced`.
- `nodes` are weighted points that know their own error, and `averaged` has marginals over them.

Each panel fits the *log* of the integrand, which is exact for a Gaussian. SciPy's integrators fit
the density itself, which takes many more evaluations and leaves no cdf behind. Tails are followed
over 26 orders of magnitude, and their slope decides which moments exist. Each pass finds the
evidence again on other nodes, and the differences count towards the error.

A tail within 0.002 of the power at which a moment diverges, and still bending, is taken to diverge.
In two or three dimensions, a plateau more than 150 or 50 nats under the mode is seen only if it
lies along one coordinate from it.
"""
