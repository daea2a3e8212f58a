"""Log densities that keep their digits at counts of 1e9.

The textbook forms subtract terms of size n log n. These use Catherine Loader's saddle-point
arrangement, in which those terms cancel on paper.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc, gammainc, gammaincc, gammaln, ndtr, rel_entr, xlogy

from bayescheck.inputs.arrays import Floats

LOG_2PI = np.log(2 * np.pi)


def _factorial_excess(n: Floats) -> Floats:
    """log n! − (n log n − n), by Stirling's series where the subtraction would lose digits."""
    large = np.maximum(n, 20)
    r = (1 / large) ** 2
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / large
    result, small = np.asarray((LOG_2PI + np.log(large)) / 2 + series), np.less(n, 20)
    n = np.asarray(n)[small]
    result[small] = gammaln(n + 1) - xlogy(n, n) + n
    return result


def log_poisson(k: Floats, mean: Floats) -> Floats:
    """log(mean^k e^−mean / k!), for any real k ≥ 0."""
    with np.errstate(all="ignore"):
        gap = k - mean
        entropy, far = np.asarray(k * np.log1p(gap / mean)), ~np.less(abs(gap), mean / 2)
        entropy[far] = rel_entr(*(x[far] for x in np.broadcast_arrays(k, mean)))
        return np.where(np.isinf(mean), -np.inf, gap - entropy - _factorial_excess(k))


def log_binomial(successes: Floats, failures: Floats, p: Floats) -> Floats:
    """The binomial log mass, for any real counts ≥ 0: two Poisson counts, given their sum."""
    n = successes + failures
    return log_poisson(successes, n * p) + log_poisson(failures, n * (1 - p)) + _factorial_excess(n)


def log_multinomial(counts: Floats, p: Floats) -> Floats:
    """The same for any number of categories, along the last axis."""
    n = counts.sum(-1)
    return log_poisson(counts, n[..., None] * p).sum(-1) + _factorial_excess(n)


def log_negative_binomial(failures: Floats, successes: Floats, p: Floats) -> Floats:
    return log_binomial(successes, failures, p) - np.log1p(failures / successes)


def log_normal(x: ArrayLike, mu: ArrayLike, sigma: ArrayLike) -> Floats:
    return -((np.subtract(x, mu) / sigma) ** 2 + LOG_2PI) / 2 - np.log(sigma)


def log_gamma_ratio(a: Floats, step: Floats | float) -> Floats:
    """log Γ(a + step) − log Γ(a)."""
    b = a + step
    leading = (a - 1) * np.log1p(step / a) + step * (np.log(b) - 1)
    return leading + _factorial_excess(b) - _factorial_excess(a)


def beta_tail(a: Floats, b: Floats, x: Floats, upper: bool = False) -> Floats:
    """P(X < x), or P(X > x), for X ~ Beta(a, b).

    For whole a and b, SciPy sums binomial terms with (1 − x)^b, which multiplies the rounding of
    1 − x by b. The next float after a large b takes it to the general method.
    """
    b = np.nextafter(b, b + b * (b > 1000))
    return betaincc(a, b, x) if upper else betainc(a, b, x)


def gamma_tail(a: Floats, x: Floats, upper: bool = False) -> Floats:
    """P(X < x), or P(X > x), for X ~ Gamma(a, 1).

    From 4.5 sds below the mean, SciPy cuts its series short for large a: at a = 1e9 it finds a
    quarter of the tail. There this uses Temme's uniform expansion.
    """
    usual = gammaincc(a, x) if upper else gammainc(a, x)
    far = (a > 1e5) & (x > a / 2) & (x < a - 4 * np.sqrt(a))
    if far is np.False_ or not far.any():
        return usual
    with np.errstate(all="ignore"):
        gap = (x - a) / a
        eta = -np.sqrt(2 * (gap - np.log1p(gap)))
        series = 1 / gap - 1 / eta - (1 / 540 + eta / 288) / a
        lower = ndtr(eta * np.sqrt(a)) - series * np.exp(-(a * eta**2 + LOG_2PI) / 2) / np.sqrt(a)
    return np.where(far, 1 - lower if upper else lower, usual)[()]
