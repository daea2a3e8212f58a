"""The Dirichlet distribution and the counts that it predicts. Categories are on the last axis."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, softmax, xlogy

from bayescheck.analytic.distributions.base import Joint, refuse_ties
from bayescheck.analytic.distributions.continuous import Beta
from bayescheck.analytic.distributions.discrete import BetaBinomialDistribution
from bayescheck.analytic.posterior import Marginal
from bayescheck.analytic.record import Count, record
from bayescheck.analytic.special import log_multinomial
from bayescheck.inputs.arrays import Floats, positive
from bayescheck.inputs.observations import per_category


def _concentrations(values: ArrayLike, name: str) -> Floats:
    return per_category(positive(values, name), name)


@record
class Dirichlet(Joint):
    """Density ∝ Π p^(alpha − 1), over all but one of the probabilities."""

    alpha: Annotated[Any, _concentrations]
    elementwise = False

    def _marginals(self) -> tuple[Beta]:
        rest = self.alpha @ (1 - np.eye(self.alpha.shape[-1]))
        return (Beta.unchecked(alpha=self.alpha, beta=rest),)

    def _centre(self) -> tuple[Floats, ...]:
        return (self.alpha / self.alpha.sum(-1, keepdims=True),)

    def _mode(self) -> tuple[Floats, ...]:
        if self.alpha.shape[-1] == 2:
            return (self._marginals()[0].mode(),)
        excess = self.alpha - 1
        refuse_ties((excess < 0).any(-1) | (excess == 0).all(-1), self)  # a whole face is highest
        return (excess / excess.sum(-1, keepdims=True),)

    def _logpdf(self, p: Floats) -> Floats:
        a, total = self.alpha, self.alpha.sum(-1)
        inside = log_multinomial(a, p) + (np.log(a) - np.log(p)).sum(-1) - np.log(total)
        on_a_face = gammaln(total) + (xlogy(a - 1, p) - gammaln(a)).sum(-1)
        outside = (p < 0).any(-1) | (abs(p.sum(-1) - 1) > 1e-8)
        return np.where(outside, -np.inf, np.where((p == 0).any(-1), on_a_face, inside))

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        # Gamma(a) is Gamma(a + 1) · U^(1/a). In logs, tiny concentrations do not underflow to 0/0.
        a, shape = self.alpha, size + self.alpha.shape
        logs = np.log(rng.standard_gamma(a + 1, shape)) - rng.standard_exponential(shape) / a
        return (softmax(logs, axis=-1),)


@record
class DirichletMultinomialDistribution(Joint):
    """Multinomial(trials, p), averaged over p ~ Dirichlet(alpha)."""

    trials: Count
    alpha: Annotated[Any, _concentrations]
    elementwise = False
    printed_name = "DirichletMultinomial"

    @property
    def _prior(self) -> Dirichlet:
        alpha, _ = np.broadcast_arrays(self.alpha, self.trials[..., None])
        return Dirichlet.unchecked(alpha=alpha)

    def _marginals(self) -> tuple[Marginal, ...]:
        return (
            BetaBinomialDistribution(
                self.trials[..., None], **self._prior._marginals()[0].parameters
            ),
        )

    def _mode(self) -> tuple[Floats, ...]:
        """The k-th count in a category multiplies the mass by 1 + (alpha − 1)/k.

        So the counts are D'Hondt's seats for votes of alpha − 1, or all go to the largest alpha.
        """
        n, alpha = self.trials[..., None], self._prior.alpha
        peaked = (alpha > 1).any(-1, keepdims=True)
        votes = np.where(peaked, np.maximum(alpha - 1, 0), alpha == alpha.max(-1, keepdims=True))
        seats = np.floor(n * votes / votes.sum(-1, keepdims=True))
        while (spare := seats.sum(-1, keepdims=True) < n).any():
            best = (votes / (seats + 1)).argmax(-1, keepdims=True)
            seats += spare & (np.arange(alpha.shape[-1]) == best)
        with np.errstate(all="ignore"):
            weakest = np.where(seats > 0, votes / seats, np.inf).min(-1, keepdims=True)
        level = (votes / (seats + 1) >= weakest * (1 - 1e-15)).any(-1, keepdims=True)
        refuse_ties(np.where(peaked, level, (votes.sum(-1, keepdims=True) > 1) & (n > 0)), self)
        return (seats,)

    def _logpdf(self, y: Floats) -> Floats:
        posterior = Dirichlet.unchecked(alpha=self.alpha + y)
        (p,) = posterior._centre()
        mass = log_multinomial(y, p) + self._prior._logpdf(p) - posterior._logpdf(p)
        outside = ((y < 0) | (y > np.floor(y))).any(-1) | (y.sum(-1) != self.trials)
        return np.where(outside, -np.inf, mass)

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        (p,) = self._prior._draw(rng, size)
        return (rng.multinomial(np.asarray(self.trials, int), p).astype(float),)
