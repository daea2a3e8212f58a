"""Likelihood-ratio and posterior-ratio tests between two distributions."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit, ndtr

from bayescheck.analytic.frozen import Frozen, comparable, one_number
from bayescheck.analytic.hypotheses import cost_matrix
from bayescheck.analytic.likelihoods import log_likelihoods
from bayescheck.analytic.log_ratio import TIE, log_ratio
from bayescheck.inputs.arrays import Floats, positive, probabilities, require, whole_number
from bayescheck.inputs.errors import InputError, NotConverged

_WORST_ACCURACY = 0.01


class ErrorRates(NamedTuple):
    """`p10` is P(choose H1 | H0) and `p01` is P(choose H0 | H1).

    `accuracy` estimates the absolute error of each. It is 0 for a closed form.
    """

    p10: float
    p01: float
    accuracy: float


class Roc(NamedTuple):
    """P(choose H1 | H1) against P(choose H1 | H0), as the threshold falls."""

    p10: Floats
    power: Floats
    log_thresholds: Floats
    area: float


@dataclass(frozen=True, eq=False)
class RatioTest:
    """Choose H1 when log p(data | H1) − log p(data | H0) exceeds `log_threshold`; on a tie, H0.

    Make one with `likelihood`, `posterior` or `bayes`, from two SciPy distributions.

    They are `h0` and `h1`. `prior`, which is P(H1), and `costs` are kept for the expected cost.

    >>> test = analytic.RatioTest.likelihood(stats.norm(0), stats.norm(2))
    >>> print(round(test.errors(1).p10, 4))
    0.1587
    """

    h0: Frozen = field(repr=False)
    h1: Frozen = field(repr=False)
    log_threshold: float
    prior: float | None = None
    costs: ArrayLike | None = None

    @classmethod
    def likelihood(cls, h0: Any, h1: Any, *, threshold: float = 1) -> Self:
        """Choose H1 when the likelihood ratio exceeds `threshold`."""
        null, alternative = comparable({"h0": h0, "h1": h1})
        return cls(null, alternative, float(np.log(one_number(threshold, "threshold", positive))))

    @classmethod
    def posterior(cls, h0: Any, h1: Any, *, prior: float, threshold: float = 1) -> Self:
        """Choose H1 when its posterior odds exceed `threshold`. `prior` is P(H1)."""
        prior = one_number(prior, "prior")
        require(0 < prior < 1, prior, "prior", "above 0 and below 1")
        test = cls.likelihood(h0, h1, threshold=threshold)
        return replace(test, log_threshold=test.log_threshold - float(logit(prior)), prior=prior)

    @classmethod
    def bayes(cls, h0: Any, h1: Any, *, prior: float, costs: ArrayLike | None = None) -> Self:
        """The test of least expected cost; `costs[i][j]` is for choosing i when j is true."""
        (c00, c01), (c10, c11) = cost_matrix(costs, 2)
        require(c10 > c00, c10, "costs[1][0]", "above costs[0][0], the cost of being right")
        require(c01 > c11, c01, "costs[0][1]", "above costs[1][1], the cost of being right")
        test = cls.posterior(h0, h1, prior=prior, threshold=(c10 - c00) / (c01 - c11))
        return replace(test, costs=costs)

    def log_ratio(self, data: ArrayLike) -> Floats:
        """The last axis of `data` runs over observations, and any others over data sets."""
        totals, _ = log_likelihoods((self.h0, self.h1), data)
        return totals[..., 1] - totals[..., 0]

    def decide(self, data: ArrayLike) -> NDArray[np.intp]:
        return (self.log_ratio(data) > self.log_threshold + TIE).astype(np.intp)

    def cut(self, n: int = 1) -> float:
        """For a Gaussian shift: H1 is chosen when the sample mean is past this, on H1's side."""
        n, shift = whole_number(n, "n", 1), self._shift()
        if shift is None:
            raise InputError("a cut needs two normal distributions that differ only in their mean")
        mu0, mu1, sigma = shift
        return (mu0 + mu1) / 2 + sigma**2 * self.log_threshold / (n * (mu1 - mu0))

    def errors(self, n: int = 1) -> ErrorRates:
        """Both error probabilities, for n independent observations."""
        n, t = whole_number(n, "n", 1), self.log_threshold
        if d := self._separation(n):
            return ErrorRates(float(ndtr(-t / d - d / 2)), float(ndtr(t / d - d / 2)), 0.0)

        rates, accuracy = [], 1e-12 + 1e-14 * n
        for truth, rival, sign in (self.h0, self.h1, 1), (self.h1, self.h0, -1):
            # A coarser grid and a wider allowance for ties show how much each of them matters.
            edge, wider = sign * (t + TIE), sign * (t + 2 * TIE)
            law = log_ratio(truth, rival, n, edge)
            coarse = log_ratio(truth, rival, n, wider, fineness=16)
            rates.append(float(law.above(edge)))
            accuracy += law.doubt(edge) + 2 * abs(rates[-1] - float(coarse.above(wider)))
        _require_accurate(accuracy)
        return ErrorRates(rates[0], rates[1], float(accuracy))

    def risk(
        self, n: int = 1, *, prior: float | None = None, costs: ArrayLike | None = None
    ) -> float:
        """The expected cost, by default under the test's own prior and costs.

        With no costs it is the probability of a wrong decision.
        """
        prior = self.prior if prior is None else one_number(prior, "prior", probabilities)
        if prior is None:
            raise InputError("the risk of a likelihood-ratio test needs prior=, which is P(H1)")
        matrix = cost_matrix(self.costs if costs is None else costs, 2)
        p10, p01, _ = self.errors(n)
        return float(np.sum(matrix * [[1 - p10, p01], [p10, 1 - p01]] * [1 - prior, prior]))

    def roc(self, n: int = 1) -> Roc:
        """Every threshold's errors. A straight piece between two points is a randomised test."""
        if d := self._separation(whole_number(n, "n", 1)):
            z = np.linspace(-8, 8, 401) * d
            t = np.unique([-np.inf, *(z - d**2 / 2), *(z + d**2 / 2), np.inf])[::-1]
            return Roc(ndtr(-t / d - d / 2), ndtr(d / 2 - t / d), t, float(ndtr(d / np.sqrt(2))))

        null, alternative = log_ratio(self.h0, self.h1, n, 0), log_ratio(self.h1, self.h0, n, 0)
        _require_accurate(null.lost + alternative.lost)
        steps = np.concatenate([null.quantiles(1000), -alternative.quantiles(1000), [0]])
        t = np.union1d(steps - TIE, steps + TIE)[::-1]
        p10 = np.concatenate([[0], null.above(t), [1]])
        power = np.concatenate([[0], 1 - alternative.above(-t), [1]])
        t = np.concatenate([[np.inf], t, [-np.inf]])
        return Roc(p10, power, t, float(np.trapezoid(power, p10)))

    def _shift(self) -> tuple[float, float, float] | None:
        null, alternative = self.h0.gaussian(), self.h1.gaussian()
        if null and alternative and null[1] == alternative[1] and null[0] != alternative[0]:
            return null[0], *alternative
        return None

    def _separation(self, n: int) -> float | None:
        """For a Gaussian shift, the distance between the sample mean's two laws, in their sd."""
        shift = self._shift()
        return None if shift is None else np.sqrt(n) * abs(shift[1] - shift[0]) / shift[2]


def _require_accurate(accuracy: float) -> None:
    if not accuracy <= _WORST_ACCURACY:
        raise NotConverged(f"the error probabilities could be found only to within {accuracy:.2g}")
