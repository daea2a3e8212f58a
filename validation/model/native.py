"""A gradient kernel as the C functions that nutpie calls, so that sampling never enters Python.

The arrays that a kernel takes reach it through a table of their addresses and shapes, so one
compiled function serves all data. It is kept on disk beside PyTensor's own, under the kernel's key.
"""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray
from nutpie.compile_pymc import address_as_void_pointer
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from bayescheck.inputs.quiet import quiet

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
        height, slope = kernel(*arguments)
    except Exception:
        return 1
    logp[0] = total = height.item()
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


def table_of(arrays: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """The address and then the shape of each array. They must be C-contiguous and outlive it."""
    return np.array([n for array in arrays for n in (array.ctypes.data, *array.shape)], np.intp)


def logp_function(kernel: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """For the `table_of` arrays like these: an origin, a basis, and then the kernel's arguments."""
    return _logp_function(kernel, tuple((array.dtype.name, array.ndim) for array in arrays))


@lru_cache(maxsize=96)
def _logp_function(kernel: Any, layout: tuple[tuple[str, int], ...]) -> Any:
    arguments = [f"a{i}" for i in range(len(layout) - 2)]
    views, place = [], 0
    for name, (dtype, ndim) in zip(["origin", "basis", *arguments], layout, strict=True):
        shape = "".join(f"table[{place + 1 + axis}], " for axis in range(ndim))
        views.append(f"{name} = carray(pointer(table[{place}]), ({shape}), np.{dtype})")
        place += 1 + ndim
    source = _LOGP.format(arrays="; ".join(views), arguments=", ".join(arguments))
    inputs = types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.CPointer(types.intp)
    return _compiled(source, inputs, CACHED_SRC_FUNCTIONS.get(kernel.py_func), kernel=kernel)


@lru_cache(maxsize=1)
def copy_function() -> Any:
    """What nutpie calls to turn a position into a draw."""
    return _compiled(_COPY, (types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr), "")


@quiet()
def _compiled(source: str, inputs: tuple[Any, ...], key: str | None, **names: Any) -> Any:
    """`key` identifies the code behind `names`; without one, nothing is kept on disk."""
    key = None if key is None else sha256((key + source).encode()).hexdigest()
    names |= {"__name__": __name__, "np": np, "carray": numba.carray}
    function = compile_numba_function_src(
        source, "function", names | {"pointer": address_as_void_pointer}, cache_key=key
    )
    return numba.cfunc(types.int64(*inputs), cache=key is not None)(function)
