"""A Dirichlet prior on the probabilities of several categories."""

from abc import abstractmethod
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import DataOnly, require_information, total
from bayescheck.analytic.record import record
from bayescheck.analytic.special import log_multinomial
from bayescheck.inputs.arrays import Floats, counts, nonnegative, whole_number
from bayescheck.inputs.observations import categories, common_shape, per_category, rows


def _pseudocounts(values: ArrayLike, name: str) -> Floats:
    return per_category(nonnegative(values, name), name)


@record
class DirichletPrior(DataOnly):
    """p ~ Dirichlet(alpha), for any likelihood ∝ Π p^count. Categories are on the last axis.

    A subclass gives `statistics`, `log_likelihood` and `predictive`, as `DirichletCategorical`
    does.

    >>> print(analytic.DirichletCategorical([2, 3, 4]).statistics([0, 2, 2]))
    [1. 0. 2.]
    """

    alpha: Annotated[Any, _pseudocounts]
    names = ("p",)
    elementwise = False

    @classmethod
    def flat(cls, categories: int) -> Self:
        return cls(np.ones(whole_number(categories, "categories", 2)))

    @classmethod
    def jeffreys(cls, categories: int) -> Self:
        return cls(cls.flat(categories).alpha / 2)

    @property
    def groups(self) -> tuple[int, ...]:
        return self.alpha.shape[:-1]

    @abstractmethod
    def statistics(self, data: ArrayLike) -> Floats:
        """The count in each category."""

    def update(self, data: ArrayLike) -> Self:
        return self.replace(alpha=self.alpha + self.statistics(data))

    def mle(self, data: ArrayLike) -> Floats:
        tally = self.statistics(data)
        require_information(tally.any(-1))
        return tally / tally.sum(-1, keepdims=True)

    def _has_mass(self) -> Any:
        return (self.alpha > 0).all(-1)

    def _distribution(self) -> laws.Dirichlet:
        return laws.Dirichlet.unchecked(alpha=self.alpha, labels=self.names)


class DirichletCategorical(DirichletPrior):
    """p ~ Dirichlet(alpha); y ~ Categorical(p), numbered from 0.

    alpha[k] += the number of y equal to k.

    >>> analytic.DirichletCategorical([2, 3, 4]).update([0, 2, 2])
    DirichletCategorical(alpha=[3, 3, 6])
    """

    def statistics(self, data: ArrayLike) -> Floats:
        size = self.alpha.shape[-1]
        y = self.observations(categories(data, size)).astype(int)
        first_bins = size * np.arange(np.prod(y.shape[:-1], dtype=int)).reshape(*y.shape[:-1], 1)
        tally = np.bincount((first_bins + y).ravel(), minlength=size * first_bins.size)
        return tally.reshape(*y.shape[:-1], size).astype(float)

    def log_likelihood(self, data: ArrayLike, *, p: Floats) -> Floats:
        return total(xlogy(self.statistics(data), p))

    def predictive(self) -> laws.Categorical:
        return laws.Categorical(np.log(self.mean()))


class DirichletMultinomial(DirichletPrior):
    """p ~ Dirichlet(alpha); each row y of counts ~ Multinomial(Σy, p).

    alpha += the sum of the rows.

    >>> analytic.DirichletMultinomial([2, 3, 4]).update([[1, 0, 2], [4, 1, 0]])
    DirichletMultinomial(alpha=[7, 4, 6])
    """

    def _rows(self, data: ArrayLike) -> Floats:
        y = rows(counts(data), self.alpha.shape[-1])
        common_shape(**{"the data's groups": y.shape[:-2], "the prior's": self.groups})
        return y

    def statistics(self, data: ArrayLike) -> Floats:
        return self._rows(data).sum(-2)

    def log_likelihood(self, data: ArrayLike, *, p: Floats) -> Floats:
        return total(log_multinomial(self._rows(data), np.expand_dims(p, -2)))

    def predictive(self, trials: ArrayLike = 1) -> laws.DirichletMultinomialDistribution:
        """The counts in the next `trials` trials."""
        return laws.DirichletMultinomialDistribution(
            trials, self.distribution.parameters["alpha"], labels=("y",)
        )
