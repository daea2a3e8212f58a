"""The rank of the truth among a chain's draws, thinned until they are as good as independent.

It is thinned to a third of its least effective sample size, over the location and spread of every
quantity, and to 99 draws at most. Ties are broken at random.
"""

import numpy as np
from scipy import fft

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.tolerances import EPSILON, IN_STEP, THINNING_BEND

LEAST_DRAWS, MOST_KEPT = 50, 99
# Draws one autocorrelation time apart still correlate by e⁻², which crowds the extreme ranks
# enough to raise false alarms in a long run. Three apart, they correlate by e⁻⁶.
_SPACING = 3
_COLUMNS_AT_ONCE = 64


def effective_size(draws: Floats) -> float:
    """The least effective sample size of any column, for its location or for its spread.

    It is Geyer's initial monotone estimate on ranks, so heavy tails do not disturb it. It runs
    on every fit, and `az.ess` would take about eight times as long for the bulk and folded ranks.
    """
    blocks = np.split(draws, range(_COLUMNS_AT_ONCE, draws.shape[1], _COLUMNS_AT_ONCE), axis=1)
    return len(draws) / max(_autocorrelation_time(block.T) for block in blocks)


def _autocorrelation_time(series: Floats) -> float:
    n = series.shape[1]
    ranks = np.array([_centred_ranks(row) for row in series])
    scores = np.vstack([ranks, abs(ranks)])
    scores = scores[np.ptp(scores, axis=1) > 0]
    scores -= scores.mean(axis=1, keepdims=True)
    size = fft.next_fast_len(2 * n, real=True)
    covariance = fft.irfft(abs(fft.rfft(scores, size)) ** 2, size)[:, : n // 2 * 2]
    pairs = (covariance[:, ::2] + covariance[:, 1::2]) / covariance[:, :1]
    times = 2 * np.minimum.accumulate(pairs, axis=1).clip(min=0).sum(axis=1) - 1
    return float(times.max(initial=1))


def _centred_ranks(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places] - len(values) / 2


def move_together(first: Floats, second: Floats) -> bool:
    """Whether two chains share random numbers: some column rises and falls in step in both."""
    length = min(len(first), len(second))
    steps = [np.sign(np.diff(chain[:length], axis=0)) for chain in (first, second)]
    alike = steps[0] * steps[1]
    in_step = alike.sum(axis=0) > IN_STEP * np.sqrt(abs(alike).sum(axis=0))
    return bool(in_step.any() or (alike.any() and np.array_equal(first, second)))


def thinned(draws: Floats, effective: float) -> Floats:
    kept = min(MOST_KEPT, int(effective / _SPACING))
    return draws[np.linspace(len(draws) - 1, 0, kept).astype(int)]


def slack(effective: Floats) -> Floats:
    """How far from uniform the ranks among a right chain's thinned draws can be, as `Bands` has it.

    A chain that moved less than usual looks better mixed, so it is thinned less and not run again.
    No spacing removes that. On autoregressive chains it comes to about 1.4 / effective size.
    """
    return THINNING_BEND / effective


def rank(truth: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """The truth's place in each column, from 0 to 1, with ties broken at random.

    Spreading each whole rank over its interval makes it exactly uniform for any number of draws.
    Values that differ only by rounding are ties: a correlation matrix's diagonal is not always 1.
    """
    tied = np.isclose(draws, truth, rtol=16 * EPSILON, atol=0)
    below = ((draws < truth) & ~tied).sum(axis=0)
    return (below + rng.random(len(truth)) * (tied.sum(axis=0) + 1)) / (len(draws) + 1)
