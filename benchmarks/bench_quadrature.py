"""`bc.integrate` against a default `pm.sample`, its memory, and the honesty of its error estimate.

Both sides build the model afresh for every call, in a process that has run it once.
"""

import logging
import resource
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pymc as pm
from timing import seconds, show_figure, show_ratio

import bayescheck as bc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hard_models import HARD, SLOW, misses
from random_integrals import KINDS, random_model

RNG = np.random.default_rng(0)
X = RNG.normal(size=50)
Y = RNG.normal(1 + 0.5 * X, 2)


def logit_normal():
    with pm.Model() as model:
        pm.Bernoulli("y", pm.LogitNormal("p", 1, 0.75), observed=Y > 0)
    return model


def gaussian(y=Y):
    with pm.Model() as model:
        pm.Normal("y", pm.StudentT("mu", nu=3, sigma=5), pm.HalfCauchy("sd", 2), observed=y)
    return model


def regression(x=X, y=Y):
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x
        pm.Normal("y", mean, pm.HalfCauchy("sd", 2), observed=y)
    return model


def summarise(model):
    posterior = bc.integrate(model)
    return posterior.mean(), posterior.sd(), posterior.interval(), posterior.mode()


def on_much_data():
    """First, so that the peak memory is this job's."""
    x = RNG.normal(size=100_000)
    y = RNG.normal(1 + 0.5 * x, 2)
    for job, build in ("two", lambda: gaussian(y)), ("three", lambda: regression(x, y)):
        took = seconds(lambda build=build: summarise(build()), repeats=1, warm=False)
        show_figure(f"integrate, 100,000 rows, {job} dimensions, first call", took, unit="s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    show_figure("peak memory of the process", peak / 1e9, 1, "GB")


def against_sampling():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    for dimensions, build, target in (1, logit_normal, 10), (2, gaussian, 3), (3, regression, 1):
        ours = seconds(lambda build=build: summarise(build()))
        theirs = seconds(lambda build=build: pm.sample(model=build(), progressbar=False), repeats=3)
        show_ratio(f"integrate, {dimensions}-D, 50 rows / pm.sample", ours, theirs, target)


def error_estimate():
    """On other seeds than the tests use."""
    found = {1: [], 2: [], 3: []}
    for kind, (dimensions, count) in KINDS.items():
        for seed in range(1000, 1000 + count):
            model, known = random_model(kind, seed)
            posterior = bc.integrate(model)
            found[dimensions].append((max(misses(posterior, known).values()), posterior.error))
    for (dimensions, pairs), target in zip(found.items(), (1e-8, 1e-6, 1e-4), strict=True):
        errors, estimates = np.transpose(pairs)
        job = f"{len(pairs)} random {dimensions}-D models"
        show_figure(f"{job}: worst error", errors.max(), target, "sd")
        show_figure(f"{job}: worst error over its estimate", (errors / estimates).max(), 1)


def slowest_models():
    for name in SLOW:
        start, (model, known) = perf_counter(), HARD[name]()
        posterior = bc.integrate(model)
        job = name.replace("_", " ")
        show_figure(f"{job}: first call", perf_counter() - start, unit="s")
        show_figure(f"{job}: error", max(misses(posterior, known).values()), 1e-4, "sd")


if __name__ == "__main__":
    on_much_data()
    against_sampling()
    error_estimate()
    slowest_models()
