"""A conjugate family: a prior that data turn into a posterior of the same type."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.distributions import Distribution, Joint
from bayescheck.analytic.posterior import Marginal, Point, Posterior, Size
from bayescheck.analytic.record import Record
from bayescheck.inputs.arrays import Floats, whole_number
from bayescheck.inputs.errors import ImproperPosterior, InputError, NoUniqueMode
from bayescheck.inputs.observations import common_shape, refuse_column

type Value = Floats | float


class Family(Record, Posterior):
    """The fields are the hyperparameters, and any constants of the likelihood.

    Observations run along the last axis of the data; earlier axes are independent groups, which
    broadcast against the fields. An improper member can be updated, but raises
    `ImproperPosterior` when asked anything else.

    >>> prior = analytic.GammaPoisson(2, 3)
    >>> print(prior.update([[4, 5], [0, 3]]).mean())
    [2.2 1. ]
    """

    names: ClassVar[tuple[str, ...]]

    @abstractmethod
    def update(self, *data: Any, **given: Any) -> Self:
        """The posterior after these data, as a new member of the same family."""

    @abstractmethod
    def log_likelihood(self, *data: Any, **given_and_parameters: Any) -> Floats:
        """log p(data | parameters), with every constant. The parameters come by name."""

    @abstractmethod
    def predictive(self, *args: Any, **given: Any) -> Any:
        """The distribution of the next observation."""

    @abstractmethod
    def mle(self, *data: Any, **given: Any) -> Any:
        """The maximum-likelihood estimate, which ignores the prior and its support."""

    @abstractmethod
    def _distribution(self) -> Distribution | Joint: ...

    def _has_mass(self) -> Any:
        return np.True_

    @property
    def groups(self) -> tuple[int, ...]:
        """The shape of the array of independent groups."""
        return np.shape(getattr(self, self._field_names()[0])) if self.elementwise else ()

    def for_groups(self, number: int) -> Self:
        """This member once for each of so many independent groups."""
        n = whole_number(number, "number", 1)
        fields = {k: np.broadcast_to(v, (n, *np.shape(v))) for k, v in self.parameters.items()}
        if not (repeated := self.replace(**fields)).groups:
            raise InputError(f"{type(self).__name__} takes one group at a time")
        return repeated

    @property
    def proper(self) -> bool:
        """Whether the mass is finite, in every group."""
        has_mass = self._has_mass()
        return has_mass is np.True_ or bool(np.all(has_mass))

    @cached_property
    def distribution(self) -> Distribution | Joint:
        """The parameters' distribution, without the likelihood."""
        if not self.proper:
            groups = np.argwhere(np.logical_not(self._has_mass()))
            place = f" in group {groups[0].tolist()}" if groups.size else ""
            raise ImproperPosterior(
                f"{self} has infinite mass{place}: it needs more data or a proper prior"
            )
        return self._distribution()

    def log_evidence(self, *data: Any, **given: Any) -> Floats:
        """log p(data), with this as the prior.

        Bayes' rule gives it as likelihood × prior / posterior at any point. At the posterior's
        centre nothing large cancels, as it would in a ratio of normalising constants.
        """
        posterior = self.update(*data, **given)
        if not self.proper:
            raise ImproperPosterior(f"the prior {self} is improper, so it gives no evidence")
        centre = posterior.distribution.centre()
        point = centre if isinstance(centre, dict) else {self.names[0]: centre}
        log_ratio = self.joint_logpdf(point) - posterior.joint_logpdf(point)
        return self.log_likelihood(*data, **given, **point) + log_ratio

    @property
    def marginals(self) -> Mapping[str, Marginal]:
        law = self.distribution
        return {self.names[0]: law} if isinstance(law, Distribution) else law.marginals

    def joint_mode(self) -> Point:
        law = self.distribution
        return law.joint_mode() if isinstance(law, Joint) else super().joint_mode()

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        law = self.distribution
        return law.joint_logpdf(point) if isinstance(law, Joint) else super().joint_logpdf(point)

    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        law = self.distribution
        if isinstance(law, Joint):
            return law.joint_sample(size, rng)
        return super().joint_sample(size, rng)

    def observations(self, values: Floats) -> Floats:
        """Checked values with an axis of observations, once their groups are known to fit."""
        if values.ndim > 1:
            refuse_column(values, self.groups)
            common_shape(**{"the data's groups": values.shape[:-1], "the prior's": self.groups})
        return values if values.ndim else values[None]


class DataOnly(Family):
    """A family whose methods take the data and nothing else."""

    def log_evidence(self, data: ArrayLike) -> Floats:
        return super().log_evidence(data)


class Additive(Family):
    """A family whose update adds two sufficient statistics to its hyperparameters.

    `update`, `mle` and `log_evidence` take the arguments of `statistics`. The package's own
    families spell those out again, so that `help` and editors show them.
    """

    @abstractmethod
    def statistics(self, *data: Any, **given: Any) -> tuple[Floats, Floats]:
        """The a and b of the prior's docstring, over all the observations."""

    @abstractmethod
    def _add(self, statistics: tuple[Floats, Floats]) -> Self: ...

    @abstractmethod
    def _mle(self, statistics: tuple[Floats, Floats]) -> Floats: ...

    def update(self, *data: Any, **given: Any) -> Self:
        return self._add(self.statistics(*data, **given))

    def mle(self, *data: Any, **given: Any) -> Floats:
        return self._mle(self.statistics(*data, **given))


class AdditiveDataOnly(DataOnly, Additive):
    """An `Additive` family whose statistics take the data and nothing else."""

    def update(self, data: ArrayLike) -> Self:
        return self._add(self.statistics(data))

    def mle(self, data: ArrayLike) -> Floats:
        return self._mle(self.statistics(data))


def each(parameter: ArrayLike) -> Floats:
    """A value for each group, with an axis added to meet that group's observations."""
    return np.asarray(parameter, float)[..., None]


def total(values: ArrayLike) -> Floats:
    """The sum over each group's observations."""
    values = np.asarray(values)
    if not values.ndim:
        return values[()]
    return values[..., 0][()] if values.shape[-1] == 1 else np.add.reduce(values, -1)


def require_information(enough: ArrayLike) -> None:
    if not np.all(enough):
        raise NoUniqueMode("the likelihood has no unique maximum: there are too few data")
