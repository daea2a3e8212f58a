"""`derive`: the closed-form posterior that a model has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.distributions.factor import Factor
from bayescheck.analytic.posterior import Marginal, Point, Posterior, Size
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConjugate
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.compare.residuals import residuals
from bayescheck.validation.conjugacy import latex
from bayescheck.validation.conjugacy.fitting import fit
from bayescheck.validation.conjugacy.slice import LogDensitySlice
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.results.display import Block, Displayable, cell, plain
from bayescheck.validation.results.labels import Coords, datatree
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.results.wording import listed
from bayescheck.validation.tolerances import FITTED


@dataclass(frozen=True, repr=False, eq=False)
class ClosedForm(Posterior, Displayable):
    """A product of independent `factors`, under the model's own names.

    `log_evidence` is the log of the integral of the density over these variables. `caveat` says
    when that is not the probability of the data.
    """

    factors: Sequence[Factor]
    shapes: points.Shapes
    log_evidence: float
    coords: Coords
    caveat: str = ""

    @property
    def family(self) -> Any:
        """The family's name; for several factors, a dict by their variables."""
        return self._by_factor("family")

    @property
    def parameters(self) -> dict[str, Any]:
        """The family's parameters; for several factors, a dict of them by their variables."""
        return self._by_factor("parameters")

    @cached_property
    def marginals(self) -> dict[str, Marginal]:
        return self._in_order(factor.marginals for factor in self.factors)

    def joint_mode(self) -> Point:
        return self._in_order(factor.mode() for factor in self.factors)

    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        return self._in_order(factor.sample(size, rng) for factor in self.factors)

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        return reduce(np.add, (factor.logpdf(point) for factor in self.factors))

    def latex(self) -> str:
        """The factors and the evidence, as an `aligned` environment."""
        return latex.aligned(self.factors, None if self.caveat else self.log_evidence)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _repr_html_(self) -> Any:
        return None  # a notebook would prefer it to the LaTeX

    def blocks(self) -> Sequence[Block]:
        evidence = self.caveat or f"log evidence {self.log_evidence:.10g}"
        return [*map(formula, self.factors), evidence]

    def to_dict(self) -> dict[str, Any]:
        factors = [
            {"variables": f.names, "family": f.family, "parameters": f.parameters}
            for f in self.factors
        ]
        return plain({"factors": factors, "log_evidence": self.log_evidence, "caveat": self.caveat})

    def _datatree(self, draws: Point) -> Any:
        return datatree(self.coords, draws, {}, {})

    def _by_factor(self, what: str) -> Any:
        found = {", ".join(factor.names): getattr(factor, what) for factor in self.factors}
        return found if len(found) > 1 else found.popitem()[1]

    def _in_order(self, pieces: Any) -> dict[str, Any]:
        merged = {name: value for piece in pieces for name, value in piece.items()}
        return {name: merged[name] for name in self.shapes}


def formula(factor: Factor, digits: int = 10) -> str:
    def text(value: Any) -> str:
        large = np.ndim(value) > 1 and np.size(value) > 16
        return f"a {' × '.join(map(str, np.shape(value)))} array" if large else cell(value, digits)

    shown = ", ".join(f"{key}={text(value)}" for key, value in factor.parameters.items())
    return f"{listed(factor.names)} ~ {factor.family}({shown})"


@quiet()
def closed_form(bulk: Bulk) -> ClosedForm:
    """The fit of a known family, once fresh points have confirmed it; or `NotConjugate`."""
    density = bulk.density
    try:
        fit = fitted(LogDensitySlice.around(density, bulk.modes[0], density.logp))
    except ImproperPosterior as error:
        # That was seen with the other variables held, which deep in a funnel proves nothing.
        if len(density.shapes) == 1 and (density.has_flat_prior or density.has_potentials):
            raise
        raise NotConjugate(f"where we looked, {error}") from None

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        return fit.joint_sample(count, rng)

    law = Law(fit.names, fit, fit.joint_logpdf, sampler, fit.marginals, called="the fit")
    finding = residuals(bulk, law, FITTED).finding
    if finding.verdict is not Verdict.AGREES:
        families = " × ".join(factor.family for factor in fit.factors)
        raise NotConjugate(f"the posterior is close to {families}, but {finding.message}")
    return fit


def fitted(target: LogDensitySlice) -> ClosedForm:
    """The member of a known family that a log density is proportional to."""
    factors, shapes = fit(target), target.density.shapes
    log_mass = target.origin_logp - sum(factor.logpdf(target.point) for factor in factors)
    return ClosedForm(factors, shapes, float(log_mass), target.density.coords)
