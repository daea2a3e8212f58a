"""Counting evaluations, so that a hopeless integral stops and a long one is compiled."""

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation.model.density import Density

OVERHEAD = 30  # the integrator's own work for each point, in elements of data
_COMPILE_AFTER = 3e8  # elements: NumPy has then spent the seconds that Numba will take
_MOST_WORK = 4e9
_ALWAYS_ALLOWED = (200_000, 50_000, 50_000, 300_000)  # evaluations, by dimensions


def work(density: Density) -> int:
    """What one evaluation costs, in elements of data."""
    return density.size + (0 if density.numba else 20_000 * density.looped)


class Meter:
    def __init__(self, density: Density) -> None:
        self.density, self.evaluations = density, 0
        self._compile_after = _COMPILE_AFTER / min(work(density), density.size + 2000)
        self.limit = max(_MOST_WORK / (density.size + OVERHEAD), _ALWAYS_ALLOWED[density.dimension])

    def logp(self, z: Floats, state: Floats) -> Floats:
        self.evaluations += len(z)
        if self.evaluations > self.limit:
            raise NotConverged(
                f"the integral had not converged after {self.limit:,.0f} evaluations: the density "
                "is too rough or has too many peaks. Sample it, with bc.check(model)"
            )
        if not self.density.numba and self.evaluations > self._compile_after:
            self.density = self.density.compiled()
        return self.density.logp_at(z, state)
