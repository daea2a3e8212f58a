"""Running our own work without other libraries' warnings and logs. Other threads keep theirs."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from bayescheck.inputs.threads import turn

_LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "arviz", "arviz_base", "arviz_stats")

_thread = threading.local()


def _is_quiet() -> bool:
    return getattr(_thread, "quiet", False)


class _WhileQuiet(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_quiet()


class _AnyWarningWhileQuiet(Warning, metaclass=_WhileQuiet):
    """The list of filters is shared, but a filter on this category binds only a quiet thread."""


@contextmanager
def quiet() -> Iterator[None]:
    """Take a `turn`, for work whose results we judge ourselves."""
    # Nested calls add the filter again: an import or another thread may have displaced it.
    with turn(), np.errstate(all="ignore"), _warnings_filtered():
        if _is_quiet():
            yield
        else:
            with _logs_filtered(), _marked(quiet=True):
                yield


@contextmanager
def aloud() -> Iterator[None]:
    """For a user's own function, called within `quiet`: its warnings and logs are the user's.

    NumPy's floating-point warnings stay off, since we choose the extreme points that cause them.
    """
    with _marked(quiet=False):
        yield


@contextmanager
def _marked(quiet: bool) -> Iterator[None]:
    before, _thread.quiet = _is_quiet(), quiet
    try:
        yield
    finally:
        _thread.quiet = before


@contextmanager
def _warnings_filtered() -> Iterator[None]:
    """In place: `catch_warnings` swaps the whole list, which races with other threads."""
    filters: Any = warnings.filters
    ours = ("ignore", None, _AnyWarningWhileQuiet, None, 0)
    filters.insert(0, ours)
    try:
        yield
    finally:
        with suppress(ValueError):  # someone has reset the filters
            filters.remove(ours)


@contextmanager
def _logs_filtered() -> Iterator[None]:
    """On the handlers, since a logger's filter does not see the records of its children."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return not (_is_quiet() and record.name.partition(".")[0] in _LIBRARIES)

    loggers = [logging.root, *map(logging.getLogger, _LIBRARIES)]
    handlers = [handler for logger in loggers for handler in logger.handlers]
    if logging.lastResort:
        handlers.append(logging.lastResort)
    try:
        for handler in handlers:
            handler.addFilter(is_wanted)
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_wanted)
