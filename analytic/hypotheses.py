"""Choosing among fully specified hypotheses."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, logsumexp

from bayescheck.analytic.distributions.categorical import TIE, Categorical
from bayescheck.analytic.distributions.mixed import MixedLaw
from bayescheck.analytic.frozen import comparable
from bayescheck.analytic.likelihoods import log_likelihoods
from bayescheck.analytic.posterior import Marginal, Posterior
from bayescheck.inputs.arrays import Floats, finite, probabilities, require, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import common_shape, refuse_column
from bayescheck.inputs.seeds import stream

_BLOCK = 2**18  # observations simulated at once


class Hypotheses(Posterior):
    """hypothesis ~ Categorical(prior); each observation ~ laws[hypothesis].

    `laws` are SciPy distributions. `prior` holds one probability for each, or P(H1) alone when
    there are two; by default they are equally likely. The last axis of the data runs over
    observations, and any others over independent groups.

    >>> coins = analytic.Hypotheses([stats.bernoulli(0.25), stats.bernoulli(0.75)])
    >>> print(coins.update([1, 1]).probabilities)
    [0.1 0.9]
    """

    def __init__(self, laws: Sequence[Any], prior: ArrayLike | None = None) -> None:
        if not isinstance(laws, Sequence) or len(laws) < 2:
            raise InputError(f"laws is {laws!r}, but must be a list of two or more distributions")
        self._laws = comparable({f"laws[{h}]": law for h, law in enumerate(laws)})
        self._log_masses = _log_prior(prior, len(laws))

    def __repr__(self) -> str:
        return f"Hypotheses(probabilities={np.array2string(self.probabilities, separator=', ')})"

    @property
    def marginals(self) -> dict[str, Marginal]:
        return {"hypothesis": Categorical(self._log_masses, mode_name="the best hypothesis")}

    @property
    def probabilities(self) -> Floats:
        return np.exp(self._log_masses)

    def log_odds(self, of: int = 1, against: int = 0) -> Floats:
        """Exact even where the odds themselves overflow."""
        law, size = self["hypothesis"], len(self._laws)
        require(of in range(size), of, "of", f"from 0 to {size - 1}")
        require(against in range(size), against, "against", f"from 0 to {size - 1}")
        return law.logpdf(of) - law.logpdf(against)

    def for_groups(self, number: int) -> Self:
        """These probabilities once for each of so many independent groups."""
        repeated, shape = copy(self), (whole_number(number, "number", 1), *self._log_masses.shape)
        repeated._log_masses = np.broadcast_to(self._log_masses, shape)
        return repeated

    def update(self, data: ArrayLike) -> Self:
        posterior = copy(self)
        posterior._log_masses = log_softmax(self._log_joint(data)[0], axis=-1)
        return posterior

    def log_evidence(self, data: ArrayLike) -> Floats:
        joint, shared = self._log_joint(data)
        return logsumexp(joint, axis=-1) + shared

    def mle(self, data: ArrayLike) -> Floats:
        """The hypothesis with the highest likelihood, whatever the prior."""
        scores = self._log_likelihoods(data)[0]
        return Categorical(scores, mode_name="the likeliest hypothesis").mode()

    def predictive(self) -> MixedLaw:
        """The distribution of the next observation."""
        self._require_one_group("a predictive")
        possible = np.flatnonzero(self._log_masses > -np.inf)
        return MixedLaw(tuple(self._laws[h] for h in possible), self._log_masses[possible])

    def decide(self, costs: ArrayLike | None = None) -> NDArray[np.intp]:
        """The Bayes decision; `costs[i][j]` is for choosing i when j is true.

        By default every error costs 1. Of equals, the first is chosen.
        """
        regrets = cost_matrix(costs, len(self._laws))
        regrets = regrets - regrets.min(axis=0)
        with np.errstate(divide="ignore"):
            log_costs = logsumexp(self._log_masses[..., None, :] + np.log(regrets), axis=-1)
        return np.argmax(log_costs <= log_costs.min(axis=-1, keepdims=True) + TIE, axis=-1)

    def confusion(
        self, n: int = 1, costs: ArrayLike | None = None, *, simulations: int = 10**5, seed: int = 0
    ) -> tuple[Floats, Floats]:
        """P(decide i | j is true) from n observations, by simulation, and its standard errors."""
        n, simulations = whole_number(n, "n", 1), whole_number(simulations, "simulations", 1)
        self._require_one_group("a confusion matrix")
        size, rows = len(self._laws), max(1, _BLOCK // n)
        tally = np.zeros((size, size))
        for truth, law in enumerate(self._laws):
            rng = stream(seed, "confusion", truth)
            for done in range(0, simulations, rows):
                data = law.draw((min(rows, simulations - done), n), rng)
                decisions = self.for_groups(len(data)).update(data).decide(costs)
                tally[:, truth] += np.bincount(decisions, minlength=size)
        return tally / simulations, proportion_error(tally, simulations)

    def _require_one_group(self, what: str) -> None:
        if self._log_masses.ndim > 1:
            raise InputError(f"{what} needs one prior, not an array of them")

    def _log_likelihoods(self, data: ArrayLike) -> tuple[Floats, Floats]:
        y, groups = finite(data), self._log_masses.shape[:-1]
        refuse_column(y, groups)
        common_shape(**{"the data's groups": y.shape[:-1], "the prior's": groups})
        return log_likelihoods(self._laws, y)

    def _log_joint(self, data: ArrayLike) -> tuple[Floats, Floats]:
        own, shared = self._log_likelihoods(data)
        joint = self._log_masses + own
        if np.any(joint.max(axis=-1) == -np.inf):
            raise InputError("the prior rules out every hypothesis that allows these data")
        return joint, shared


def _log_prior(prior: ArrayLike | None, size: int) -> Floats:
    masses = np.full(size, 1 / size) if prior is None else probabilities(prior, "prior")
    with np.errstate(divide="ignore"):
        if size == 2 and masses.ndim == 0:
            return np.array([np.log1p(-masses), np.log(masses)])
        if masses.shape[-1:] != (size,):
            raise InputError(f"prior is {prior!r}, but must hold {size} probabilities")
        total = masses.sum(axis=-1)
        require(np.abs(total - 1) < 1e-9, total, "the sum of prior", "1")
        return np.log(masses / total[..., None])


def cost_matrix(costs: ArrayLike | None, size: int) -> Floats:
    matrix = 1 - np.eye(size) if costs is None else finite(costs, "costs")
    if matrix.shape != (size, size):
        raise InputError(
            f"costs has shape {matrix.shape}, but must be {size} × {size}: "
            "costs[i][j] is for choosing i when j is true"
        )
    return matrix


def proportion_error(hits: ArrayLike, trials: int) -> Floats:
    """The standard error of hits / trials, kept above 0 where nothing was seen."""
    smoothed = np.add(hits, 1) / (trials + 2)
    return np.sqrt(smoothed * (1 - smoothed) / trials)
