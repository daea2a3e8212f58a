import numpy as np
import pymc as pm
import pytest

from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.routes import integrate_density

EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])


def schools(centred):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    return model


@pytest.mark.parametrize("centred", [True, False])
def test_eight_schools(centred):
    density = marginalise(Density(schools(centred)))
    integral = integrate_density(density)
    laws = density.conditionals(integral.points)
    assert integral.log_evidence == pytest.approx(-31.31134735, abs=1e-8)
    assert integral.weights @ laws["mu"].mean() == pytest.approx(4.39682071, abs=1e-8)
