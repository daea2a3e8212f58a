"""The bulk of a log density's mass: its modes, typical points, and the rounding there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.analytic.curvature import is_diagonal
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.funnels import outside_funnels
from bayescheck.validation.modes.search import Mode, find_modes
from bayescheck.validation.tolerances import EPSILON, FLOOR, HIGHEST_FLOOR, LIGHTEST_MODE, SAFETY


@dataclass
class Bulk:
    """Each part is worked out on first use, by a search from up to `starts` places."""

    density: LogDensity
    seed: int = 0
    starts: int = 12

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)

    @cached_property
    def local_modes(self) -> list[Mode]:
        return find_modes(self.density, self.rng("peaks"), self.starts)

    @cached_property
    def modes(self) -> list[Mode]:
        """Those that show where the mass is, the heaviest first."""
        return outside_funnels(self.density, self.local_modes, self.rng("funnels"))

    @cached_property
    def heavy_modes(self) -> list[Mode]:
        least = self.modes[0].log_mass - LIGHTEST_MODE
        return [mode for mode in self.modes if mode.log_mass >= least]

    @cached_property
    def typical(self) -> Point:
        """Points spread over the heaviest mode roughly as its mass is."""
        mode = self.modes[0]
        offsets = self.rng("bulk").standard_normal((64, self.density.dimension))
        z = mode.at(offsets / offsets.std(axis=0)) if mode.draws is None else mode.draws
        return self.density.constrain(z, mode.state)

    @cached_property
    def scale(self) -> Floats:
        """A rough posterior sd for each element of the free variables; 1 where there is none."""
        sd = np.nanstd(points.flatten(self.typical, self.density.shapes), axis=0)
        return np.where((sd > 0) & (sd < np.inf), sd, 1)

    @cached_property
    def inversion_error(self) -> float:
        """The most that a right formula can lose by inverting a matrix and back: ε κ².

        κ is the condition number of the posterior's correlation matrix.
        """
        mode = self.modes[0]
        if not mode.smooth or is_diagonal(mode.axes):
            return 0
        kappa = np.linalg.cond(mode.axes / np.linalg.norm(mode.axes, axis=1, keepdims=True)) ** 2
        return EPSILON * kappa**2

    def floor(self, least: float = FLOOR) -> float:
        """The least tolerance, which ill-conditioning raises."""
        return float(np.clip(self.inversion_error, least, HIGHEST_FLOOR))

    @cached_property
    def rounding(self) -> float:
        """The tolerance that rounding asks for on a log density here."""
        return SAFETY * float(self.density.rounding(self.modes[0].point(self.density))[0])
