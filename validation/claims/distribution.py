"""`Law`, which every form of claim becomes, and the checks of a claim's names and shapes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bayescheck.analytic.distributions.preimage import Monotone
from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity

type Shape = tuple[int, ...]
type Sampler = Callable[[int, np.random.Generator, Point], Point]


class Change(Monotone, Protocol):
    """The Deterministic `name`, a function of the variable `free`."""

    name: str
    free: str
    range: Floats


@dataclass(frozen=True)
class Law:
    """A distribution over `names`. `marginals` holds those that are known exactly.

    If it is claimed only `up_to_constant`, `logpdf` need not have mass 1. `changes` holds the
    Deterministics in whose terms the user claimed it. `components` draw from each part of a
    conjugate mixture, whose weights are ratios of evidences and must be right however small.
    """

    names: tuple[str, ...]
    source: Any
    logpdf: Callable[[Point], Floats]
    sampler: Sampler | None = None
    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    up_to_constant: bool = False
    changes: tuple[Change, ...] = ()
    called: str = "the claim"
    components: tuple[Sampler, ...] = ()

    def sample(self, count: int, rng: np.random.Generator) -> Point | None:
        """`count` draws, less any at which the user's function has no answer."""
        return self.sampler(count, rng, {}) if self.sampler else None

    @property
    def is_function(self) -> bool:
        """Nothing but the user's word says that a function has mass 1."""
        return self.sampler is None

    @property
    def has_own_summaries(self) -> bool:
        """A user's `Posterior` has formulas for its mode and moments, beside its density."""
        ours = type(self.source).__module__.startswith("bayescheck.")
        return isinstance(self.source, Posterior) and not ours


def totals(values: Any, point: Point) -> Floats:
    """The sum of `values` for each of the points."""
    values, count = np.asarray(values, float), points.count(point)
    return values.reshape(count, values.size // max(count, 1)).sum(axis=1)


def mistake(density: LogDensity, problem: str) -> InputError:
    variables = (f"{name} with shape {s}" if s else name for name, s in density.shapes.items())
    return InputError(f"{problem}. The model's free variables are: {', '.join(variables)}")


def require_known(density: LogDensity, names: Any, where: str) -> None:
    for name in names:
        if name not in density.shapes:
            raise mistake(density, f"{where} names {name!r}, which is not a free variable")


def require_shape(density: LogDensity, name: str, shape: Shape, wanted: Shape, where: str) -> None:
    if shape != wanted and not np.prod(shape) == np.prod(wanted) == 1:
        raise mistake(density, f"{where} has shape {shape}, but {name} has shape {wanted}")
