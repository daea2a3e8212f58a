"""Power-law extrapolation past the cutoff, where a log density overflows or is lost to rounding.

Nearly every tail ends as a power law, which is a straight line against w, the log of a plain
coordinate's distance or a transformed coordinate itself. Its slope decides whether the mass and the
moments are finite, and gives what remains of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats

SIDES = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Axis:
    """One coordinate, which can be trusted as far as `cutoff`, in w, on each side of `origin`.

    `unit` is the distance at w = 0 of a plain coordinate, and None for a transformed one. `noise`
    is the rounding of the log density, for each nat of its fall, at the places `noise_at`. `ray`
    is how the density ends along this coordinate when the others stay at the mode, and `kink` is
    a place at which every line along it should break.
    """

    origin: float
    unit: float | None
    cutoff: Floats
    noise_at: Floats
    noise: Floats
    ray: "Tail | None" = None
    kink: float = np.nan

    def at(self, w: Floats, side: Floats = SIDES[:, None]) -> Floats:
        return self.origin + side * (w if self.unit is None else self.unit * np.exp(w))

    def depth(self, y: Floats) -> Floats:
        """The w of a position."""
        distance = abs(y - self.origin)
        return distance if self.unit is None else np.log(distance / self.unit)

    def log_stretch(self, w: Floats) -> Floats:
        """log |dy/dw|."""
        return np.zeros_like(w) if self.unit is None else np.log(self.unit) + w

    @property
    def ends(self) -> Floats:
        return self.at(self.cutoff, SIDES)


@dataclass(frozen=True)
class Tail:
    """Past `w`, the log density per unit of w is `logp` less `rate` for each further unit.

    The rate grew by `bend` over the last probe, and is blurred by `noise`. The density at `w` is
    still `lag` under that line, which fades as exp(−w).
    """

    w: Floats
    logp: Floats
    rate: Floats
    bend: Floats
    noise: Floats
    lag: Floats | float = 0.0

    @classmethod
    def through(cls, w: Floats, logp: Floats, errors: Floats) -> "Tail":
        """From three probes on the last axis."""
        rates = -np.diff(logp) / np.diff(w)
        noise = 2 * errors.max(axis=-1) / np.diff(w)[..., 0] + 1e-12
        return cls(w[..., 2], logp[..., 2], rates[..., 1], np.diff(rates)[..., 0], noise)

    @classmethod
    def settling(cls, w: Floats, logp: Floats, errors: Floats) -> "Tail":
        """From four probes, allowing for a lag where that explains the bend.

        This matters near an upper bound, where doubles run out before the line is straight.
        """
        plain = cls.through(w[:, 1:], logp[:, 1:], errors[:, 1:])
        rates = -np.diff(logp) / np.diff(w)
        fading = np.diff(np.exp(w[:, :1] - w)) / np.diff(w)
        lags = np.diff(rates) / np.diff(fading)
        rates, lag = rates[:, 1:] - lags * fading[:, 1:], lags[:, 1] * np.exp(w[:, 0] - w[:, 3])
        bend = np.diff(rates)[:, 0]
        better = (abs(bend) < abs(plain.bend) / 10) & (abs(lag) < 1e-2) & np.isfinite(errors[:, 0])
        rate, lag = np.where(better, rates[:, 1], plain.rate), np.where(better, lag, 0)
        bend = np.where(better, np.copysign(abs(bend) + lag**2, bend), plain.bend)
        return cls(plain.w, plain.logp, rate, bend, plain.noise, lag)

    def log_share(self, further: Floats, side: Any) -> Floats:
        """The log of the part of a side's mass that lies more than `further` past `w`."""
        rate, lag = self.rate[side], (self.lag + 0 * self.w)[side]
        return -rate * further - lag * rate / (rate + 1) * np.expm1(-further)

    def integral(self, order: Floats | float = 0) -> tuple[Floats, Floats]:
        """The logs of ∫ density × exp(order × (w' − w)) and of its error.

        If it diverges the first is inf. If the probes cannot tell, the second is.
        """
        rate, doubt = self.rate - order, 2 * abs(self.bend) + self.noise
        slowest = rate - 2 * np.maximum(-self.bend, 0) - self.noise
        fastest = rate + 2 * np.maximum(self.bend, 0)
        # A rate that has all but settled on the order is taken to be that order, as a Cauchy's is.
        borderline = (slowest <= 0) & (rate < 2e-3) & (doubt < 0.2)
        diverges = (fastest < -self.noise) | borderline
        value = self.logp - np.log(rate) + self.lag / (rate + 1)
        error = value + np.log(np.minimum(doubt, rate) / slowest + self.noise)
        cases = [self.logp == -np.inf, diverges, slowest > 0]
        return (
            np.select(cases, [-np.inf, np.inf, value], self.logp),
            np.select(cases, [-np.inf, -np.inf, error], np.inf),
        )


def rest_of_line(w: Floats, logp: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The logs of an inner line's mass past the cutoff and of its error, from four probes.

    The third probe is just short of the last. An inner line's own mode may lie near the cutoff or
    past it, so one line can never show that the mass is infinite, only that it is unknown.
    """
    mass, error = Tail.through(*(a[:, [0, 1, 3]] for a in (w, logp, errors))).integral()
    fall = logp[:, 2] - logp[:, 3] - errors[:, 2:].sum(axis=1)
    local = np.where(fall > 0, logp[:, 3] + np.log(10 * (w[:, 3] - w[:, 2]) / fall), np.inf)
    settled = (mass < np.inf) & (error < np.inf)
    return np.where(settled, mass, logp[:, 3]), np.where(settled, error, local)
