"""`bc.integrate` past three dimensions: its accuracy, the honesty of its error, and its time.

The references are worked out by hand in `tests/by_hand.py` and `tests/known_densities.py`. Times
are CPU seconds of a model's first call in a running process, with the `error` worked out.

    bench_hierarchies.py [gallery] [sampler] [coverage] [scale] [--models 100]
"""

import argparse
import logging
import resource
import sys
from pathlib import Path
from statistics import median

import numpy as np
import pymc as pm
from timing import show_figure, show_ratio

import bayescheck as bc
from bayescheck.validation import costs
from bayescheck.validation.reference.routes import integrate_density

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import by_hand
from known_densities import KINDS, skewed

TARGETS = {0: 1e-6, 1: 1e-6, 2: 1e-6, 3: 1e-4}  # by the dimensions that are left; then 1e-3


def cpu():
    who = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(sum(resource.getrusage(one)[:2]) for one in who)


def integrated(model):
    start = cpu()
    posterior = bc.integrate(model)
    return posterior, posterior.error, cpu() - start


def sampled(model):
    start = cpu()
    pm.sample(model=model, chains=4, progressbar=False, random_seed=0)
    return cpu() - start


def gallery(against_sampler):
    warm, ratios = by_hand.logistic(2, 20).model, []
    integrated(warm)
    if against_sampler:
        sampled(warm)
    for build in by_hand.GALLERY:
        case, name = build(), build.__name__
        posterior, error, ours = integrated(case.model)
        left = posterior.rest.density.dimension
        true = by_hand.true_error(posterior, case.reference())
        show_figure(f"{name}, {left} left: stated {error:.1e}, true", true, TARGETS.get(left, 1e-3))
        if against_sampler:
            show_ratio(f"{name}, against pm.sample", ours, theirs := sampled(case.model))
            ratios.append(theirs / ours)
        else:
            show_figure(f"{name}, time", ours, unit="s")
    if ratios:
        show_ratio("median against pm.sample", 1, median(ratios), target=2)
    density = skewed(np.random.default_rng(0), 10)
    posterior = integrate_density(density)
    job = f"skewed, 10 left: stated {posterior.error:.1e}, true"
    show_figure(job, density.true_error(posterior), 1e-3)


def coverage(count):
    """Sobol points get a small budget here, so that many models can be tried."""
    costs.SOBOL, rng, misses, refused = 2.5e7, np.random.default_rng(1), 0, 0
    for index in range(count):
        density = KINDS[index % len(KINDS)](rng, rng.integers(3, 11))
        try:
            posterior = integrate_density(density, seed=index)
            if (true := density.true_error(posterior)) > posterior.error:
                misses += 1
                job = f"{KINDS[index % len(KINDS)].__name__} {index}: stated {posterior.error:.1e}"
                show_figure(f"{job}, true", true)
        except bc.NotConverged:
            refused += 1
    show_figure(
        f"of {count} densities ({refused} refused), beyond their error", misses, count / 100
    )
    misses = 0
    for _ in range(count // 5):
        errors = rng.lognormal(1, 0.7, 8)
        y = rng.normal(rng.normal(0, 5), np.hypot(errors, rng.lognormal(1, 1.5)))
        case = by_hand.eight_schools(y, errors, *rng.lognormal(2, 1, 2), centred=rng.random() < 0.5)
        posterior = bc.integrate(case.model)
        misses += by_hand.true_error(posterior, case.reference()) > posterior.error
    show_figure(f"of {count // 5} hierarchies, beyond their error", misses, count / 500)


def scale():
    for name, case in {
        "250 groups, 25,000 rows": by_hand.radon(250, 25_000),
        "1,000 groups, 100,000 rows": by_hand.radon(1000, 100_000),
        "a walk of 250 steps": by_hand.state_space(250),
        "a walk of 1,000 steps": by_hand.state_space(1000),
    }.items():
        show_figure(name, integrated(case.model)[2], 60, "s")
    show_figure("peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2, "GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=["gallery", "sampler", "coverage", "scale"])
    parser.add_argument("--models", type=int, default=100)
    arguments = parser.parse_args()
    parts = arguments.parts or ["sampler", "scale", "coverage"]
    logging.getLogger("pymc").setLevel(logging.ERROR)
    if {"gallery", "sampler"} & {*parts}:
        gallery("sampler" in parts)
    if "scale" in parts:
        scale()
    if "coverage" in parts:
        coverage(arguments.models)
