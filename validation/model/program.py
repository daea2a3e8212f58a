"""Running a template on one model's data and constants."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from pymc.logprob.utils import ParameterValueError

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model import kernels
from bayescheck.validation.model.ragged import Ragged, has_ragged_step
from bayescheck.validation.model.template import GraphBuilder, Kernel, Template

_ELEMENTS_AT_ONCE = 2**17
# What a point outside the support can cause: a singular matrix, an index out of range.
BAD_POINT = (np.linalg.LinAlgError, IndexError, AssertionError, ParameterValueError)


def _work(arrays: Sequence[Any]) -> int:
    """Elements in one evaluation. A matrix counts for less: it mostly enters through a product."""
    return max([1] + [a.size // 16 if a.squeeze().ndim > 1 else a.size for a in arrays])


def _width(kernel: Kernel, arrays: Sequence[Any]) -> int:
    """Elements held for each point. A matrix that only enters products adds a row or a column."""
    if kernel.has_a_matrix_for_each_point:
        return _work(arrays)
    return max([1] + [max(array.shape, default=1) for array in arrays])


class Program:
    def __init__(self, template: Template, constants: list[Any]) -> None:
        self.template, self.constants, self.size = template, constants, _work(constants)
        self._bound: dict[tuple[GraphBuilder, bool], tuple[Any, list[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.template, self.constants)

    def with_leading(self, constants: list[Any]) -> "Program":
        return Program(self.template, constants + self.constants[len(constants) :])

    @cached_property
    def _is_ragged(self) -> bool:
        """Numba would not notice."""
        return has_ragged_step(self.template.outputs, {*self.template.inputs})

    def bind(self, builder: GraphBuilder, numba: bool = False) -> tuple[Any, list[Any]]:
        """The compiled function, and the arguments that follow its inputs."""
        if (builder, numba) not in self._bound:
            with quiet():
                kernel = self.template.kernel(builder, numba)
                fixed = [np.array(part, order="C") for part in kernel.prepare(*self.constants)]
            self._bound[builder, numba] = kernel.run, fixed
        return self._bound[builder, numba]

    @quiet()
    def draw(self, rng: np.random.Generator, count: int = 1) -> list[Any]:
        """Run a graph whose inputs are generators `count` times, and stack each output."""
        run, fixed = self.bind(kernels.as_written)
        draws = [run(*rng.spawn(len(self.template.inputs)), *fixed) for _ in range(count)]
        return [np.array(output) for output in zip(*draws, strict=True)]

    def __call__(
        self,
        builder: GraphBuilder,
        inputs: Sequence[Any],
        numba: bool = False,
        summed: bool = False,
    ) -> list[Any]:
        """Run a batched builder, a slice of the points at a time so that memory stays bounded.

        If `summed`, each output is added up for each point. NumPy does that pairwise, whereas
        Numba's running sum of a million terms loses four more digits than `rounding` allows for.
        """
        run, fixed = self.bind(builder, numba := numba and not self._is_ragged)
        width = _width(self.template.kernel(builder, numba), fixed)
        width = max(width, *(prod(array.shape[1:]) for array in inputs))
        step, count = max(1, _ELEMENTS_AT_ONCE // width), len(inputs[0])

        results: list[Any] = []
        with quiet():
            for start in range(0, count, step):
                for rows, parts in _in_slices(run, inputs, fixed, slice(start, start + step)):
                    if summed:
                        parts = [p.sum(tuple(range(1, p.ndim)), float) for p in parts]
                    results = results or [_blank(count, p.shape, p.dtype) for p in parts]
                    for result, part in zip(results, parts, strict=True):
                        if part.shape[1:] != result.shape[1:]:
                            raise InputError(
                                "the length of a term depends on the values of the variables: "
                                "give pm.Potential its sum"
                            )
                        result[rows] = part
        types = (output.variable.type for output in run.outputs)
        shapes = (([] if summed else [n or 1 for n in t.shape], t.dtype) for t in types)
        return results or [_blank(count, *shape) for shape in shapes]


def _in_slices(
    run: Any, inputs: Sequence[Any], fixed: list[Any], rows: Any
) -> Iterator[tuple[Any, list[Any]]]:
    """Those `rows` that can be run. As a closure it would be a cycle, and keep `inputs` alive."""
    try:
        yield rows, run(*(np.array(array[rows], order="C") for array in inputs), *fixed)
        return
    except Ragged as ragged:
        if not (groups := ragged.groups).any():
            raise
    except BAD_POINT:
        if (size := len(inputs[0][rows])) == 1:
            return
        groups = 2 * np.arange(size) // size
    places = np.arange(*rows.indices(len(inputs[0]))) if isinstance(rows, slice) else rows
    for group in np.unique(groups):
        yield from _in_slices(run, inputs, fixed, places[groups == group])


def _blank(count: int, shape: Sequence[int], dtype: Any) -> Any:
    """What a point keeps if it cannot be evaluated: NaN."""
    return np.full((count, *shape[1:]), np.nan).astype(np.result_type(dtype), copy=False)
