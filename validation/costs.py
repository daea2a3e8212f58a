"""The cost model. Work is counted in elements of data, which take a few nanoseconds each."""

from bayescheck.validation.logdensity import LogDensity

# What each job may spend
WITNESS = 5e9  # a witness that is asked for by name has no limit
INTEGRATION = 4e9
SCAN = 1e9
SECOND_OPINION = 1e8  # an integral for which a settled verdict waits
SOBOL = 6e8  # importance sampling stops here, short of its target
THREE_DIMENSIONS = 5e7  # of quadrature over what remains, past which Sobol points do it
COMPILING = 3e8  # NumPy has by then spent the seconds that Numba will take
FUNNEL_GRID = 3e8
COORDINATE_ASCENT = 2e8
IMPORTANCE_SAMPLING = 1e8
NEIGHBOURING_STATES = 5e7
THOROUGH_STEP = 2e7  # of Newton's method from all starts, when a claimed mode is at stake
EXACT_DRAWS = 2e7  # each of which takes tens of evaluations
REWEIGHTING = 2e7
CONDITIONALS = 1e8  # the laws of removed variables, given each node
CLOUD = 2e8  # Sobol points for the quantiles of a Deterministic
STORED = 1e7  # numbers kept for one variable's marginal
QUICK_STEP = 2e6  # the same, when only the bulk is wanted
EXPECTATION = 2e7  # of one term of the log joint, by one rule
SCRAMBLED_POINTS = 5e6
ROUNDING_BOUNDS = 2e6
STATE_SWEEP = 1e6
SWEEP = 2e5  # of the short chains that find places to test a sampler's step
PRIOR_EXTREMES = 2e6  # of the prior draws that are searched for more such places
CONSTANTS_GRID = 3e5
INVARIANCE_BATCH = 2e5  # of simulated data held at once
OFFSETS = 2e4  # in each simulation of a sampler's step

STRUCTURE = 2e7  # what looking for variables to integrate out costs
SILENT = 3e8  # a longer job shows progress
SMALL_OVER_LARGE = 50  # a witness's budget, over its budget for a model that is past quadrature


def newton_step(density: LogDensity) -> float:
    """A Hessian by differences of the gradient, its eigenvectors, and a line search."""
    return (2 * density.dimension + 10) * (density.size + density.dimension**2 / 20)


def nuts_run(density: LogDensity) -> float:
    return 40_000 * density.size


def affordable(budget: float, each: float, least: int, most: int) -> int:
    """How many times the budget pays for `each`, kept between `least` and `most`."""
    return int(min(max(budget / each, least), most))
