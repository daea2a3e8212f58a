"""A gradient kernel as the C functions that nutpie calls, so that sampling never enters Python.

The arrays that a kernel takes reach it through a table of their addresses and shapes, so one
compiled function serves all data. It is kept on disk beside PyTensor's own, under the kernel's key.
"""

from functools import lru_cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
from numba import types

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model import private
from bayescheck.validation.model.density import Density

_JITTER = 1e-6
_DOUBLES = types.CPointer(types.double)

# z = origin + basis @ u, where an empty basis stands for the identity. To nutpie a positive status
# is a divergence, and not a fatal error.
_LOGP = """
def function(d, u, gradient, logp, table):
    {arrays}
    z = np.empty(len(origin))
    for i in range(len(z)):
        z[i] = origin[i] + (0.0 if len(basis) else u[i])
        for j in range(len(basis)):
            z[i] += basis[i, j] * u[j]
    arguments = z, {arguments}  # Numba cannot build a long tuple within `try`
    try:
        value, slope = kernel(*arguments)
    except Exception:
        return 1
    logp[0] = total = value.item()
    for j in range(len(z)):
        gradient[j] = 0.0 if len(basis) else slope[j]
    for i in range(len(basis)):
        for j in range(len(z)):
            gradient[j] += basis[i, j] * slope[i]
    for j in range(len(z)):
        total += gradient[j]
    return 0 if np.isfinite(total) else 1
"""
_COPY = """
def function(d, expanded, u, draw, table):
    for i in range(d):
        draw[i] = u[i]
    return 0
"""


def for_nutpie(density: Density, origin: Floats, axes: Floats | None, start: Floats) -> Any:
    """The density of u, where z = origin + axes @ u, for a chain from u = `start`."""
    kernel, arguments = density.gradient_kernel()
    basis = np.empty((0, 0)) if axes is None else np.array(axes, float, order="C")
    arrays, d = [origin, basis, *arguments], density.dimension
    return private.nutpie_model(
        logp_function(kernel, tuple((array.dtype.name, array.ndim) for array in arrays)),
        _copy_function(),
        # nutpie refuses to start where the gradient is zero.
        lambda seed: start + _JITTER * np.random.default_rng(seed).random(d),
        np.array([n for array in arrays for n in (array.ctypes.data, *array.shape)], np.intp),
        arrays,
        d,
    )


@lru_cache(maxsize=96)
def logp_function(kernel: Any, layout: tuple[tuple[str, int], ...]) -> Any:
    """`layout` has the type and rank of each C-contiguous array: origin, basis, arguments."""
    arguments = [f"a{i}" for i in range(len(layout) - 2)]
    views, place = [], 0
    for name, (dtype, ndim) in zip(["origin", "basis", *arguments], layout, strict=True):
        shape = "".join(f"table[{place + 1 + axis}], " for axis in range(ndim))
        views.append(f"{name} = carray(pointer(table[{place}]), ({shape}), np.{dtype})")
        place += 1 + ndim
    source = _LOGP.format(arrays="; ".join(views), arguments=", ".join(arguments))
    inputs = types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.CPointer(types.intp)
    return _compiled(source, inputs, private.cache_key(kernel), kernel=kernel)


@lru_cache(maxsize=1)
def _copy_function() -> Any:
    """What nutpie calls to turn a position into a draw."""
    return _compiled(_COPY, (types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr), "")


@quiet()
def _compiled(source: str, inputs: tuple[Any, ...], key: str | None, **names: Any) -> Any:
    """`key` identifies the code behind `names`; without one, nothing is kept on disk."""
    # What Numba keeps names this module, and cannot be loaded once the module has moved.
    key = None if key is None else sha256((__name__ + key + source).encode()).hexdigest()
    names |= {"__name__": __name__, "np": np, "carray": numba.carray}
    function = private.from_source(source, names, key)
    return numba.cfunc(types.int64(*inputs), cache=key is not None)(function)
