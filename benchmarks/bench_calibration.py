"""Calibration against simuk, on two workers against one, and its memory.

Every figure comes from a new process. Each fit is one chain of 400 + 1,000 draws at the same
target_accept. Against simuk, our time includes compiling from an empty cache. Its own is that of a
few simulations with warm caches, multiplied up: all 500 would take many minutes.
"""

import json
import os
import resource
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from timing import show_figure, show_ratio

SIMULATIONS, LONG_RUN = 500, 5000
SIMUK_TIMED = {"pymc": 10, "nutpie": 2}
SAMPLING = {"draws": 1000, "tune": 400, "target_accept": 0.95}


def build(name):
    import numpy as np
    import pymc as pm

    if name == "eight schools":
        return runpy.run_path(str(Path(__file__).parents[1] / "examples/eight_schools.py"))["model"]
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5), pm.HalfNormal("sigma", 2), observed=np.zeros(50))
    return model


def ours(name, simulations, workers):
    import bayescheck as bc

    model, start = build(name), perf_counter()
    result = bc.calibrate(model, simulations=simulations, executor=workers, **SAMPLING)
    seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert result.finished == simulations
    return {
        "seconds": seconds,
        "megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "ranks": result.ranks["mu"].tobytes().hex(),
        "verdict": result.verdict,
    }


def simuk_seconds_each(name, sampler):
    import simuk

    settings = SAMPLING | {"chains": 1, "nuts_sampler": sampler, "progressbar": False}
    for count in (1, SIMUK_TIMED[sampler]):
        run = simuk.SBC(build(name), num_simulations=count, sample_kwargs=settings, seed=count)
        start = perf_counter()
        run.run_simulations()
    return (perf_counter() - start) / count


def in_new_process(job, *arguments, cache=None):
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}"} if cache else {}
    command = [sys.executable, __file__, json.dumps([job.__name__, *arguments])]
    done = subprocess.run(command, env=os.environ | flags, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def against_simuk(name, samplers, executors, target=None):
    each = {sampler: in_new_process(simuk_seconds_each, name, sampler) for sampler in samplers}
    for sampler, seconds in each.items():
        show_figure(f"simuk, {name}, one simulation by {sampler}", seconds, unit="s")
    for executor in executors:
        with TemporaryDirectory() as empty:
            run = in_new_process(ours, name, SIMULATIONS, executor, cache=empty)
        cores = "one core" if executor else "all cores"
        job = f"{SIMULATIONS} simulations, {name}, {cores} ({run['verdict']})"
        show_ratio(job, run["seconds"], SIMULATIONS * min(each.values()), target)


def main():
    against_simuk("two parameters", ["pymc", "nutpie"], [None, 1], target=25)
    against_simuk("eight schools", ["pymc"], [None])
    with TemporaryDirectory() as cache:
        in_new_process(ours, "two parameters", 1, 1, cache=cache)  # so that none below compiles
        short, one, two = (
            in_new_process(ours, "two parameters", simulations, workers, cache=cache)
            for simulations, workers in [(SIMULATIONS, 1), (LONG_RUN, 1), (LONG_RUN, 2)]
        )
    assert one["ranks"] == two["ranks"]
    show_ratio(
        f"{LONG_RUN:,} simulations, two workers against one", two["seconds"], one["seconds"], 1.7
    )
    show_figure(f"peak memory, {SIMULATIONS} simulations", short["megabytes"], unit="MB")
    limit = 1.05 * short["megabytes"]
    show_figure(f"peak memory, {LONG_RUN:,} simulations", one["megabytes"], limit, unit="MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        job, *arguments = json.loads(sys.argv[1])
        print(json.dumps(globals()[job](*arguments)))
    else:
        main()
