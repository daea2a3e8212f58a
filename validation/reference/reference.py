"""A model's exact posterior, in closed form or as an integral, worked out on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

from bayescheck.inputs.errors import InputError, NotConjugate, NotConverged
from bayescheck.validation import costs
from bayescheck.validation.conjugacy.closed_form import ClosedForm, closed_form
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.improper import is_plateau, is_ridge
from bayescheck.validation.quadrature.integrate import MOST_INTEGRATED
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.routes import integral_of, is_small
from bayescheck.validation.tolerances import FITTED, HEAVIEST_WEIGHT, LUCK, MARGIN

type Exact = ClosedForm | Integral


@dataclass
class Reference(Bulk):
    """No integral is tried that would cost more than `budget`."""

    budget: float = costs.WITNESS

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        try:
            return closed_form(self)
        except NotConjugate:
            return None

    @cached_property
    def _integration(self) -> Integral | str:
        try:
            return integral_of(self, self.budget)
        except (InputError, NotConverged) as error:
            return str(error)

    @property
    def integrable(self) -> bool:
        """Whether quadrature would take on all of the variables."""
        return is_small(self.density, self.budget)

    @property
    def integral(self) -> Integral | None:
        return None if isinstance(self._integration, str) else self._integration

    @property
    def why_no_integral(self) -> str:
        return self._integration if isinstance(self._integration, str) else ""

    @property
    def exact(self) -> Exact | None:
        """One with no chance in it."""
        known = self.closed_form or self.integral
        return None if isinstance(known, Integral) and not known.exact else known

    @property
    def exhaustive(self) -> Exact | None:
        """One that knows every mode."""
        return self.closed_form or (self.integral if self.integrable else None)

    def error(self, exact: Exact, *names: str, quantiles: bool = False) -> float:
        """A generous bound on the error of its log evidence, or of the moments of some `names`."""
        if not isinstance(exact, Integral):
            return MARGIN * (self.rounding + self.floor(FITTED))
        errors = (
            exact.error_of(n, quantiles) * (LUCK if exact.has_chance(n, quantiles) else MARGIN)
            for n in names
        )
        return max(errors, default=exact.evidence_error * (MARGIN if exact.exact else LUCK))

    @property
    def may_be_improper(self) -> bool:
        """Where it is cheap the integral decides, by raising `ImproperPosterior`."""
        density, mode = self.density, self.modes[0]
        if not density.has_flat_prior:
            return False
        if is_ridge(density, mode):  # which takes quadrature long to give up on
            return True
        is_cheap = density.dimension < MOST_INTEGRATED
        return not (is_cheap and self.integral) and is_plateau(density, mode)

    def log_evidence(self) -> tuple[float, float]:
        """With a bound on its error. Past the integral's limits it is a rough estimate."""
        if known := self.closed_form or self.integral:
            return known.log_evidence, self.error(known)
        density, mode, rng = self.density, self.modes[0], self.rng("evidence")
        if len(self.heavy_modes) > 1 or density.discrete or not mode.smooth:
            return 0.0, np.inf
        d, batch = density.dimension, 2048
        proposal, log_weights = stats.multivariate_t(np.zeros(d), df=4 + d), []
        for _ in range(costs.affordable(costs.IMPORTANCE_SAMPLING, batch * density.size, 1, 32)):
            u = proposal.rvs(batch, rng).reshape(batch, d)
            log_weights += [*density.logp_at(mode.at(u)) - proposal.logpdf(u)]
        weights = softmax(log_weights)
        if not weights.max() < HEAVIEST_WEIGHT:
            return 0.0, np.inf
        log_mean = logsumexp(log_weights, b=1 / len(weights))
        log_volume = np.linalg.slogdet(mode.axes).logabsdet
        return log_mean + log_volume, MARGIN * float(weights.std() * np.sqrt(len(weights)))
