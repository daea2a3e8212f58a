"""A Gaussian with unknown mean and variance, and its posterior as derived by hand.

Run it with `bayescheck check examples/right_derivation.py`.
"""

import numpy as np
import pymc as pm
from scipy import stats

y = np.array([1.0, 2.0, 4.0, 5.0])
mu0, kappa0, shape0, scale0 = 0.0, 2.0, 3.0, 2.0

with pm.Model() as model:
    variance = pm.InverseGamma("variance", shape0, scale0)
    mu = pm.Normal("mu", mu0, pm.math.sqrt(variance / kappa0))
    pm.Normal("y", mu, pm.math.sqrt(variance), observed=y)

n, kappa = len(y), kappa0 + len(y)
centre = (kappa0 * mu0 + y.sum()) / kappa
squares = np.sum((y - y.mean()) ** 2) + kappa0 * n / kappa * (y.mean() - mu0) ** 2

claim = {
    "variance": stats.invgamma(shape0 + n / 2, scale=scale0 + squares / 2),
    "mu": lambda variance: stats.norm(centre, np.sqrt(variance / kappa)),
}
