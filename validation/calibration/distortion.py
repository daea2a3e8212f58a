"""What ranks look like when a Gaussian posterior is shifted or scaled.

That one model says both how large a detected error is, and how small an error a run could detect.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.calibration.bands import ENDS, LEVELS, STARTS, Bands

_POWER = 0.9
_EDGES = np.array([0, *LEVELS, 1])
_PLACES = np.linspace(-5, 5, 201)  # of the truth, in the draws' sds from their mean
_CUTS = np.array([-np.inf, *(_PLACES[1:] + _PLACES[:-1]) / 2, np.inf])
_SIZES = np.geomspace(0.002, 5, 400)
_BIASES, _WIDTHS = np.meshgrid(np.sinh(np.arange(-45, 46) / 10) / 10, 1.05 ** np.arange(-45, 46))
_CLEARLY = 9.0  # twice a log likelihood ratio: three standard errors


@dataclass(frozen=True)
class Resolution:
    """The smallest errors that one quantity could have for the run to catch it 9 times in 10.

    `bias` is in posterior sds; `narrow` and `wide` multiply the sd. NaN if no size would do.
    """

    bias: float
    narrow: float
    wide: float


class Distortion:
    """Draws from N(bias, width²) for a true posterior N(0, 1), `kept` of them in each fit."""

    def __init__(self, kept: Floats) -> None:
        self._kept = np.quantile(kept, [0.1, 0.3, 0.5, 0.7, 0.9], method="lower").astype(int)

    def resolution(self, bands: Bands) -> Resolution:
        within = self._below(ENDS) - self._below(STARTS)

        def smallest(errors: Floats, places: Floats) -> float:
            seen = bands.power((places @ within).clip(0, 1)) >= _POWER
            return float(errors[seen.argmax()]) if seen.any() else np.nan

        narrow, wide = np.exp(-_SIZES), np.exp(_SIZES)
        return Resolution(
            smallest(_SIZES, _places(_SIZES, np.ones(1))),
            smallest(narrow, _places(np.zeros(1), narrow)),
            smallest(wide, _places(np.zeros(1), wide)),
        )

    def fit(self, ranks: Floats) -> tuple[float, float]:
        """The likeliest bias and width. One that the ranks do not clearly need is 0, or 1."""
        deviance = -2 * self._log_chances @ np.histogram(ranks, _EDGES)[0]
        allowed = np.ones(deviance.shape, bool)
        for simpler in (_WIDTHS == 1, _BIASES == 0):
            if deviance[allowed & simpler].min() < deviance[allowed].min() + _CLEARLY:
                allowed &= simpler
        best = deviance[allowed].argmin()
        return float(_BIASES[allowed][best]), float(_WIDTHS[allowed][best])

    @cached_property
    def _log_chances(self) -> Floats:
        return np.log((_places(_BIASES, _WIDTHS) @ np.diff(self._below(_EDGES))).clip(min=1e-12))

    def _below(self, levels: Floats) -> Floats:
        """P(rank ≤ level) by the truth's place and by level."""
        kept, share = self._kept[:, None, None], special.ndtr(_PLACES)[:, None]
        whole, part = np.divmod(levels * (kept + 1), 1)
        before, through = (stats.binom.cdf(k, kept, share) for k in (whole - 1, whole))
        return (before + part * (through - before)).mean(axis=0)


def _places(bias: Floats, width: Floats) -> Floats:
    """The truth's chance of each of `_PLACES`, along a last axis."""
    return np.diff(special.ndtr(bias[..., None] + width[..., None] * _CUTS))
