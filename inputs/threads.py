"""Threads take turns at our work, since compiled functions are shared and are not thread-safe.

Whatever changes a setting of the whole process does so within a turn, and restores it.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# Building graphs makes so many objects that, by default, collecting takes a fifth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

_lock = threading.Lock()
_thread = threading.local()


def has_turn() -> bool:
    """If so, this thread must not wait for another that needs a turn."""
    return getattr(_thread, "has_turn", False)


@contextmanager
def turn() -> Iterator[None]:
    """Exclude other threads, and use one BLAS thread. Turns can be nested.

    NumPy and SciPy each bring a pool of BLAS threads. On small matrices the pools compete for the
    cores, and a job can take ten times as long as it would with none.
    """
    if has_turn():
        yield
        return
    with _lock, _pools().limit(limits=1, user_api="blas"):
        young, *older = gc.get_threshold()
        try:
            _thread.has_turn = True
            gc.set_threshold(young and max(young, _OBJECTS_BETWEEN_COLLECTIONS), *older)
            yield
        finally:
            _thread.has_turn = False
            gc.set_threshold(young, *older)


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (only a pool that is loaded can be found)

    return ThreadpoolController()


def _renew_lock() -> None:
    """A forked child inherits the lock, but not the other thread that would release it."""
    global _lock
    _lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)
