"""`check_gibbs`: all of a sampler's conditionals, in one table."""

from collections.abc import Mapping
from typing import Any

import pymc as pm

from bayescheck.validation.checks.conditional import check_conditional
from bayescheck.validation.checks.posterior import Witnesses
from bayescheck.validation.results.combined import Combined


def check_gibbs(
    model: pm.Model,
    conditionals: Mapping[Any, Any],
    *,
    cases: int = 20,
    tolerance: float | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Combined:
    """Is each of the `conditionals` right for `model`? They are a dict by variable name.

    `cases`, `tolerance`, `witnesses` and `seed` are as for `check_conditional`.

    >>> model = models.normal([1, 3], mu=models.coupled(2, 7), sd=pm.HalfNormal.dist(2))
    >>> bc.check_gibbs(model, {"mu": lambda sd: stats.norm(2, sd / 3)}, cases=2).verdict
    'agrees'
    """
    options: Any = {"cases": cases, "tolerance": tolerance, "witnesses": witnesses, "seed": seed}
    return Combined(
        {str(key): check_conditional(model, key, c, **options) for key, c in conditionals.items()}
    )
