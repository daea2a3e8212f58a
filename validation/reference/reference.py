"""One model and one claim, with what the witnesses learn about the model and share."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NotConjugate, NotConverged
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes.funnels import without_necks
from bayescheck.validation.modes.improper import is_ridge, is_shelf
from bayescheck.validation.modes.search import Peak, find_peaks

if TYPE_CHECKING:
    from bayescheck.validation.quadrature.posterior import Integral

# Elements worked through, at a few nanoseconds each. A witness asked for by name has no limit.
AFFORDABLE = 5e9
# A difference that moves no mean, sd, probability or evidence by this much is rounding.
FLOOR = 1e-7
# A closed form that we fit ourselves is held to this, so that it can serve as a reference.
FITTED = 1e-9
# Room over a first-order rounding bound, for special functions and for the claim's own rounding.
SAFETY = 16


class Skipped(Exception):
    """A witness has nothing to say here. The message says why."""


@dataclass
class Inquiry:
    density: Density
    claim: Claim
    seed: int = 0
    tolerance: float = 0  # the error that the user allows, in posterior sds
    budget: float = AFFORDABLE
    least_floor: float = FLOOR

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)

    @cached_property
    def summits(self) -> list[Peak]:
        """Every local maximum that was found."""
        return find_peaks(self.density, self.rng("peaks"))

    @cached_property
    def peaks(self) -> list[Peak]:
        """Those that show where the mass is, the heaviest first."""
        return without_necks(self.density, self.summits, self.rng("necks"))

    @cached_property
    def heavy_peaks(self) -> list[Peak]:
        """The peaks that seem to hold at least a millionth of the mass."""
        return [peak for peak in self.peaks if peak.log_mass >= self.peaks[0].log_mass - 14]

    @cached_property
    def bulk(self) -> Point:
        """Points spread over the model's heaviest peak roughly as its mass is."""
        peak = self.peaks[0]
        offsets = self.rng("bulk").standard_normal((64, self.density.dimension))
        z = peak.at(offsets / offsets.std(axis=0)) if peak.draws is None else peak.draws
        return self.density.constrain(z, peak.state)

    @cached_property
    def scale(self) -> Floats:
        """A rough posterior sd for each element of the free variables; 1 where there is none."""
        sd = np.nanstd(points.flatten(self.bulk, self.density.shapes), axis=0)
        return np.where((sd > 0) & (sd < np.inf), sd, 1)

    @cached_property
    def inversion_error(self) -> float:
        """The most that a right formula can lose by inverting a matrix and back: ε κ².

        κ is the condition number of the posterior's correlation matrix.
        """
        peak = self.peaks[0]
        if not peak.smooth or len(peak.axes) < 2:
            return 0
        kappa = np.linalg.cond(peak.axes / np.linalg.norm(peak.axes, axis=1, keepdims=True)) ** 2
        return np.finfo(float).eps * kappa**2

    @property
    def floor(self) -> float:
        """The least tolerance."""
        return float(np.clip(self.inversion_error, self.least_floor, 1e-6))

    @cached_property
    def rounding(self) -> float:
        """The tolerance that rounding asks for on a log density in the model's bulk."""
        peak = self.peaks[0]
        centre = self.density.constrain(peak.centre[None], peak.state)
        return SAFETY * float(self.density.rounding(centre)[0])

    @property
    def integrable(self) -> bool:
        """Whether quadrature would take the model on."""
        from bayescheck.validation.quadrature.integrate import cost

        return cost(self.density) <= min(self.budget, np.finfo(float).max)

    @cached_property
    def _integration(self) -> "Integral | str":
        from bayescheck.validation.quadrature.integrate import cost, integrate_density

        if self.density.dimension > 3:
            return f"no reference exists in {self.density.dimension} dimensions: the limit is 3"
        if np.inf > cost(self.density) > self.budget:
            return "it would take too long on this much data"
        try:
            return integrate_density(self.density, self.summits)
        except (InputError, NotConverged) as error:
            return str(error)

    @property
    def integral(self) -> "Integral | None":
        """The posterior by quadrature, if there is one to be had."""
        return None if isinstance(self._integration, str) else self._integration

    @property
    def exact(self) -> Any:
        """The posterior in closed form or by quadrature, or None."""
        return self.closed_form or self.integral

    @property
    def exact_error(self) -> float:
        """A generous bound on the error of `exact`."""
        if self.closed_form:
            return 10 * (self.rounding + min(max(self.inversion_error, FITTED), 1e-6))
        return 10 * self.exact.error

    @property
    def why_no_integral(self) -> str:
        return self._integration if isinstance(self._integration, str) else ""

    @property
    def may_be_improper(self) -> bool:
        """Where it is cheap the integral decides, by raising `ImproperPosterior`."""
        density, peak = self.density, self.peaks[0]
        if not density.has_flat_prior:
            return False
        if is_ridge(density, peak):  # which takes quadrature long to give up on
            return True
        return not (density.dimension < 3 and self.integral) and is_shelf(density, peak)

    @cached_property
    def closed_form(self) -> Any:
        """The posterior that the model's density spells out, if it is in a known family."""
        from bayescheck.validation.conjugacy.closed_form import closed_form

        try:
            return closed_form(self.density, self.peaks)
        except NotConjugate:
            return None
