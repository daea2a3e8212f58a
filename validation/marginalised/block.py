"""What every kind of removable block offers, and the points at which it is confirmed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.probes import Probe

# How far trial points lie from the start or a prior draw, on the unconstrained scale
DISTANCES = np.array([0, 0.3, 0.3, 1, 1, 1, 0, 0, 0, 0, 2, 3, 5, 8, 12, 18])
NEAR = 6  # the first rows, which lie near the start


class NotRemovable(Exception):
    """The variables lack the structure that was tried. The message says how."""


class Block(ABC):
    """Variables `names`, with all the `terms` that read them. Making one confirms its structure.

    Its methods take points of the whole model, and ignore the values of its own variables.
    """

    how: str  # completes "theta ..."
    size: int  # elements of work for each point
    error = 0.0

    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        self.whole, self.terms, self.trials = whole, tuple(terms), trials
        self.shapes = {name: shape for name, shape in whole.shapes.items() if name in names}
        self.names, self.near = tuple(self.shapes), points.take(trials, slice(NEAR))

    @abstractmethod
    def log_mass(self, point: Point) -> Floats:
        """The log of the integral of its terms."""

    @abstractmethod
    def rounding(self, point: Point) -> Floats: ...

    @abstractmethod
    def draw(self, point: Point, rng: np.random.Generator) -> Point: ...

    @abstractmethod
    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        """Of those of `names` that are its own, and any others that it knows exactly."""

    def through(self, name: str) -> tuple[str, Probe] | None:
        """A Deterministic as an elementwise function of something that `laws` knows by name."""
        return None

    def with_whole(self, whole: Density) -> Self:
        """For other data, on which the structure is confirmed anew."""
        return type(self)(whole, self.names, self.terms, self.trials)


def trial_points(whole: Density, rng: np.random.Generator) -> Point:
    """Points of the whole model, from the start out to the far tails."""
    z, state = whole.unconstrain(whole.start)
    drawn_z, drawn_state = whole.unconstrain(whole.prior_points(len(DISTANCES), rng))
    near = (np.arange(len(DISTANCES)) < NEAR)[:, None] | ~(abs(drawn_z) < 1e6)
    z = np.where(near, np.nan_to_num(z, posinf=0, neginf=0), drawn_z)
    z += DISTANCES[:, None] * rng.uniform(-1, 1, z.shape)
    return whole.constrain(z, np.vstack([state, drawn_state[1:]]))
