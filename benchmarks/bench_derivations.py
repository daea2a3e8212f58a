"""Density-only checks, rules and `derive`, in a running process. Each run gets new data."""

import logging
import warnings
from itertools import count

import numpy as np
import pymc as pm
from bench_check import SAMPLERS, gaussian, plain_check
from scipy import stats
from timing import seconds, show_figure, show_ratio

import bayescheck as bc
from bayescheck.analytic import NormalInverseGamma

SEEDS = count()


def density_check():
    model, y = gaussian(next(SEEDS))
    assert bc.check(model, NormalInverseGamma(0, 1, 2, 2).update(y), witnesses=["density"])


def rule_model(y, mu0, kappa, shape, scale):
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", shape, scale)
        mu = pm.Normal("mu", mu0, pm.math.sqrt(variance / kappa))
        pm.Normal("y", mu, pm.math.sqrt(variance), observed=y)
    return model


def rule(y, mu0, kappa, shape, scale):
    weight = kappa + len(y)
    centre = (kappa * mu0 + y.sum()) / weight
    squares = np.sum((y - centre) ** 2) + kappa * (centre - mu0) ** 2
    return {
        "variance": stats.invgamma(shape + len(y) / 2, scale=scale + squares / 2),
        "mu": lambda variance: stats.norm(centre, np.sqrt(variance / weight)),
    }


def rule_check():
    ranges = {"mu0": (-10, 10), "kappa": (0.1, 10), "shape": (1, 10), "scale": (0.1, 10)}
    assert bc.check_rule(rule_model, rule, ranges, cases=100, seed=next(SEEDS))


def coin(rng):
    pm.Bernoulli("y", pm.Beta("p", 7, 2), observed=rng.random(50) < 0.7)


def rates(rng):
    exposure = rng.uniform(1, 5, 100)
    pm.Poisson("y", pm.Gamma("lam", 3, 2, shape=100) * exposure, observed=rng.poisson(exposure))


def regression(rng):
    x, sd = rng.normal(size=(200, 10)), pm.math.sqrt(pm.InverseGamma("variance", 3, 2))
    pm.Normal("y", x @ pm.Normal("b", 0, 3 * sd, shape=10), sd, observed=rng.normal(x.sum(axis=1)))


def built(story):
    with pm.Model() as model:
        story(np.random.default_rng(next(SEEDS)))
    return model


def main():
    logging.disable()
    warnings.simplefilter("ignore")
    show_figure(
        "a rule over 100 cases, compilation included", seconds(rule_check, 1, False), 10, "s"
    )
    plain = min(seconds(lambda s=s: plain_check(next(SEEDS), s), 3) for s in SAMPLERS)
    show_ratio("density-only check, beside the plain script", seconds(density_check), plain, 20)
    for name, build in {
        "Beta-Bernoulli": lambda: built(coin),
        "Gaussian mean and variance": lambda: gaussian(next(SEEDS))[0],
        "regression on 10 columns": lambda: built(regression),
        "100 Poisson rates": lambda: built(rates),
    }.items():
        ours = seconds(lambda build=build: bc.derive(build()))
        theirs = seconds(lambda build=build: pm.sample(model=build(), progressbar=False), 2)
        show_ratio(f"derive, beside pm.sample: {name}", ours, theirs, 10)


if __name__ == "__main__":
    main()
