"""Models of posteriordb on its real data, which are not part of the repository."""

import json
from pathlib import Path

import numpy as np
import pymc as pm

import bayescheck as bc

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "posteriordb"


def _data(name, *columns):
    data = json.loads((FOLDER / f"{name}.json").read_text())["data"]
    return (np.array(data[column], float) for column in columns)


def kid_iq(rng, slip):
    """Flat priors, and the normal equations' sums. Slip: the cross term counted once."""
    y, school, iq = _data("kidiq-kidscore_interaction", "kid_score", "mom_hs", "mom_iq")
    X = np.column_stack([np.ones(len(y)), school, iq, school * iq])
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Flat("beta", shape=4), pm.HalfCauchy("sigma", 2.5), observed=y)

    def claim(beta, sigma):
        squares = y @ y - (1 if slip else 2) * beta @ X.T @ y + beta @ X.T @ X @ beta
        return -np.log(1 + sigma**2 / 6.25) - len(y) * np.log(sigma) - squares / (2 * sigma**2)

    return model, bc.unnormalised(claim)


def kilpisjarvi(rng, slip):
    """Years far from 0 give a correlation near -1. Slip: Jeffreys' prior for the flat one."""
    x, y = _data("kilpisjarvi_mod-kilpisjarvi", "x", "y")
    with pm.Model() as model:
        mu = pm.Normal("alpha", 9.3, 100) + pm.Normal("beta", 0, 1 / 30) * x
        pm.Normal("y", mu, pm.HalfFlat("sigma"), observed=y)

    def claim(alpha, beta, sigma):
        prior = -((alpha - 9.3) ** 2) / 2e4 - 450 * beta**2 - (np.log(sigma) if slip else 0)
        return prior - len(y) * np.log(sigma) - np.sum((y - alpha - beta * x) ** 2) / (2 * sigma**2)

    return model, bc.unnormalised(claim)


ROWS = [kid_iq, kilpisjarvi]
