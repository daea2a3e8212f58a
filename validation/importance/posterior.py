"""A posterior found by importance sampling."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.validation.importance.sampling import Sample
from bayescheck.validation.quadrature.averaged import Weighted
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.nodes import Nodes


class Sampled(Integrated):
    exact = False

    def __init__(self, sample: Sample, evaluations: int) -> None:
        self._sample, self.density, self.evaluations = sample, sample.density, evaluations
        self.log_evidence, self.error = sample.log_evidence, sample.error
        self.method = f"importance sampling at {len(sample.z):,} Sobol points"

    @cached_property
    def marginals(self) -> Mapping[str, Marginal]:
        nodes = self.nodes()
        return {n: Weighted(n, nodes, x) for n, x in self.density.constrain(nodes.z).items()}

    def nodes(self, most: float = np.inf) -> Nodes:
        return self._sample.nodes(most)

    def draws(self, count: int, rng: np.random.Generator) -> Point:
        """Picked from the points by their weights."""
        nodes = self.nodes()
        return self.density.constrain(nodes.z[rng.choice(len(nodes.z), count, p=nodes.weights)])
