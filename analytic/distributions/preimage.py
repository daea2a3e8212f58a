"""The change of variables, through a strictly monotone function of each element."""

from typing import Protocol

import numpy as np

from bayescheck.analytic.distributions.numerical import Numerical
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats


class Monotone(Protocol):
    """A function between `bounds` that rises where `sign` is 1, and falls where it is -1."""

    shape: tuple[int, ...]
    sign: Floats
    bounds: tuple[Floats, Floats]

    def forward(self, x: Floats) -> Floats: ...
    def backward(self, y: Floats) -> Floats: ...
    def log_slope(self, x: Floats) -> Floats: ...


class Preimage(Numerical):
    """The law of x, where `function.forward(x)` has the law `image`."""

    def __init__(self, function: Monotone, image: Marginal) -> None:
        self.function, self.image, self.shape = function, image, function.shape

    def support(self) -> tuple[Floats, Floats]:
        return self.function.bounds

    def _turned(self, q: Floats) -> Floats:
        return np.where(self.function.sign > 0, q, 1 - q)

    def _logpdf(self, x: Floats) -> Floats:
        return self.image.logpdf(self.function.forward(x)) + self.function.log_slope(x)

    def _cdf(self, x: Floats) -> Floats:
        return self._turned(self.image.cdf(self.function.forward(x)))

    def _ppf(self, q: Floats) -> Floats:
        return self.function.backward(self.image.ppf(self._turned(q)))
