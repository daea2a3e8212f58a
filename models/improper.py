"""Improper reference priors, usable wherever a `pm.X.dist(...)` is.

Their operators subclass those of `pm.Flat` and `pm.HalfFlat`, so one test finds all four.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import FlatRV, HalfFlatRV, PositiveContinuous, UnitContinuous
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bayescheck.inputs.arrays import finite


class PowerLawRV(HalfFlatRV):
    name = "power_law"
    signature = "()->()"
    _print_name = ("PowerLaw", "\\operatorname{PowerLaw}")


class HaldaneRV(FlatRV):
    name = "haldane"
    _print_name = ("Haldane", "\\operatorname{Haldane}")


# PyMC reads `logp` and `support_point` from the class body as plain functions.
class _PowerLaw(PositiveContinuous):
    rv_op = PowerLawRV()

    def support_point(rv: Any, size: Any, power: Any) -> Any:
        return pm.HalfFlat.support_point(rv, size) * pt.ones_like(power)

    def logp(value: Any, power: Any) -> Any:
        return pt.switch(value >= 0, power * pt.log(value), -np.inf)


class _Haldane(UnitContinuous):
    rv_op = HaldaneRV()

    def support_point(rv: Any, size: Any) -> Any:
        return pm.HalfFlat.support_point(rv, size) / 2

    def logp(value: Any) -> Any:
        return pt.switch((value >= 0) & (value <= 1), -pt.log(value) - pt.log1p(-value), -np.inf)


def power_law(power: float) -> TensorVariable:
    """Density x^power for x > 0. Jeffreys' prior for a Poisson rate is `power_law(-0.5)`.

    >>> models.poisson([4, 5], prior=models.power_law(-0.5)).free_RVs
    [lam]
    """
    return _PowerLaw.dist([finite(power, "power")]) if power else pm.HalfFlat.dist()


def reciprocal() -> TensorVariable:
    """Density 1/x: the reference prior for a variance, an sd, a rate or a uniform's upper end.

    >>> models.exponential([1.5, 4], prior=models.reciprocal()).free_RVs
    [lam]
    """
    return power_law(-1)


def haldane() -> TensorVariable:
    """Density 1 / (p (1 − p)).

    >>> models.bernoulli([1, 0, 1], prior=models.haldane()).free_RVs
    [p]
    """
    return _Haldane.dist([])


def is_improper(prior: TensorVariable | pm.Model) -> bool:
    """Whether a prior, or any prior of a model, is flat or one of this module's.

    >>> models.is_improper(models.haldane()), models.is_improper(pm.Beta.dist(7, 2))
    (True, False)
    """
    variables = ancestors(prior.free_RVs if isinstance(prior, pm.Model) else [prior])
    return any(v.owner and isinstance(v.owner.op, FlatRV | HalfFlatRV) for v in variables)
