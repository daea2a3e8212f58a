"""Recognising SciPy's distributions, and what we know of them that SciPy does not."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayescheck.analytic import distributions
from bayescheck.analytic.frozen import Frozen, is_univariate
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError

_OFF_THE_PLANE = 1e-9  # relative to the point's size; nearer than this is rounding
_OURS: dict[str, Callable[[Any], Any]] = {
    "multivariate_normal": lambda law: distributions.MvNormal(law.mean, law.cov),
    "multivariate_t": lambda law: distributions.MvStudentT(law.df, law.loc, law.shape),
    "dirichlet": lambda law: distributions.Dirichlet(law.alpha),
    "wishart": lambda law: distributions.Wishart(law.df, law.scale),
    "invwishart": lambda law: distributions.InverseWishart(law.df, law.scale),
}


def multivariate_family(law: Any) -> str:
    """Such as "dirichlet" for `stats.dirichlet(alpha)`. SciPy does not export these classes."""
    name = type(law).__name__
    return name.removesuffix("_frozen") if name.endswith("_frozen") else ""


def as_marginal(law: Any) -> Marginal | None:
    """The same law as a `Marginal`, or None if it is not one of SciPy's univariate ones or ours."""
    if isinstance(law, Marginal):
        return law
    if hasattr(getattr(law, "dist", None), "freeze"):
        values = [*law.args, *law.kwds.values()]
        if any(getattr(value, "dtype", None) == np.float32 for value in values):
            # SciPy would work out the normalising constant in float32 too.
            keywords = {key: np.float64(value) for key, value in law.kwds.items()}
            law = law.dist(*map(np.float64, law.args), **keywords)
    if getattr(getattr(law, "dist", None), "name", "") == "vonmises":
        # SciPy's repeats along the whole line, where PyMC's variable lives between -π and π.
        given = dict(zip(["kappa", "loc", "scale"], law.args, strict=False)) | law.kwds
        if np.all(given.get("scale", 1) == 1):
            centre = np.angle(np.exp(1j * np.asarray(given.get("loc", 0))))
            return distributions.VonMises(centre, given["kappa"])
    return Frozen(law) if is_univariate(law) else None


def element_marginal(law: Any) -> Marginal | None:
    """The law of each element of a multivariate one, where we have its family."""
    try:
        return _OURS[multivariate_family(law)](law)["x"]
    except (KeyError, InputError):  # another family, or a singular matrix
        return None


class SingularNormal:
    """A `stats.multivariate_normal` of deficient rank, on its plane.

    SciPy's own draws miss that plane, and its density rejects points on it.
    """

    def __init__(self, law: Any) -> None:
        rank, (variances, axes) = law.cov_object.rank, np.linalg.eigh(law.cov)
        self._mean, self._basis, self._across = law.mean, axes[:, -rank:], axes[:, :-rank]
        self._along = distributions.Normal(0, np.sqrt(variances[-rank:]))
        self._size = np.linalg.norm(law.mean) + np.sqrt(variances[-1])

    @staticmethod
    def fits(law: Any) -> bool:
        is_normal = multivariate_family(law) == "multivariate_normal"
        return is_normal and 0 < law.cov_object.rank < len(law.mean)

    def logpdf(self, x: Floats) -> Floats:
        distance = np.linalg.norm((x - self._mean) @ self._across, axis=1)
        on_plane = distance <= _OFF_THE_PLANE * (np.linalg.norm(x, axis=1) + self._size)
        logpdf = self._along.logpdf((x - self._mean) @ self._basis).sum(axis=1)
        return np.where(on_plane, logpdf, -np.inf)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._mean + self._along.sample(count, rng) @ self._basis.T
