"""The one posterior interface, shared by `update`, `integrate` and `derive`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import Floats, probabilities, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.seeds import stream

if TYPE_CHECKING:
    from xarray import DataTree

type Point = dict[str, Floats]
type Size = int | tuple[int, ...]
type Rng = np.random.Generator | int | None


class Marginal(ABC):
    """The law of one number, or of each element of an array on its own.

    An infinite moment is `inf`. A single pole is the mode; a tie raises `NoUniqueMode`.
    For a discrete law `logpdf` is the log mass.
    """

    discrete = False

    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def sd(self) -> Floats: ...

    @abstractmethod
    def mode(self) -> Floats: ...

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Floats: ...

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Floats: ...

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Floats: ...

    def median(self) -> Floats:
        return self.ppf(0.5)

    def interval(self, p: float = 0.95) -> tuple[Floats, Floats]:
        """The equal-tailed interval that holds probability `p`."""
        tail = (1 - probabilities(p, "p")) / 2
        return self.ppf(tail), self.ppf(1 - tail)

    def sample(self, size: Size = (), rng: Rng = None) -> Floats:
        """Independent draws, of shape `size` followed by the law's own shape."""
        shape = np.append(size, np.shape(self.median())).astype(int)
        return self.ppf(np.random.default_rng(rng).random(shape))


class Posterior(ABC):
    """A joint distribution of named parameters.

    A subclass gives `marginals` and, unless its parameters are independent, the three `joint_`
    methods. These speak in dicts by name; the plain methods unwrap a lone parameter.

    >>> posterior = analytic.BetaBernoulli(7, 2).update([1, 0, 1])
    >>> print(posterior.mode(), posterior["p"].mean())
    0.8 0.75
    """

    @property
    @abstractmethod
    def marginals(self) -> Mapping[str, Marginal]: ...

    def joint_mode(self) -> Point:
        return {name: marginal.mode() for name, marginal in self.marginals.items()}

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        """Values may have leading axes. Independent groups keep their axes in the result."""
        return np.sum([law.logpdf(point[name]) for name, law in self.marginals.items()], axis=0)

    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        return {name: marginal.sample(size, rng) for name, marginal in self.marginals.items()}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.marginals)

    def __getitem__(self, name: str) -> Marginal:
        marginals = self.marginals
        if name not in marginals:
            raise InputError(f"no parameter is named {name!r}; there are {', '.join(marginals)}")
        return marginals[name]

    def mode(self) -> Any:
        """The joint mode: a value for one parameter, a dict by name for several."""
        return _unwrapped(self.joint_mode())

    def mean(self) -> Any:
        return _unwrapped({name: law.mean() for name, law in self.marginals.items()})

    def sd(self) -> Any:
        return _unwrapped({name: law.sd() for name, law in self.marginals.items()})

    def median(self) -> Any:
        return _unwrapped({name: law.median() for name, law in self.marginals.items()})

    def ppf(self, q: ArrayLike) -> Any:
        return _unwrapped({name: law.ppf(q) for name, law in self.marginals.items()})

    def interval(self, p: float = 0.95) -> Any:
        return _unwrapped({name: law.interval(p) for name, law in self.marginals.items()})

    def sample(self, size: Size = (), rng: Rng = None) -> Any:
        return _unwrapped(self.joint_sample(size, np.random.default_rng(rng)))

    def cdf(self, x: ArrayLike) -> Floats:
        return self[self._only_name("posterior[name].cdf(x)")].cdf(x)

    def logpdf(self, x: ArrayLike | None = None, /, **point: ArrayLike) -> Floats:
        """The joint log density: `logpdf(x)` for one parameter, or by name for any number."""
        if x is not None:
            point = {self._only_name("logpdf(name=value, ...)"): x}
        if set(point) != set(self.names):
            raise InputError(f"logpdf got {sorted(point)}, but needs {', '.join(self.names)}")
        return self.joint_logpdf(point)

    def to_datatree(self, draws: int = 1000, chains: int = 4, *, seed: int = 0) -> "DataTree":
        """Independent draws for `az.summary` and ArviZ's plots."""
        size = whole_number(chains, "chains", 1), whole_number(draws, "draws", 1)
        return self._datatree(self.joint_sample(size, stream(seed, "draws")))

    def _datatree(self, draws: Point) -> "DataTree":
        import arviz as az

        return az.from_dict({"posterior": draws})

    def _only_name(self, instead: str) -> str:
        if len(self.names) != 1:
            raise InputError(f"this posterior is over {', '.join(self.names)}: use {instead}")
        return self.names[0]


def _unwrapped[T](by_name: dict[str, T]) -> T | dict[str, T]:
    return next(iter(by_name.values())) if len(by_name) == 1 else by_name
