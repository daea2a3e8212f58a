"""Kinks and walls that stay put along a coordinate."""

import numpy as np
import pytest
from known_densities import Known

from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.coordinates import Frame
from bayescheck.validation.quadrature.survey import kinks


@pytest.mark.parametrize(
    ("bend", "expected"),
    [
        (lambda x, y, z: -abs(x - 0.7) - np.exp(z), [0.7, np.nan, np.nan]),
        (lambda x, y, z: np.where(y > -1.3, -0.2 * abs(z), -np.inf), [np.nan, -1.3, 0]),
        (lambda x, y, z: -abs(x - y), [np.nan] * 3),
    ],
    ids=["a kink", "a wall and a slight kink", "a slanted kink"],
)
def test_only_what_stays_put_is_found(bend, expected):
    density = Known(lambda x: bend(*x.T) - np.sum(x**2, axis=1) / 2, np.zeros(3), np.ones(3))
    top = Mode(np.full(3, 0.1), np.empty(0), 0, 0.8 * np.eye(3), smooth=True)
    with np.errstate(all="ignore"):
        found = kinks(density, Frame((1, 1, 1), (False,) * 3, ()), top)
    assert found == pytest.approx(expected, abs=1e-6, nan_ok=True)
