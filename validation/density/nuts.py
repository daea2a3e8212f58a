"""NUTS, by nutpie, on a model's compiled density."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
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
    """One chain from each of `starts`, moving in the basis `axes` if one is given."""
    import nutpie
    import pyarrow as pa
    from nutpie.compiled_pyfunc import from_pyfunc

    kernel, arguments = density.gradient_kernel()
    d, origin = density.dimension, starts[0]
    basis = np.eye(d) if axes is None else axes

    def logp_and_gradient(u: Floats) -> tuple[float, Floats]:
        logp, gradient = kernel(origin + basis.dot(u), *arguments)
        return float(logp), gradient.dot(basis)

    def chain(start: Floats) -> tuple[Any, Any]:
        u = np.linalg.solve(basis, start - origin)
        model = from_pyfunc(
            d,
            lambda: logp_and_gradient,
            lambda *_: lambda u: {"u": u},
            [np.dtype(float)],
            [(d,)],
            ["u"],
            make_initial_point_fn=lambda seed: u + 1e-6 * np.random.default_rng(seed).random(d),
        )
        # The density holds the interpreter's lock, so threads would only contend for it.
        trace = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            chains=1,
            cores=1,
            seed=int(rng.integers(2**62)),
            target_accept=target_accept,
            progress_bar=False,
            return_raw_trace=True,
        )
        (positions,), (statistics,) = trace.get_arrow_trace()
        if positions.num_rows < tune + draws:  # nutpie swallows Ctrl-C and returns what it has
            raise KeyboardInterrupt
        return pa.record_batch(positions).slice(tune), pa.record_batch(statistics).slice(tune)

    positions, statistics = zip(*map(chain, starts), strict=True)
    u = np.array([p["u"].flatten().to_numpy().reshape(draws, d) for p in positions])
    columns = {
        name: np.array([s[name].to_numpy(zero_copy_only=False) for s in statistics])
        for name in _STATISTICS
    }
    return Chains(origin + u @ basis.T, columns)
