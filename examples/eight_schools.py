"""Calibration on the eight schools of Rubin (1981), with posteriordb's priors.

`bayescheck calibrate examples/eight_schools.py` tests NUTS on the non-centred model.
`python examples/eight_schools.py` also tests the centred one, and a Gibbs sampler with a slip.
"""

import numpy as np
import pymc as pm

import bayescheck as bc

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

with pm.Model() as model:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)

quantities = ["theta"]

with pm.Model() as centred:
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)

# An inverse-gamma prior on τ² makes every conditional conjugate.
with pm.Model() as conjugate:
    mu = pm.Normal("mu", 0, 5)
    variance = pm.InverseGamma("variance", 3, 100)
    theta = pm.Normal("theta", mu, pm.math.sqrt(variance), shape=8)
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)


def gibbs(y, rng, draws, slip=False, burn_in=50):
    """The slip adds J, and not J/2, to the shape of the variance's conditional."""
    mu, variance, chain = 0.0, 50.0, []
    for _ in range(burn_in + draws):
        precision = 1 / ERRORS**2 + 1 / variance
        theta = (y / ERRORS**2 + mu / variance) / precision + rng.normal(size=8) / precision**0.5
        precision = 8 / variance + 1 / 5**2
        mu = rng.normal(theta.sum() / variance / precision, precision**-0.5)
        shape = 3 + (8 if slip else 8 / 2)
        variance = (100 + (theta - mu) @ (theta - mu) / 2) / rng.gamma(shape)
        chain.append((mu, variance, theta))
    return dict(zip(["mu", "variance", "theta"], zip(*chain[burn_in:], strict=True), strict=True))


def gibbs_with_a_slip(y, rng, draws):
    return gibbs(y, rng, draws, slip=True)


if __name__ == "__main__":
    print(bc.calibrate(model, quantities=quantities), end="\n\n")
    print(bc.calibrate(centred, simulations=200), end="\n\n")
    print(bc.calibrate(conjugate, inference=gibbs, simulations=200), end="\n\n")
    print(bc.calibrate(conjugate, inference=gibbs_with_a_slip, simulations=200))
