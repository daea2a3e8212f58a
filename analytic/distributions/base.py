"""What all distributions share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.bisection import first_float
from bayescheck.analytic.posterior import Marginal, Point, Posterior, Rng, Size
from bayescheck.analytic.record import Record, record
from bayescheck.inputs.arrays import Floats, probabilities
from bayescheck.inputs.errors import NoUniqueMode

_UPPER_TAIL = 0.999  # beyond it a CDF has too few digits left to place a quantile


class Univariate(Marginal):
    """A marginal whose underscored formulas need hold only inside its support."""

    def support(self) -> tuple[Any, Any]:
        return -np.inf, np.inf

    def centre(self) -> Floats:
        """A point in the bulk at which the density is finite and not zero."""
        return self.mean()

    @abstractmethod
    def _logpdf(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, x: Floats) -> Floats: ...

    def _sf(self, x: Floats) -> Floats:
        return 1 - self.cdf(x)

    def _excess(self, x: Floats, cdf: Floats, q: Floats) -> Floats:
        """cdf − q, where `cdf` is the CDF at x. Near 1 it comes from the upper tail instead."""
        far: Any = q > _UPPER_TAIL
        if far is np.False_ or not far.any():
            return cdf - q
        with np.errstate(all="ignore"):
            return np.where(far, (1 - q) - self._sf(x), cdf - q)

    def logpdf(self, x: ArrayLike) -> Floats:
        x, (lower, upper) = np.asarray(x, float), self.support()
        outside = (x < lower) | (x > upper) | np.isinf(x)
        if self.discrete:
            outside = outside | (x > np.floor(x))
        with np.errstate(all="ignore"):
            return np.where(outside, -np.inf, self._logpdf(x))[()]

    def cdf(self, x: ArrayLike) -> Floats:
        x, (lower, upper) = np.asarray(x, float), self.support()
        below = x < lower if self.discrete else x <= lower
        with np.errstate(all="ignore"):
            inside = np.clip(self._cdf(np.floor(x) if self.discrete else x), 0, 1)
        return np.where(below, 0.0, np.where(x >= upper, 1.0, inside))[()]

    def ppf(self, q: ArrayLike) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return self._ppf(probabilities(q, "q"))

    def interval(self, p: float = 0.95) -> tuple[Floats, Floats]:
        if isinstance(p, float) and 0 < p < 1:  # the usual call, spared three array checks
            tail: Any = np.float64(1 - p) / 2
            with np.errstate(over="ignore"):
                return self._ppf(tail), self._ppf(1 - tail)
        return super().interval(p)

    def _ppf(self, q: Floats) -> Floats:
        """The least x whose CDF reaches q. Bisecting the floats by rank needs no bracket."""
        q, lower, upper, _ = np.broadcast_arrays(q, *self.support(), self.centre())
        target = q * (1 - 1e-12) if self.discrete else q  # rounding must not cost a whole step
        x = first_float(lambda x: self._excess(x, self.cdf(x), target) >= 0, lower, upper)
        return np.where(q == 1, upper, x)[()]

    def sample(self, size: Size = (), rng: Rng = None) -> Floats:
        shape = (*as_shape(size), *np.shape(self.centre()))
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(self._draw(np.random.default_rng(rng), shape), float)[()]

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return self._ppf(np.asarray(rng.random(shape)))


class Distribution(Record, Univariate):
    """A law with named, checked parameters."""

    def _confirmed(self, x: Floats, q: Floats) -> Floats:
        """The quantiles x, found again by bisection wherever the CDF there is not q.

        SciPy's inverses can fail silently: its quantiles of Beta(1000, 1e9) are 30 sds out.
        """
        with np.errstate(all="ignore"):
            right: Any = abs(self._excess(x, self._cdf(x), q)) <= 1e-10 * q * (1 - q)
        if right is np.True_ or (right := right | (q == 0) | (q == 1)).all():
            return x
        x, wrong = np.array(x), ~right
        q, *values = (np.broadcast_to(v, x.shape)[wrong] for v in (q, *self.parameters.values()))
        x[wrong] = Univariate._ppf(
            self.unchecked(**dict(zip(self.parameters, values, strict=True))), q
        )
        return x[()]


@record
class Joint(Record, Posterior):
    """A distribution of vectors, matrices or several variables, whose names are `labels`."""

    labels: tuple[str, ...] = field(default=("x",), kw_only=True)

    @abstractmethod
    def _marginals(self) -> tuple[Marginal, ...]: ...

    @abstractmethod
    def _mode(self) -> tuple[Floats, ...]: ...

    @abstractmethod
    def _logpdf(self, *values: Any, **named: Any) -> Floats: ...

    @abstractmethod
    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]: ...

    def _centre(self) -> tuple[Floats, ...]:
        return self._mode()

    @property
    def marginals(self) -> dict[str, Marginal]:
        return self._named(self._marginals())

    def centre(self) -> Point:
        """A point in the bulk at which the density is finite and not zero."""
        return self._named(self._centre())

    def joint_mode(self) -> Point:
        return self._named(self._mode())

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        with np.errstate(all="ignore"):
            return self._logpdf(*(np.asarray(point[name], float) for name in self.labels))[()]

    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        return self._named(self._draw(rng, as_shape(size)))

    def _named[T](self, values: tuple[T, ...]) -> dict[str, T]:
        return dict(zip(self.labels, values, strict=True))


def as_shape(size: Size) -> tuple[int, ...]:
    return tuple(np.atleast_1d(size).tolist())


def refuse_ties(tied: ArrayLike, owner: object) -> None:
    if np.any(tied):
        raise NoUniqueMode(f"the mode of {owner} is not unique")


def ratio_or_inf(numerator: Floats | float, denominator: Floats) -> Floats:
    """A moment that diverges once its denominator is no longer positive."""
    with np.errstate(all="ignore"):
        return np.where(denominator > 0, np.divide(numerator, denominator), np.inf)[()]
