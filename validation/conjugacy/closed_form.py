"""`derive`: the closed-form posterior that a model has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Marginal, Point, Posterior, Size
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConjugate
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.conjugacy import latex
from bayescheck.validation.conjugacy.factor import Factor
from bayescheck.validation.conjugacy.fitting import fit
from bayescheck.validation.conjugacy.slice import Surface
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes.search import Peak
from bayescheck.validation.reference.reference import FITTED, Inquiry
from bayescheck.validation.results.display import Block, Displayable, cell, plain
from bayescheck.validation.results.labels import datatree
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.results.wording import listed
from bayescheck.validation.witnesses import density as density_witness


@dataclass(frozen=True, repr=False, eq=False)
class ClosedForm(Posterior, Displayable):
    """A product of independent `factors`, under the model's own names.

    `log_evidence` is the log of the integral of the density over these variables. `caveat` says
    when that is not the probability of the data.
    """

    factors: Sequence[Factor]
    shapes: points.Shapes
    log_evidence: float
    labels: Any  # the model's dims and coords, without the model, which would not pickle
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
        return [
            *map(formula, self.factors),
            self.caveat or f"log evidence {self.log_evidence:.10g}",
        ]

    def to_dict(self) -> dict[str, Any]:
        factors = [
            {"variables": f.names, "family": f.family, "parameters": f.parameters}
            for f in self.factors
        ]
        return plain({"factors": factors, "log_evidence": self.log_evidence, "caveat": self.caveat})

    def _datatree(self, draws: Point) -> Any:
        return datatree(self.labels, draws, {}, {})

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
def closed_form(density: Density, peaks: list[Peak], seed: int = 0) -> ClosedForm:
    """`derive`, for callers that already hold a density and its peaks."""
    try:
        posterior = fitted(Surface.around(density, peaks[0], density.logp))
    except ImproperPosterior as error:
        # That was seen with the other variables held, which in a funnel's neck proves nothing.
        if len(density.variables) == 1 and (density.has_flat_prior or density.model.potentials):
            raise
        raise NotConjugate(f"where we looked, {error}") from None
    inquiry = Inquiry(density, Claim.read(density, posterior), seed, least_floor=FITTED)
    inquiry.peaks = peaks
    (finding,) = density_witness.testify(inquiry).findings
    if finding.verdict is not Verdict.AGREES:
        families = " × ".join(factor.family for factor in posterior.factors)
        why = finding.message.replace("the claim", "the fit")
        raise NotConjugate(f"the posterior is close to {families}, but {why}")
    return posterior


def fitted(surface: Surface) -> ClosedForm:
    """The member of a known family that a log density is proportional to."""
    factors, shapes = fit(surface), surface.density.shapes
    origin = points.take(points.unflatten(surface.origin[None], shapes), 0)
    log_mass = surface.height - sum(factor.logpdf(origin) for factor in factors)
    model = surface.density.model
    labels = SimpleNamespace(
        named_vars_to_dims={**model.named_vars_to_dims}, coords={**model.coords}
    )
    return ClosedForm(factors, shapes, float(log_mass), labels)
