"""`check_sampler`: time to catch a slip against `calibrate`, false alarms, and stated resolution.

`calibrate` cannot stop early, so it is given hindsight: only its shortest run that catches the slip
is timed, among 12, 25, 50 and so on simulations.
"""

import argparse
import sys
from itertools import accumulate
from pathlib import Path
from time import process_time

import numpy as np
import pymc as pm
from timing import show_figure, show_ratio

import bayescheck as bc
from bayescheck.validation.invariance.experiment import Experiment

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from algorithms.transitions import SAMPLERS

BURN_IN = 100


def timed(function, *arguments, **options):
    start = process_time()
    return function(*arguments, **options, executor=1), process_time() - start


def as_inference(model, step):
    """The chain that `calibrate` needs, from PyMC's initial point."""
    names = [rv.name for rv in model.free_RVs]
    initial = pm.initial_point.make_initial_point_fn(model=model, return_transformed=False)(0)
    covariates = [data.get_value() for data in model.data_vars]

    def inference(data, rng, draws):
        state, chain = {name: initial[name][()] for name in names}, []
        for _ in range(BURN_IN + draws):
            state = step({n: np.copy(x)[()] for n, x in state.items()}, *covariates, data, rng)
            chain.append(state)
        return {name: np.array([s[name] for s in chain[BURN_IN:]]) for name in names}

    return inference


def time_to_catch(name, draws, patience):
    model, step = SAMPLERS[name](slip=True)
    inference = as_inference(model, step)
    timed(bc.check_sampler, model, step, simulations=100)  # both are timed with compiling done
    timed(bc.calibrate, model, inference=inference, simulations=1, draws=draws)
    result, ours = timed(bc.check_sampler, model, step)
    assert result.verdict == "disagrees", name
    for n in (25 * 2**k // 2 for k in range(10)):
        other, theirs = timed(bc.calibrate, model, inference=inference, simulations=n, draws=draws)
        if other.verdict == "disagrees" or theirs > patience:
            break
    if other.verdict == "disagrees":
        show_ratio(f"{name}, {result.simulations} and {n} simulations", ours, theirs, 10)
    else:
        show_ratio(f"{name}, at least: {other.verdict} after {n}", ours, theirs)


def awkward():
    """Heavy tails, ties and a discrete variable, with a right step that is cheap."""
    with pm.Model() as model:
        variance, on = pm.InverseGamma("variance", 0.5, 3), pm.Bernoulli("on", 0.05)
        pm.Normal("y", 2 * on, variance**0.5, observed=0.0)

    def step(state, y, rng):
        odds = np.exp(min((2 * y - 2) / state["variance"], 50)) / 19
        on = int(rng.random() < odds / (1 + odds))
        old = state["variance"]
        new = old * np.exp(3 * rng.normal())
        log_ratio = np.log(old / new) - (3 + (y - 2 * on) ** 2 / 2) * (1 / new - 1 / old)
        return {"on": on, "variance": new if np.log(rng.random()) < log_ratio else old}

    return model, step


def false_alarms(runs, batches=4):
    """Few runs can show 1 in 1,000, so alarms are also counted at a budget 100 times as large."""
    experiment, peaks = Experiment(*awkward(), simulator=None, steps=1, seed=0), []
    for run in range(runs):
        tallies = (experiment((run * batches + i, experiment.batch)) for i in range(batches))
        peaks.append(max(experiment.bets(total).excess.max() for total in accumulate(tallies)))
    for budget in 1e-3, 0.1:
        share = np.mean(np.array(peaks) >= np.log(1e-3 / budget))
        show_figure(
            f"alarms in {runs} runs of {batches * experiment.batch} simulations", share, budget
        )


def share_refuted(model, step, runs, **options):
    results = (bc.check_sampler(model, step, seed=s, executor=1, **options) for s in range(runs))
    return sum(result.verdict == "disagrees" for result in results) / runs


def power(runs):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 100), 3, observed=0.0)
    sd, options = (1e-4 + 1 / 9) ** -0.5, {"simulations": 400, "steps": 1}

    def step(bias=0.0, width=1.0):
        return lambda state, y, rng: {"mu": sd**2 * y / 9 + sd * rng.normal(bias, width)}

    seen = bc.check_sampler(model, step(), **options).resolution["mu"]
    for error in {"bias": seen.bias}, {"width": 1 + seen.width}, {"width": 1 / (1 + seen.width)}:
        ((name, size),) = error.items()
        missed = 1 - share_refuted(model, step(**error), runs, **options)
        show_figure(f"share missed at the stated {name}, {size:.2f}, of {runs} runs", missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slips", nargs="*", default=[*SAMPLERS])
    parser.add_argument("--draws", type=int, default=1000, help="in each of calibrate's chains")
    parser.add_argument("--patience", type=float, default=30, help="seconds, for calibrate")
    parser.add_argument("--runs", type=int, default=1000, help="for false alarms")
    given = parser.parse_args()
    for slip in given.slips:
        time_to_catch(slip, given.draws, given.patience)
    if given.runs:
        false_alarms(given.runs)
        power(max(given.runs // 25, 1))
