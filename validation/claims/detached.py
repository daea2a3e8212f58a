"""A copy of a claim, since a report's later parts must see it as its verdict did.

`deepcopy` stops at functions, which read their data from outer variables, and would copy whatever
else a claim can reach, such as the model. So only plain data are copied, and what leads to them.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import partial, update_wrapper
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.validation.claims.functions import Unnormalised


def detached(claim: Any) -> Any:
    """Out of reach of arrays changed in place, and of names bound anew, as in a loop."""
    return _Copier()(claim)


class _Copier:
    def __init__(self) -> None:
        self._twins: dict[int, Any] = {}  # by the original's id, so what was shared stays shared

    def __call__(self, x: Any) -> Any:
        if isinstance(x, int | float | str):
            return x
        if id(x) not in self._twins:
            self._twins[id(x)] = self._copied(x)
        return self._twins[id(x)]

    def _copied(self, x: Any) -> Any:
        if isinstance(x, np.ndarray | pd.Series | pd.DataFrame):
            return x.copy()
        if type(x) is tuple:
            return tuple(map(self, x))
        if isinstance(x, FunctionType):
            return self._function(x)
        if isinstance(x, MethodType):
            return MethodType(x.__func__, self(x.__self__))
        if type(x) is partial:
            return partial(self(x.func), *self(x.args), **self(x.keywords))
        if isinstance(x, Unnormalised):
            return Unnormalised(self(x.function))
        is_frozen = type(x).__module__.startswith("scipy.") and "frozen" in type(x).__name__
        if not (is_frozen or (type(x) in (list, dict) and x)):  # an empty one is a log or a cache
            return x
        twin = self._twins[id(x)] = copy(x)  # before its contents, which may lead back to it
        contents = vars(twin) if is_frozen else twin
        for key in range(len(x)) if type(x) is list else list(contents):
            contents[key] = self(contents[key])
        return twin

    def _function(self, f: Any) -> Any:
        """With its defaults, outer variables and globals, and the helpers in its own module."""
        names, outer = dict(f.__globals__), f.__closure__ or ()
        cells = tuple(self._twins.setdefault(id(cell), CellType()) for cell in outer)
        twin = self._twins[id(f)] = FunctionType(f.__code__, names, closure=cells)
        update_wrapper(twin, f)
        twin.__defaults__, twin.__kwdefaults__ = self(f.__defaults__), self(f.__kwdefaults__)
        for cell, original in zip(cells, outer, strict=True):
            with suppress(ValueError):  # a variable with no value yet
                cell.cell_contents = self(original.cell_contents)
        for name in names.keys() & _names(f.__code__):
            if not isinstance(x := names[name], FunctionType) or x.__globals__ is f.__globals__:
                names[name] = self(x)
        return twin


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
