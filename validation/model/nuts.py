"""NUTS by nutpie on our compiled kernel, and `pm.sample` wherever that cannot serve."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.private import without_initial_values
from bayescheck.validation.model.template import NUMPY

_STATISTICS = ("diverging", "energy", "logp", "step_size", "n_steps", "maxdepth_reached")


@dataclass(frozen=True)
class Chains:
    """Unconstrained draws by chain, draw and coordinate, with the sampler's statistics."""

    z: Floats
    statistics: dict[str, Any]


def nuts(
    density: Density,
    starts: Sequence[Floats],
    rng: np.random.Generator,
    *,
    axes: Floats | None = None,
    draws: int = 1000,
    tune: int = 400,
    target_accept: float = 0.8,
) -> Chains:
    """One chain from each of `starts`, moving in the basis `axes` if one is given.

    If our kernel cannot be built, PyMC's own NUTS draws them, and reports only its divergences.
    """
    import arviz_base  # noqa: F401  (it inspects the stack as it loads, which within nutpie is deep)
    import nutpie
    import pyarrow as pa

    d, origin = density.dimension, np.array(starts[0], float)
    offsets = np.array(starts) - origin
    offsets = offsets if axes is None else np.linalg.solve(axes, offsets.T).T
    try:
        from bayescheck.validation.model.native import for_nutpie

        # nutpie does not say which chain it asks a start for, so each chain gets its own sampler.
        targets = [for_nutpie(density, origin, axes, start) for start in offsets]
    except Exception:  # Numba and PyTensor refuse a graph in many ways
        point, stats = sample_by_pymc(
            density,
            density.constrain(np.array(starts)),
            rng,
            draws=draws,
            tune=tune,
            target_accept=target_accept,
        )
        return Chains(density.unconstrain(point)[0].reshape(len(starts), draws, d), stats)
    samplers = []
    try:
        for target in targets:
            sampler = nutpie.sample(
                target,
                draws=draws,
                tune=tune,
                chains=1,
                cores=1,
                seed=int(rng.integers(2**62)),
                target_accept=target_accept,
                progress_bar=False,
                return_raw_trace=True,
                blocking=False,  # which also keeps it from swallowing Ctrl-C
            )
            samplers.append(sampler)
        traces = [sampler.wait().get_arrow_trace() for sampler in samplers]
    except BaseException:
        for sampler in samplers:
            with suppress(RuntimeError, ValueError):  # it had stopped already
                sampler.cancel()
        raise

    positions = [pa.record_batch(batch).slice(tune) for (batch,), _ in traces]
    statistics = [pa.record_batch(batch).slice(tune) for _, (batch,) in traces]
    u = np.array([p["u"].flatten().to_numpy().reshape(draws, d) for p in positions])
    columns = {
        name: np.array([s[name].to_numpy(zero_copy_only=False) for s in statistics])
        for name in _STATISTICS
    }
    return Chains(origin + (u if axes is None else u @ axes.T), columns)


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
    model, chains, steps_taken = density.model, points.count(starts), 0
    if density.given or density.has_other_data:
        data = {name: x.astype(model[name].dtype) for name, x in density.data.items()}
        model = pm.observe(without_initial_values(model), data)  # the starts replace those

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


class _WholeSteps:
    """A symmetric proposal on the integers. Its heavy tails stand in for tuning."""

    def __init__(self, scale: Floats) -> None:
        self._scale = scale

    def __call__(self, rng: np.random.Generator) -> Floats:
        return np.round(self._scale * rng.standard_cauchy(self._scale.shape))
