"""SciPy's two kinds of distribution as one `Marginal`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats, finite
from bayescheck.inputs.errors import InputError

_TAIL = 1e-15
_MOST_VALUES = 2**20


def is_univariate(law: Any) -> bool:
    """Whether `law` is a univariate SciPy distribution that has its parameters."""
    has_quantiles = hasattr(law, "isf") or hasattr(law, "iccdf")
    return has_quantiles and not isinstance(law, type) and not getattr(law, "numargs", 0)


@dataclass(frozen=True)
class Frozen(Marginal):
    """A law such as `stats.norm(0, 2)` or `stats.Normal(sigma=2)`."""

    source: Any

    def __post_init__(self) -> None:
        kinds = [kind.__name__ for kind in type(self.source).__mro__]
        discrete = hasattr(self.source, "pmf") if self._classic else "DiscreteDistribution" in kinds
        object.__setattr__(self, "discrete", discrete)

    @property
    def _classic(self) -> bool:
        return hasattr(self.source, "rvs")

    def _moment(self, name: str) -> Floats:
        # SciPy's moments overflow silently on integer parameters, as in beta(3000000, 7000000).
        law = self.source
        args = [np.asarray(value, float) for value in getattr(law, "args", ())]
        keywords = {key: np.asarray(v, float) for key, v in getattr(law, "kwds", {}).items()}
        return getattr(getattr(law, "dist", law), name)(*args, **keywords)

    def mean(self) -> Floats:
        return self._moment("mean")

    def sd(self) -> Floats:
        return self._moment("std") if self._classic else self.source.standard_deviation()

    def mode(self) -> Floats:
        """Only SciPy's newer classes have one."""
        return self.source.mode()

    def logpdf(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, float)
        return self.source.logpmf(x) if self.discrete else self.source.logpdf(x)

    def cdf(self, x: ArrayLike) -> Floats:
        return self.source.cdf(x)

    def sf(self, x: ArrayLike) -> Floats:
        return self.source.sf(x) if self._classic else self.source.ccdf(x)

    def ppf(self, q: ArrayLike) -> Floats:
        return self.source.ppf(q) if self._classic else self.source.icdf(q)

    def isf(self, q: ArrayLike) -> Floats:
        return self.source.isf(q) if self._classic else self.source.iccdf(q)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        if self._classic:
            return np.asarray(self.source.rvs(size=shape, random_state=rng), dtype=float)
        return np.asarray(self.source.sample(shape, rng=rng), dtype=float)

    def gaussian(self) -> tuple[float, float] | None:
        """The mean and sd, if this is a normal distribution."""
        from scipy import stats

        if isinstance(getattr(self.source, "dist", self.source), stats.Normal | type(stats.norm)):
            return float(self.mean()), float(self.sd())
        return None

    def landmarks(self) -> Floats:
        """Quantiles from tail to tail, and the support's finite ends."""
        tails = expit(np.linspace(np.log(_TAIL), 0, 200))
        found = np.concatenate([self.ppf(tails), self.isf(tails), self.source.support()])
        return np.unique(found[np.isfinite(found)])

    def nodes(self, edges: Floats) -> tuple[Floats, Floats]:
        """Points and masses that stand for a continuous law: Gauss's two in each cell."""
        x = edges[:-1] + np.diff(edges) * (1 + np.array([[-1], [1]]) / np.sqrt(3)) / 2
        cells = np.broadcast_to(np.diff(self.cdf(edges)), x.shape)
        log_density = self.logpdf(x)
        with np.errstate(invalid="ignore"):
            shares = expit(np.nan_to_num(log_density - log_density[::-1]))
        return x[cells > 0], (cells * shares)[cells > 0]

    def atoms(self) -> tuple[Floats, Floats]:
        """The values of a discrete law and their masses, up to two million around the median."""
        listed = getattr(self.source, "dist", self.source)
        if hasattr(listed, "xk"):
            return listed.xk - listed.xk[0] + self.source.support()[0], listed.pk
        centre, reach = self.ppf(0.5), 64
        while True:
            x = centre + np.arange(-reach, reach + 1.0)
            masses = np.exp(self.logpdf(x))
            outermost = masses[: reach // 2].sum() + masses[-reach // 2 :].sum()
            if (outermost < _TAIL and masses.sum() > 1 - 1e-6) or x.size > _MOST_VALUES:
                return x[masses > 0], masses[masses > 0]
            reach *= 2


def subdivided(landmarks: Floats, pieces: int) -> Floats:
    """Edges that cut each gap between sorted landmarks into equal pieces."""
    places = np.arange((len(landmarks) - 1) * pieces + 1) / pieces
    return np.interp(places, np.arange(len(landmarks)), landmarks)


def frozen(law: Any, name: str) -> Frozen:
    """Check that `law` is one univariate SciPy distribution with valid parameters."""
    if isinstance(law, Frozen):
        return law
    if not is_univariate(law):
        raise InputError(
            f"{name} is {law!r}, but must be a univariate SciPy distribution with its parameters, "
            "such as stats.norm(0, 1)"
        )
    lower, _ = law.support()
    if np.ndim(lower):
        raise InputError(f"{name} has parameters of shape {np.shape(lower)}, but must be one law")
    if np.isnan(lower):
        raise InputError(f"{name} has invalid parameters, such as a negative scale")
    return Frozen(law)


def comparable(laws: dict[str, Any]) -> tuple[Frozen, ...]:
    """Laws whose likelihoods can be divided: all densities, or all masses."""
    checked = {name: frozen(law, name) for name, law in laws.items()}
    kinds = {law.discrete: name for name, law in checked.items()}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} is discrete and {kinds[False]} is continuous, "
            "so their likelihoods cannot be compared"
        )
    return tuple(checked.values())


def one_number(value: Any, name: str, check: Callable[[Any, str], Floats] = finite) -> float:
    array = check(value, name)
    if array.ndim:
        raise InputError(f"{name} has shape {array.shape}, but must be one number")
    return float(array)
