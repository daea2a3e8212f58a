"""SciPy's two kinds of distribution behind one set of names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from bayescheck.inputs.arrays import Floats, finite
from bayescheck.inputs.errors import InputError

type Curve = Callable[[ArrayLike], Floats]

_TAIL = 1e-15
_MOST_VALUES = 2**20


@dataclass(frozen=True)
class Frozen:
    """The law of one observation, such as `stats.norm(0, 2)` or `stats.Normal(sigma=2)`."""

    source: Any
    discrete: bool
    logp: Curve
    cdf: Curve
    sf: Curve
    ppf: Curve
    isf: Curve

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        if hasattr(self.source, "rvs"):
            return np.asarray(self.source.rvs(size=shape, random_state=rng), dtype=float)
        return np.asarray(self.source.sample(shape, rng=rng), dtype=float)

    def gaussian(self) -> tuple[float, float] | None:
        """The mean and sd, if this is a normal distribution."""
        from scipy import stats

        if isinstance(self.source, stats.Normal):
            return float(self.source.mean()), float(self.source.standard_deviation())
        if isinstance(getattr(self.source, "dist", None), type(stats.norm)):
            return float(self.source.mean()), float(self.source.std())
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
        log_density = self.logp(x)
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
            masses = np.exp(self.logp(x))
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
    classic = hasattr(law, "rvs") and hasattr(law, "isf")
    if isinstance(law, type) or not (classic or hasattr(law, "iccdf")) or _unfrozen(law):
        raise InputError(
            f"{name} is {law!r}, but must be a univariate SciPy distribution with its parameters, "
            "such as stats.norm(0, 1)"
        )
    lower, _ = law.support()
    if np.ndim(lower):
        raise InputError(f"{name} has parameters of shape {np.shape(lower)}, but must be one law")
    if np.isnan(lower):
        raise InputError(f"{name} has invalid parameters, such as a negative scale")
    if classic:
        discrete = hasattr(getattr(law, "dist", law), "logpmf")
        curves = law.cdf, law.sf, law.ppf, law.isf
    else:
        discrete = bool(law.pmf(law.median()) > 0)
        curves = law.cdf, law.ccdf, law.icdf, law.iccdf
    return Frozen(law, discrete, law.logpmf if discrete else law.logpdf, *curves)


def _unfrozen(law: Any) -> bool:
    return getattr(law, "numargs", 0) > 0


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
