import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats


@pytest.fixture(scope="session")
def normal_model():
    """mu ~ N(1, 2²), with five observations of sd 3."""

    def build(prior_sd=2.0, size=5, observed=0.0, name="mu"):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal(name, 1.0, prior_sd), 3.0, observed=np.full(size, observed))
        return model

    return build


@pytest.fixture(scope="session")
def rule():
    """That model's posterior, moved by `bias` sds and `width` times as wide."""

    def build(bias=0.0, width=1.0):
        def posterior(y):
            sd = (1 / 4 + len(y) / 9) ** -0.5
            return stats.norm(sd**2 * (1 / 4 + y.sum() / 9) + bias * sd, width * sd)

        return posterior

    return build


@pytest.fixture(scope="session")
def schools_file():
    return Path(__file__).parents[3] / "examples" / "eight_schools.py"


@pytest.fixture(scope="session")
def schools(schools_file):
    return runpy.run_path(str(schools_file))
