"""What every way of integrating a log density gives."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.quadrature.nodes import Nodes


class Integrated:
    """`method` is a phrase. A result that is not `exact` has chance in it."""

    density: LogDensity
    log_evidence: float
    error: float
    evaluations: int
    method: str
    exact: bool

    @cached_property
    @abstractmethod
    def marginals(self) -> Mapping[str, Marginal]:
        """Of the variables whose quantiles it can give."""

    @abstractmethod
    def nodes(self, most: float = np.inf) -> Nodes:
        """At most so many, where there is a choice."""

    def weighted(self) -> tuple[Point, Floats]:
        """The plainest nodes there are, on the variables' own scale, and their weights."""
        nodes = self.nodes()
        return self.density.constrain(nodes.z, nodes.state), nodes.weights

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Point: ...
