"""Every tolerance that enters a verdict, with its reason. Errors are in posterior sds or nats."""

from statistics import NormalDist

# Chance

FALSE_ALARM_BUDGET = 1e-3  # how often it may call a right claim wrong, over all of a report's tests
POWER = 1.28  # an error this many standard errors past the threshold is caught nine times in ten
SURELY = 3  # standard errors, by which a measured error must stay inside what the user allows


def bonferroni(tests: int, budget: float = FALSE_ALARM_BUDGET) -> float:
    """The |z| that any of so many two-sided tests passes by chance at most `budget` of the time."""
    return -NormalDist().inv_cdf(budget / 2 / tests)


# What counts as a difference

FLOOR = 1e-7  # one that moves no mean, sd, probability or evidence by this much is rounding
FITTED = 1e-9  # a closed form that we fit is held to this, so that it can serve as a reference
HIGHEST_FLOOR = 1e-6  # ill-conditioning may raise the floor, but never above a slip that we promise
COARSEST = 0.05  # an exact test whose tolerance is wider than this vouches for nothing
REACH = 2.5  # a mean that is δ off moves the log density by up to about 2.5 δ in the bulk
SLIVER = 2e-8  # supports whose ends are this close differ by less than the floor
UNIT_MASS = 1e-6  # in a prior's log mass: a constant typed to seven digits still normalises it
FARTHEST = 1e3  # an sd that is decided further out than this is as good as infinite
VAGUE_MEAN = 1e4  # an sd this many times the bulk's width is no unit for a mean's error

# Where there is no mass to speak of, in nats below the bulk

LIGHTEST_MODE = 14  # a millionth of the mass: no chain is started there
DEEPEST_EDGE = 30  # even a Cauchy tail holds under 1e-6 there, so no edge is looked for
DEEPEST_START = 50  # a mode a billion times as wide would still be negligible, so none is sought

# Rounding

EPSILON = 2.0**-52
SAFETY = 16  # over a first-order bound, for special functions and for the claim's own rounding
MARGIN = 10  # over a numerical method's own estimate of its error
LUCK = 3  # over a bound from replicates: twelve standard errors, passed once in a hundred million
ROUNDINGS = 8  # that a textbook formula puts into one parameter
INVERSION_TAILS = 100  # how much more an inverse's error moves the tails than the bulk
WORST_INVERSION = 1e-3  # beyond this an inverse is too poor to be called right
WORST_SINGLE_INVERSION = 1e-2  # the same, in float32
EXTREMES = 64  # the largest of many rounding errors, against a typical one
PLAIN = 1e-3  # in nats; a model's spike, or a formula's drift at its edge, that is not noise
GROSS = 0.5  # no rounding excuses a larger error
SMALLEST = 1e-250  # a formula that rescales a smaller value loses its digits to underflow
MOST_UNTESTED = 0.05  # the share of the bulk at which a formula may saturate, as 0 × log 0 does
TWO_ROUTES = 1e-9  # relative; a family's two routes to one log density lose up to six digits

# Formulas, at small and well-scaled cases

FORMULA_GAP = 1e-6  # in nats over some draws, which is about what a shift of 1e-7 sd makes
FORMULA_NOISE = 1e-7  # a parameter that a jitter of its terms moves by more is no counterexample
FORMULA_ROUNDING = 1e-11  # of the log density's size
FORMULA_DEPTH = 200  # in nats; a point so far below the others, on both sides, is of no account
JITTER = 1e-13  # far enough above rounding that it cannot itself be rounded away

# Samplers' steps and mean-field factors

EXTREME = 1e100  # a square beyond this, or below its inverse, is near the end of floating point
SUBNORMAL = -760, -690  # the logs of densities that keep only some of their digits
LEAST_TESTED = 0.25  # the share of the cases in which a move must test its ratio
ON_A_BOUND = 1e-12  # the mass of a factor that may round onto its bound, and be left out

# Modes

SAME_MODE = 1e-2  # nearer than this to a located mode there is no other, so a claim is simply off
LEAST_DIP = 1e-4  # in nats; Newton's method stops within this of a mode, so less is no valley
LEAST_RISE = 1e-3  # in nats; a climb that ends less above the best mode has found no better one
CLEAR = 100  # times the bound on rounding, for a dip or a rise far from the bulk to be real
LEVEL = 1e-5  # of the floor, in nats: a formula's own rounding may raise it so much near its mode
ROUGHEST_MODE = 1e-4  # a mode that differences place no better than this has no Hessian to test

# Draws

RHAT_LIMIT = 1.02  # over hundreds of healthy variables the largest passes the usual 1.01 by chance
LEAST_ESS = 200  # below it a standard error is itself too uncertain
MOST_KURTOSIS = 30  # above it a few draws carry the variance, and a mean has no standard error
GAIN = 1.5  # the most that a test's statistic moves for each sd that a mean or an sd is off
LEAST_WEIGHTED_ESS = 0.05  # of the draws, for importance weights to be trusted
HEAVIEST_WEIGHT = 0.005  # above it a few importance weights rule the sum
DRAWS_A_DEGREE = 4  # effective draws for each degree of freedom of their estimated variance
STUCK = 20  # visits elsewhere that independent draws would have made, and a stuck chain has not

# Calibration and estimator studies

LEAST_RANKED_ESS = 30  # a chain with fewer cannot be thinned to ten independent draws
THINNING_BEND = 2.5  # over the effective size: about twice what autoregressive chains show
IN_STEP = 6  # standard errors, past which two chains move together because they share a seed
COARSEST_BIAS = 1.5  # a calibration that could miss more than this has shown nothing
ROUGHEST_START = 0.01  # nats; no step is judged from a state whose rounding moves more than this
COARSEST_SHARE = 0.5  # a study confirms a formula only if an error of this share would have shown
MOST_SKEW = 0.25  # of an average; beyond it even Hall's corrected z-score is far from normal
SETTLED = 0.8  # a variance that falls as n^−r, with r above this, has settled into its 1/n
FALLING, STALLED = 0.2, 0.1  # an error like n^−r vanishes above one r, and stalls below the other
