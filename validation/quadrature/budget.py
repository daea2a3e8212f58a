"""Counting evaluations, so that a hopeless integral stops and a long one is compiled."""

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import costs
from bayescheck.validation.logdensity import LogDensity

OVERHEAD = 30  # the integrator's own work for each point, in elements of data
_ALWAYS_ALLOWED = (200_000, 50_000, 50_000, 300_000)  # evaluations, by dimensions


class EvaluationBudget:
    def __init__(self, density: LogDensity) -> None:
        self.density, self.evaluations = density, 0
        self._compile_after = costs.COMPILING / min(density.cost, density.size + 2000)
        self.limit = max(
            costs.INTEGRATION / (density.size + OVERHEAD), _ALWAYS_ALLOWED[density.dimension]
        )

    def logp(self, z: Floats, state: Floats) -> Floats:
        self.evaluations += len(z)
        if self.evaluations > self.limit:
            raise NotConverged(
                f"the integral had not converged after {self.limit:,.0f} evaluations: the density "
                "is too rough or has too many modes. Sample it, with bc.check(model)"
            )
        if self.evaluations > self._compile_after:
            self.density = self.density.compiled()
        return self.density.logp_at(z, state)
