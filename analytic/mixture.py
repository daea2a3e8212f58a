"""Mixtures of conjugate priors, for every family."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp

from bayescheck.analytic.distributions.mixed import MixedLaw, MixedPosterior
from bayescheck.analytic.family import Family
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats, positive, require
from bayescheck.inputs.errors import BadValue, InputError


class Mixture(MixedPosterior):
    """A weighted mixture of proper priors of one family; equal weights unless given.

    Each component is updated as usual, and its weight is multiplied by its evidence.

    `weights` has one probability for each of the `components`.

    >>> coins = [analytic.BetaBernoulli(2, 6), analytic.BetaBernoulli(6, 2)]
    >>> analytic.Mixture(coins).update([1])
    0.25 × BetaBernoulli(alpha=3, beta=6) + 0.75 × BetaBernoulli(alpha=7, beta=2)
    """

    proper = True

    def __init__(self, components: Sequence[Family], weights: ArrayLike | None = None) -> None:
        if not isinstance(components, Sequence) or len({type(c) for c in components}) != 1:
            raise InputError(f"components is {components!r}, but must list priors of one family")
        for i, component in enumerate(components):
            if not isinstance(component, Family) or not component.proper:
                raise BadValue("components", (i,), component, "a proper prior of a family")
        n = len(components)
        shares = np.full(n, 1 / n) if weights is None else positive(weights, "weights")
        if shares.shape != (n,):
            raise InputError(f"weights has shape {shares.shape}, but there are {n} components")
        require(abs(shares.sum() - 1) < 1e-9, shares.sum(), "the sum of the weights", "1")
        super().__init__(tuple(components), np.log(shares / shares.sum()))
        for component in components:
            _require_one_group(component)

    def __repr__(self) -> str:
        pairs = zip(self.weights, self.components, strict=True)
        return " + ".join(f"{weight:.6g} × {component}" for weight, component in pairs)

    def update(self, *data: Any, **given: Any) -> Self:
        posteriors, log_joint = self._weighed(data, given)
        unmoved = tuple(posteriors) == self.components
        return self if unmoved else self._of(posteriors, log_softmax(log_joint))

    def log_evidence(self, *data: Any, **given: Any) -> Floats:
        return logsumexp(self._weighed(data, given)[1])

    def predictive(self, *args: Any, **given: Any) -> MixedLaw | MixedPosterior:
        parts = tuple(c.predictive(*args, **given) for c in self.components)
        kind = MixedLaw if isinstance(parts[0], Marginal) else MixedPosterior
        return kind(parts, self.log_weights)

    def log_likelihood(self, *data: Any, **given_and_parameters: Any) -> Floats:
        return _shared([c.log_likelihood(*data, **given_and_parameters) for c in self.components])

    def mle(self, *data: Any, **given: Any) -> Any:
        return _shared([c.mle(*data, **given) for c in self.components])

    @classmethod
    def _of(cls, components: Sequence[Family], log_weights: Floats) -> Self:
        new = object.__new__(cls)
        MixedPosterior.__init__(new, tuple(components), log_weights)
        return new

    def _weighed(self, data: Any, given: Any) -> tuple[list[Family], Floats]:
        """The components that allow the data, updated, and log(weight × evidence) for each."""
        posteriors, log_joint, refusals = [], [], []
        for prior, log_weight in zip(self.components, self.log_weights, strict=True):
            try:
                posterior = prior.update(*data, **given)
            except BadValue as refusal:
                refusals.append(refusal)
                continue
            _require_one_group(posterior)
            posteriors.append(posterior)
            log_joint.append(log_weight + prior.log_evidence(*data, **given))
        if not posteriors:
            raise refusals[0]
        return posteriors, np.array(log_joint)


def robust(prior: Family | Mixture, vague: Family, weight: float = 0.1) -> Mixture:
    """`prior`, with `weight` moved to a vague one that takes over if the data contradict it.

    >>> analytic.robust(analytic.BetaBernoulli(70, 20), vague=analytic.BetaBernoulli.flat())
    0.9 × BetaBernoulli(alpha=70, beta=20) + 0.1 × BetaBernoulli(alpha=1, beta=1)
    """
    require(0 < positive(weight, "weight") < 1, weight, "weight", "below 1")
    old = prior if isinstance(prior, Mixture) else Mixture([prior])
    components = Mixture([*old.components, vague]).components
    return Mixture._of(components, np.append(old.log_weights + np.log1p(-weight), np.log(weight)))


def _require_one_group(member: Family) -> None:
    if member.groups:
        raise InputError(f"a mixture holds one group, not an array of shape {member.groups}")


def _shared(answers: list[Any]) -> Any:
    """The components' one answer to a question about the likelihood."""
    arrays = [
        np.hstack([*map(np.ravel, a.values())]) if isinstance(a, dict) else a for a in answers
    ]
    if not all(np.array_equal(array, arrays[0], equal_nan=True) for array in arrays):
        raise InputError("the components differ in their likelihoods' constants")
    return answers[0]
