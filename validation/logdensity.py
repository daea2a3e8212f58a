"""What the numerical methods need of a model: a log density, on many points at once."""

from abc import abstractmethod
from collections.abc import Mapping
from math import prod
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.points import Shapes
from bayescheck.validation.results.labels import Coords


class LogDensity(Protocol):
    """A subclass gives `shapes`, `start` and `logp`, and overrides whatever else it knows.

    A *point* is a dict by name of arrays with one leading axis. `z` is a matrix of unconstrained
    coordinates, a row for each point; `state` holds the discrete variables' values in the same way,
    or in one row for all.
    """

    shapes: Shapes
    start: Point  # a point of positive density, as a batch of one
    discrete: tuple[str, ...] = ()
    simplices: tuple[str, ...] = ()
    point_masses: tuple[str, ...] = ()  # continuous variables whose prior has an atom
    data: Mapping[str, Floats] = {}
    coords: Coords = Coords({}, {})
    caveat: str = ""  # why its integral may not be the probability of the data
    differentiable: bool = False
    has_flat_prior: bool = True  # or may have
    has_potentials: bool = False
    may_hide_modes: bool = True  # of which the density elsewhere gives no sign

    @abstractmethod
    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        """The log joint with no Jacobian, which is -inf outside the support."""

    def terms(self, point: Mapping[str, ArrayLike], summed: bool = True) -> dict[str, Floats]:
        """Its terms. Those named after a free variable are priors."""
        return {"": self.logp(point)}

    def rounding(self, point: Mapping[str, ArrayLike]) -> Floats:
        """How far rounding can have moved `logp`."""
        return np.spacing(1 + abs(self.logp(point)))

    def prior_points(self, count: int, rng: np.random.Generator) -> Point:
        """Places from which to search."""
        return {name: np.repeat(value, count, axis=0) for name, value in self.start.items()}

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        """`z` and `state`. A row of `z` has NaN if no coordinates lead to its point."""
        z = points.flatten({name: np.asarray(point[name]) for name in self.shapes}, self.shapes)
        return z, z[:, :0]

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        return points.unflatten(z, self.shapes)

    def log_jacobian(self, z: Floats, state: ArrayLike = ()) -> Floats:
        return np.zeros(len(z))

    def logp_at(self, z: Floats, state: ArrayLike = (), jacobian: bool = True) -> Floats:
        """On the unconstrained scale, where NaN counts as -inf."""
        logp = self.logp(self.constrain(z, state))
        return np.fmax(logp + self.log_jacobian(z, state) if jacobian else logp, -np.inf)

    def gradient_at(
        self, z: Floats, state: ArrayLike = (), jacobian: bool = True
    ) -> tuple[Floats, Floats]:
        """`logp_at` and its gradient, for a density that is `differentiable`."""
        raise TypeError(f"a {type(self).__name__} has no gradient")

    def with_data(self, data: Mapping[str, ArrayLike]) -> Self:
        """The same density with other values of some of its `data`."""
        return self

    def compiled(self) -> Self:
        """The same density, slower to prepare and faster to evaluate."""
        return self

    def component_centres(self, point: Point) -> Floats:
        """Where the components of a mixture prior sit, given this one point."""
        return np.empty(0)

    @property
    def numbers(self) -> list[Floats]:
        """The data and constants, on which a narrow mode may sit."""
        return []

    @property
    def sizes(self) -> Mapping[str, int]:
        """The columns that each variable has in `z` or in `state`."""
        return {name: prod(shape) for name, shape in self.shapes.items()}

    @property
    def state_bounds(self) -> Floats:
        """Two rows: the least and greatest value of each column of `state`."""
        return np.empty((2, 0))

    @property
    def size(self) -> int:
        """About how many elements one evaluation works through."""
        return self.dimension

    @property
    def cost(self) -> int:
        """The same, with any overhead that `compiled` would remove."""
        return self.size

    # What follows from the above

    @property
    def dimension(self) -> int:
        return sum(size for name, size in self.sizes.items() if name not in self.discrete)

    @property
    def coordinates(self) -> list[str]:
        """The variable that each column of `z` belongs to."""
        return [n for n, size in self.sizes.items() if n not in self.discrete for _ in range(size)]

    @property
    def labels(self) -> list[str]:
        return self.coords.rows(self.shapes)

    def is_tied(self, name: str) -> bool:
        """Whether a variable's elements cannot move alone, as in a simplex or a covariance."""
        return self.sizes[name] < prod(self.shapes[name])

    def log_prior(self, point: Mapping[str, ArrayLike]) -> Floats:
        terms = self.terms(point)
        priors = (terms[name] for name in self.shapes if name in terms)
        return sum(priors, np.zeros(len(next(iter(terms.values())))))

    def rounding_at(self, z: Floats, state: ArrayLike = ()) -> Floats:
        return self.rounding(self.constrain(z, state))

    def bounds(self, name: str) -> Floats:
        """The columns of `state_bounds` for one discrete variable."""
        start = sum(self.sizes[other] for other in self.discrete[: self.discrete.index(name)])
        return self.state_bounds[:, start : start + self.sizes[name]]

    def allows(self, state: Floats) -> NDArray[np.bool_]:
        """The rows within `state_bounds`. A label out of range is slow to evaluate."""
        return ((self.state_bounds[0] <= state) & (state <= self.state_bounds[1])).all(axis=1)

    def all_states(self, most: int) -> Floats | None:
        """Every joint value of the discrete variables as a row, or None if there are over `most`.

        With no discrete variable there is one, empty, state.
        """
        lower, upper = self.state_bounds
        if (total := prod((upper - lower + 1).tolist())) > most:
            return None
        counts = (upper - lower + 1).astype(int)
        strides = int(total) // np.cumprod(counts)
        return lower + np.arange(int(total))[:, None] // strides % counts
