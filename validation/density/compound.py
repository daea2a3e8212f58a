"""Draws by `pm.sample`: for discrete variables, and wherever our own kernel cannot be built."""

from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.density.density import Density
from bayescheck.validation.density.template import NUMPY


@quiet()
def sample_by_pymc(
    density: Density,
    starts: Point,
    rng: np.random.Generator,
    *,
    draws: int,
    tune: int,
    target_accept: float,
) -> tuple[Point, Point]:
    """One chain from each of `starts`, end to end, and the divergences by chain and draw."""
    model, chains, steps_taken = _conditioned(density), points.count(starts), 0

    def count(trace: Any, draw: Any) -> None:
        """On Ctrl-C, `pm.sample` just goes on to the next chain. The steps left out reveal it."""
        nonlocal steps_taken
        if steps_taken < draw.chain * (tune + draws):
            raise KeyboardInterrupt
        steps_taken += 1

    # With no gradient to compute, compiling would cost more than it saves.
    compiling = {} if density.dimension else {"mode": NUMPY}
    # PyMC would move these by fractions, since it too takes a float for continuous.
    floats = [model[name] for name in density.discrete if model[name].dtype.startswith("float")]
    options = {"tune_interval": np.inf, "model": model, "compile_kwargs": compiling}
    trace = pm.sample(
        draws,
        tune=tune,
        chains=chains,
        cores=1,
        model=model,
        step=[pm.Metropolis([rv], proposal_dist=_WholeSteps, **options) for rv in floats] or None,
        initvals=[points.take(starts, chain) for chain in range(chains)],
        init="adapt_diag",
        var_names=[*density.variables],
        nuts_sampler="pymc",
        random_seed=rng,
        callback=count,
        progressbar=False,
        discard_tuned_samples=False,
        compute_convergence_checks=False,
        return_inferencedata=False,
        compile_kwargs=compiling,
        **({"nuts": {"target_accept": target_accept}} if density.dimension else {}),
    )
    if steps_taken < chains * (tune + draws):
        raise KeyboardInterrupt
    diverging = np.zeros((chains, draws), bool)
    if "diverging" in trace.stat_names:
        diverging = trace.get_sampler_stats("diverging", burn=tune).reshape(chains, draws)
    point = {name: trace.get_values(name, burn=tune) for name in density.variables}
    return density.typed(point), {"diverging": diverging}


def _conditioned(density: Density) -> pm.Model:
    """The model with the density's own data and given values."""
    if not density.given and not density.has_other_data:
        return density.model
    # PyMC refuses to copy a model that has initial values, and the starts replace them anyway.
    twin = object.__new__(pm.Model)
    vars(twin).update(vars(density.model))
    twin.rvs_to_initial_values = dict.fromkeys(twin.free_RVs)
    return pm.observe(twin, {n: x.astype(twin[n].dtype) for n, x in density.data.items()})


class _WholeSteps:
    """A symmetric proposal on the integers. Its heavy tails stand in for tuning."""

    def __init__(self, scale: Floats) -> None:
        self._scale = scale

    def __call__(self, rng: np.random.Generator) -> Floats:
        return np.round(self._scale * rng.standard_cauchy(self._scale.shape))
