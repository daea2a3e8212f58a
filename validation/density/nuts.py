"""NUTS, by nutpie, on a model's compiled density."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.density.compound import sample_by_pymc
from bayescheck.validation.density.density import Density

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
    import nutpie
    import pyarrow as pa

    d, origin = density.dimension, np.array(starts[0], float)
    offsets = np.array(starts) - origin
    offsets = offsets if axes is None else np.linalg.solve(axes, offsets.T).T
    try:
        # nutpie does not say which chain it asks a start for, so each chain gets its own sampler.
        targets = [_for_nutpie(density, origin, axes, start) for start in offsets]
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


def _for_nutpie(density: Density, origin: Floats, axes: Floats | None, start: Floats) -> Any:
    """The density of u, where z = origin + axes @ u."""
    from nutpie.compile_pymc import CompiledPyMCModel

    from bayescheck.validation.density import native

    kernel, arguments = density.gradient_kernel()
    basis = np.empty((0, 0)) if axes is None else np.array(axes, float, order="C")
    arrays, d = [origin, basis, *arguments], density.dimension
    return CompiledPyMCModel(
        compiled_logp_func=native.logp_function(kernel, arrays),
        compiled_expand_func=native.copy_function(),
        # nutpie refuses to start where the gradient is zero.
        initial_point_func=lambda seed: start + 1e-6 * np.random.default_rng(seed).random(d),
        user_data=native.table_of(arrays),
        shared_data=dict(enumerate(arrays)),  # keeps them alive for as long as the sampler runs
        shared_var_keys={},
        shape_info=(["u"], [slice(d)], [(d,)]),
        n_expanded=d,
        _n_dim=d,
        _shapes={"u": (d,)},
        _coords=None,
        dims=None,
        logp_func=None,
        expand_func=None,
    )
