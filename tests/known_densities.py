"""Log densities in many dimensions whose evidence and moments are known exactly."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from bayescheck.validation.logdensity import LogDensity


class Known(LogDensity):
    """Of one vector `x`."""

    has_flat_prior = False

    def __init__(self, logp, mean, sd, log_evidence=-7.5, spread=3.0):
        self._logp, self.mean, self.sd, self.log_evidence = logp, mean, sd, log_evidence
        self.shapes, self.start = {"x": np.shape(mean)}, {"x": np.full((1, len(mean)), 0.1)}
        self._spread = spread

    def logp(self, point):
        return self._logp(np.asarray(point["x"])) + self.log_evidence

    def prior_points(self, count, rng):
        return {"x": rng.normal(0, self._spread, (count, len(self.mean)))}

    def true_error(self, posterior):
        law = posterior["x"]
        errors = abs(law.mean() - self.mean) / self.sd, abs(law.sd() / self.sd - 1)
        return max(abs(posterior.log_evidence - self.log_evidence), np.max(errors))


def skewed(rng, d):
    """The logs of independent gammas, mixed by a random matrix."""
    shapes, mixing = rng.uniform(2, 30, d), np.eye(d) + rng.normal(0, 0.25, (d, d))
    inverse, law = np.linalg.inv(mixing), stats.loggamma(shapes)
    constant = law.logpdf(0).sum() + d - np.linalg.slogdet(mixing)[1]

    def logp(x):
        u = x @ inverse.T
        return constant + u @ shapes - np.exp(u).sum(axis=1)

    return Known(logp, mixing @ law.mean(), np.sqrt(mixing**2 @ law.var()))


def student(rng, d):
    df, root = rng.uniform(6, 30), np.eye(d) + rng.normal(0, 0.25, (d, d))
    law = stats.multivariate_t(rng.normal(size=d), root @ root.T, df)
    sd = np.sqrt(np.diag(law.shape) * df / (df - 2))
    return Known(lambda x: np.atleast_1d(law.logpdf(x)), law.loc, sd)


def funnel(rng, d):
    """The last coordinate is the log of the others' scale."""
    width = rng.uniform(0.2, 0.6)

    def logp(x):
        squares = np.sum(x[:, :-1] ** 2, axis=1) * np.exp(-2 * x[:, -1]) + (x[:, -1] / width) ** 2
        return -(squares + d * np.log(2 * np.pi)) / 2 - (d - 1) * x[:, -1] - np.log(width)

    return Known(logp, np.zeros(d), np.append(np.full(d - 1, np.exp(width**2)), width))


def several_modes(rng, d, count=3):
    weights, means = rng.dirichlet(np.full(count, 2.0)), rng.normal(0, 3, (count, d))
    sds = rng.uniform(0.6, 1.2, (count, d))

    def logp(x):
        terms = -(((x[:, None] - means) / sds) ** 2 + np.log(2 * np.pi * sds**2)).sum(axis=2) / 2
        return logsumexp(terms + np.log(weights), axis=1)

    mean = weights @ means
    return Known(logp, mean, np.sqrt(weights @ (sds**2 + (means - mean) ** 2)))


KINDS = skewed, student, funnel, several_modes
