"""Integrating out a Gaussian block: the whole call, and one node against dense algebra."""

import resource

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import linalg
from timing import seconds, show_figure, show_ratio

import bayescheck as bc
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density

NODES = {"tau": np.linspace(0.3, 0.7, 100), "sigma": np.linspace(0.8, 1.2, 100)}


def mixed_model(groups, rng):
    group, x = rng.integers(groups, size=100 * groups), rng.normal(size=100 * groups)
    y = 0.5 * rng.normal(size=groups)[group] + x + rng.normal(size=len(x))
    with pm.Model() as model:
        a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=groups)
        pm.Normal("y", a[group] + pm.Normal("b", 0, 5) * x, pm.HalfNormal("sigma", 2), observed=y)
    return model


def random_walk(steps, rng):
    y = np.cumsum(0.5 * rng.normal(size=steps)) + rng.normal(size=steps)
    with pm.Model() as model:
        level = pt.cumsum(pm.HalfNormal("tau", 2) * pm.Normal("z", shape=steps))
        pm.Normal("y", level, pm.HalfNormal("sigma", 2), observed=y)
    return model


def main():
    rng, matrix = np.random.default_rng(0), np.eye(1000) + 1
    dense = seconds(lambda: linalg.cholesky(matrix))
    for name, build in [("groups of 100 rows", mixed_model), ("steps", random_walk)]:
        model = build(1000, rng)
        whole = seconds(lambda model=model: bc.integrate(model), 1, warm=False)
        show_figure(f"1,000 {name}: bc.integrate", whole, 60, "s")
        each = []
        for size in (250, 1000):
            density = marginalise(Density(build(size, rng)))
            each.append(seconds(lambda density=density: density.logp(NODES)) / 100)
        show_ratio(f"1,000 {name}: one node, against dense Cholesky", each[1], dense)
        show_figure(f"1,000 {name}: one node, over one of 250", each[1] / each[0], 5)
    show_figure("Peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2, "GB")


if __name__ == "__main__":
    main()
