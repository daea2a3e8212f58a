"""Small linear algebra on one thread.

NumPy and SciPy each bring a pool of BLAS threads. On small matrices the pools fight over the cores,
and a job can take ten times as long as it would with none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (only a pool that is loaded can be found)

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    with _pools().limit(limits=1, user_api="blas"):
        yield
