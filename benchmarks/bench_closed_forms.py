"""Closed forms against conjugate-models, and regression against `numpy.linalg.lstsq`."""

import numpy as np
from conjugate import distributions as their_laws
from conjugate import models as their_models
from timing import seconds, show_ratio

from bayescheck import analytic

CALLS = 500
rng = np.random.default_rng(0)


def compare(job, ours, theirs, target=None, calls=1, repeats=7):
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-8)
    times = [seconds(lambda f=f: [f() for _ in range(calls)], repeats) for f in (ours, theirs)]
    show_ratio(job, times[0] / calls, times[1] / calls, target)


def our_summary(posterior):
    return posterior.mean(), posterior.sd(), *posterior.interval(0.95)


def their_summary(posterior):
    law = posterior.dist
    return law.mean(), law.std(), *law.interval(0.95)


def one_update():
    """Both sides start from an existing prior and the same raw data."""
    flips, counts = rng.binomial(1, 0.7, 50), rng.poisson(3, 50)
    our_beta, their_beta = analytic.BetaBernoulli(7, 2), their_laws.Beta(7, 2)
    compare(
        "Beta–Bernoulli: update, mean, sd, interval",
        lambda: our_summary(our_beta.update(flips)),
        lambda: their_summary(their_models.binomial_beta(n=50, x=flips.sum(), prior=their_beta)),
        target=10,
        calls=CALLS,
    )
    compare(
        "  the same, with the prior built each time",
        lambda: our_summary(analytic.BetaBernoulli(7, 2).update(flips)),
        lambda: their_summary(
            their_models.binomial_beta(n=50, x=flips.sum(), prior=their_laws.Beta(7, 2))
        ),
        calls=CALLS,
    )
    our_binomial = analytic.BetaBinomial(7, 2)
    compare(
        "Beta–Binomial: update, mean, sd, interval",
        lambda: our_summary(our_binomial.update(35, trials=50)),
        lambda: their_summary(their_models.binomial_beta(n=50, x=35, prior=their_beta)),
        target=20,
        calls=CALLS,
    )
    our_gamma, their_gamma = analytic.GammaPoisson(2.5, 0.7), their_laws.Gamma(2.5, 0.7)
    compare(
        "Gamma–Poisson: update, mean, sd, interval",
        lambda: our_summary(our_gamma.update(counts)),
        lambda: their_summary(
            their_models.poisson_gamma(x_total=counts.sum(), n=50, prior=their_gamma)
        ),
        target=10,
        calls=CALLS,
    )


def many_groups():
    trials = rng.integers(1, 100, 1_000_000)
    successes = rng.binomial(trials, 0.7)

    def ours():
        prior = analytic.BetaBinomial(7, 2).for_groups(len(trials))
        posterior = prior.update(successes[:, None], trials=trials[:, None])
        return posterior.mean(), posterior.sd()

    def theirs():
        law = their_models.binomial_beta(n=trials, x=successes, prior=their_laws.Beta(7, 2)).dist
        return law.mean(), law.std()

    compare("A million groups: update, mean, sd", ours, theirs, target=2)


def regression():
    design = rng.normal(size=(1_000_000, 50))
    y = design @ np.arange(1, 51) + rng.normal(size=len(design))
    prior = analytic.NormalInverseGammaRegression.jeffreys(50)
    compare(
        "Regression, 1,000,000 × 50, against lstsq",
        lambda: prior.update(y, design).mean()["coefficients"],
        lambda: np.linalg.lstsq(design, y)[0],
        target=1,
        repeats=3,
    )


if __name__ == "__main__":
    one_update()
    many_groups()
    regression()
