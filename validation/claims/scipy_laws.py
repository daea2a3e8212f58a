"""SciPy's univariate distributions, frozen or of the newer classes, as `Marginal`s."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.distributions import VonMises
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats


def as_marginal(distribution: Any) -> Marginal | None:
    """The same law as a `Marginal`, or None if it is not univariate."""
    if isinstance(distribution, Marginal):
        return distribution
    if hasattr(distribution, "icdf"):
        return _Newer(distribution)
    if getattr(getattr(distribution, "dist", None), "name", "") == "vonmises":
        # SciPy's repeats along the whole line, where PyMC's variable lives between -π and π.
        (kappa,), loc, scale = distribution.dist._parse_args(
            *distribution.args, **distribution.kwds
        )
        if np.all(scale == 1):
            return VonMises(np.angle(np.exp(1j * np.asarray(loc))), kappa)
    if hasattr(distribution, "isf") and not getattr(distribution, "numargs", 0):
        return _Frozen(distribution)
    return None


class _Frozen(Marginal):
    def __init__(self, distribution: Any) -> None:
        self._law, self.discrete = distribution, hasattr(distribution, "pmf")

    def _moment(self, name: str) -> Floats:
        # SciPy's moments overflow silently on integer parameters, as in beta(3000000, 7000000).
        law = self._law
        args = [np.asarray(value, float) for value in getattr(law, "args", ())]
        keywords = {key: np.asarray(v, float) for key, v in getattr(law, "kwds", {}).items()}
        return getattr(getattr(law, "dist", law), name)(*args, **keywords)

    def mean(self) -> Floats:
        return self._moment("mean")

    def sd(self) -> Floats:
        return self._moment("std")

    def mode(self) -> Floats:
        raise NotImplementedError("SciPy's frozen distributions have no mode")

    def ppf(self, q: ArrayLike) -> Floats:
        return self._law.ppf(q)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._law.cdf(x)

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._law.logpmf(x) if self.discrete else self._law.logpdf(x)


class _Newer(Marginal):
    def __init__(self, distribution: Any) -> None:
        self._law = distribution
        self.discrete = any(
            c.__name__ == "DiscreteDistribution" for c in type(distribution).__mro__
        )

    def mean(self) -> Floats:
        return self._law.mean()

    def sd(self) -> Floats:
        return self._law.standard_deviation()

    def mode(self) -> Floats:
        return self._law.mode()

    def ppf(self, q: ArrayLike) -> Floats:
        return self._law.icdf(q)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._law.cdf(x)

    def logpdf(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, float)
        return self._law.logpmf(x) if self.discrete else self._law.logpdf(x)
