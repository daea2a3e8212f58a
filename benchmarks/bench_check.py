"""`check` and `validate` beside the plain script: `find_MAP`, `sample` 4×1000, `summary`."""

import subprocess
import sys
from itertools import count
from pathlib import Path

from timing import seconds, show_figure, show_ratio

SAMPLERS = ("pymc", "nutpie")


def gaussian(seed, n=50):
    import numpy as np
    import pymc as pm

    y = np.random.default_rng(seed).normal(1, 2, n)
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 2, 2)
        mu = pm.Normal("mu", 0, pm.math.sqrt(variance))
        pm.Normal("y", mu, pm.math.sqrt(variance), observed=y)
    return model, y


def plain(model, sampler):
    import logging
    import warnings

    import arviz as az
    import pymc as pm

    logging.disable()
    warnings.simplefilter("ignore")
    pm.find_MAP(model=model, vars=model.free_RVs, progressbar=False)
    sampler = "pymc" if model.discrete_value_vars else sampler
    az.summary(pm.sample(1000, chains=4, model=model, nuts_sampler=sampler, progressbar=False))


def plain_check(seed, sampler):
    plain(gaussian(seed)[0], sampler)


def plain_validate(sampler):
    from bayescheck.validation.catalogue import select

    for case in select():
        plain(case.model(), sampler)


def our_check(seed, n=50):
    import bayescheck as bc
    from bayescheck.analytic import NormalInverseGamma

    model, y = gaussian(seed, n)
    report = bc.check(model, NormalInverseGamma(0, 1, 2, 2).update(y))
    assert report.verdict == "agrees"
    assert len(report.witnesses) == 4
    str(report)


def megabytes_after(checks, n):
    """Print the resident memory after a tenth of the checks and after all, and the peak."""
    import resource

    import psutil

    for seed in range(checks):
        our_check(seed, n + seed % 7)
        if seed in (checks // 10, checks - 1):
            print(psutil.Process().memory_info().rss / 1e6)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)


def process(call):
    command = [sys.executable, "-c", f"from bench_check import *; {call}"]
    return subprocess.check_output(command, cwd=Path(__file__).parent, text=True)


def main():
    seeds = count()
    show_ratio(
        "full check, repeated on new data",
        seconds(lambda: our_check(next(seeds))),
        min(seconds(lambda s=s: plain_check(next(seeds), s), 3) for s in SAMPLERS),
        5,
    )
    show_ratio(
        "full check, as a whole process",
        seconds(lambda: process("our_check(0)"), 3),
        min(seconds(lambda s=s: process(f"plain_check(0, {s!r})"), 3) for s in SAMPLERS),
        1.3,
    )
    validate = [sys.executable, "-m", "bayescheck", "validate"]
    ours = seconds(lambda: subprocess.check_output(validate), 3)
    theirs = min(seconds(lambda s=s: process(f"plain_validate({s!r})"), 1) for s in SAMPLERS)
    show_ratio("validate, as a whole process", ours, theirs, 3)
    show_figure("validate, warm caches", ours, 60, "s")
    peak = float(process("megabytes_after(1, 100_000)").split()[-1])
    show_figure("full check on 100,000 observations, peak memory", peak, 1000, "MB")
    early, late, _ = map(float, process("megabytes_after(500, 50)").split())
    show_figure("memory gained from check 50 to check 500", late - early, unit="MB")


if __name__ == "__main__":
    main()
