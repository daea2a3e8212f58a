"""`check` and `validate` beside the plain script: `find_MAP`, `sample` 4×1000, `summary`."""

import os
import py_compile
import subprocess
import sys
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from pkgutil import walk_packages
from tempfile import TemporaryDirectory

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


def our_verdict(seed, n=50):
    import bayescheck as bc
    from bayescheck.analytic import NormalInverseGamma

    model, y = gaussian(seed, n)
    report = bc.check(model, NormalInverseGamma(0, 1, 2, 2).update(y))
    assert report.verdict == "agrees"
    return report


def our_check(seed, n=50):
    report = our_verdict(seed, n)
    assert len(report.witnesses) == 4
    str(report)


def new_models():
    """Three kinds of model, each with its posterior."""
    import numpy as np
    import pymc as pm
    from scipy import stats

    from bayescheck.analytic import NormalInverseGamma

    model, y = gaussian(0)
    yield model, NormalInverseGamma(0, 1, 2, 2).update(y)
    with pm.Model() as model:
        pm.Binomial("y", 40, pm.Beta("p", 2.5, 4), observed=11)
    yield model, stats.beta(13.5, 33)
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("rate", 3, 1.5), observed=np.arange(1.0, 9))
    yield model, stats.gamma(11, scale=1 / 37.5)


def on_new_models(job):
    """Print the seconds to the verdicts, to the whole reports, or for a sampler's plain script."""
    import arviz  # noqa: F401  (both sides are timed after their imports)

    from bayescheck import check

    def run():
        for model, claim in new_models():
            if job in SAMPLERS:
                plain(model, job)
            else:
                report = check(model, claim)
                assert report
                assert job == "verdict" or str(report)

    print(seconds(run, 1, warm=False))


def rates(count):
    import numpy as np
    import pymc as pm
    from scipy import stats

    import bayescheck as bc

    rng = np.random.default_rng(count)
    exposure = rng.uniform(0.5, 4, count)
    y = rng.poisson(rng.gamma(2.5, 1 / 1.5, count) * exposure)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2.5, 1.5, shape=count) * exposure, observed=y)
    assert bc.check(model, stats.gamma(2.5 + y, scale=1 / (1.5 + exposure)))


def megabytes_after(checks, n):
    """Print the resident memory after a tenth of the checks and after all, and the peak."""
    import resource

    import psutil

    for seed in range(checks):
        our_check(seed, n + seed % 7)
        if seed in (checks // 10, checks - 1):
            print(psutil.Process().memory_info().rss / 1e6)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)


def process(call, **environment):
    command = [sys.executable, "-c", f"from bench_check import *; {call}"]
    return subprocess.check_output(
        command, cwd=Path(__file__).parent, text=True, env=os.environ | environment
    )


def with_empty_caches(job):
    with TemporaryDirectory() as cache:
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        return float(process(f"on_new_models({job!r})", **flags).split()[-1])


def main():
    import bayescheck

    # As an installer does, and has done for the other side.
    for module in walk_packages(bayescheck.__path__, "bayescheck."):
        py_compile.compile(find_spec(module.name).origin)
    # First, since a process inherits the peak of its parent.
    peak = float(process("megabytes_after(1, 100_000)").split()[-1])
    show_figure("full check on 100,000 observations, peak memory", peak, 1000, "MB")
    theirs = min(map(with_empty_caches, SAMPLERS))
    show_ratio("verdicts on new models, empty caches", with_empty_caches("verdict"), theirs, 10)
    show_ratio("whole reports on the same", with_empty_caches("report"), theirs, 1.3)
    seeds = count()
    theirs = min(seconds(lambda s=s: plain_check(next(seeds), s), 3) for s in SAMPLERS)
    show_ratio("verdict, on new data", seconds(lambda: our_verdict(next(seeds))), theirs, 25)
    show_ratio("full check, on new data", seconds(lambda: our_check(next(seeds))), theirs, 5)
    for size, limit in (500, 2), (2000, 10):
        taken = seconds(lambda size=size: rates(size), 1, warm=False)
        show_figure(f"verdict on {size} conjugate rates", taken, limit, "s")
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
    early, late, _ = map(float, process("megabytes_after(500, 50)").split())
    show_figure("memory gained from check 50 to check 500", late - early, unit="MB")


if __name__ == "__main__":
    main()
