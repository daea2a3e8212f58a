"""Constants of a model that were computed from its data: lagged values, or an empirical prior.

A simulation draws new data and leaves them as they are, so a step that recomputes them is no longer
about the same model. They are recognised by their values.
"""

from collections.abc import Iterator

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity

_MOST_LAG = 12
_LEAST_DIFFERENCES = 4  # distinct ones: an index or a placeholder has fewer


def leaks(density: LogDensity) -> Iterator[str]:
    """Each in words."""
    constants = [np.asarray(x, float) for x in density.numbers]
    scalars = [x.item() for x in constants if x.size == 1]
    columns = [c for x in constants if x.ndim in (1, 2) and x.size for c in x.reshape(len(x), -1).T]
    for name, data in density.data.items():
        y = np.asarray(data, float).ravel()
        if len(np.unique(np.diff(y).round(9))) < _LEAST_DIFFERENCES:
            continue
        if any(_is_lagged(column, y) for column in columns if len(column) == len(y)):
            yield f"lagged values of {name}"
        for statistic, values in _statistics(y).items():
            # A round number may be the same by chance.
            if any(x != round(x, 2) and np.isclose(x, scalars, 1e-12, 0).any() for x in values):
                yield f"the {statistic} of {name}"


def _is_lagged(column: Floats, y: Floats) -> bool:
    lags = range(1, min(_MOST_LAG, len(y) // 2) + 1)
    return any(np.array_equal(column[lag:], y[:-lag]) for lag in lags)


def _statistics(y: Floats) -> dict[str, Floats]:
    variances = np.array([y.var(), y.var(ddof=1)])
    return {"mean": y.mean(keepdims=True), "variance": variances, "sd": np.sqrt(variances)}
