"""Running our own work: one thread at a time, and without other libraries' warnings and logs.

Compiled functions are shared between models and are not thread-safe, so threads take turns.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "arviz", "arviz_base", "arviz_stats")

turn = threading.RLock()
_thread = threading.local()


class _WhileQuiet(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return getattr(_thread, "quiet", False)


class _AnyWarningWhileQuiet(Warning, metaclass=_WhileQuiet):
    """The list of filters is shared, but a filter on this category binds only a quiet thread."""


@contextmanager
def quiet() -> Iterator[None]:
    """For work whose results we judge ourselves."""
    with turn, np.errstate(all="ignore"):
        if getattr(_thread, "quiet", False):
            yield
        else:
            with _libraries_silenced(), _marked(quiet=True):
                yield


@contextmanager
def aloud() -> Iterator[None]:
    """For a user's own function, called within `quiet`: its warnings are the user's to see.

    NumPy's floating-point warnings stay off, since we choose the extreme points that cause them.
    """
    with _marked(quiet=False):
        yield


@contextmanager
def _marked(quiet: bool) -> Iterator[None]:
    before, _thread.quiet = getattr(_thread, "quiet", False), quiet
    try:
        yield
    finally:
        _thread.quiet = before


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, _LIBRARIES)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore", category=_AnyWarningWhileQuiet):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
