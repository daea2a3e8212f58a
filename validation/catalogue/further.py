"""The families beyond the lectures, on made-up data. No hyperparameter is 0 or 1."""

from typing import Any

import numpy as np
import pymc as pm

from bayescheck import analytic, models
from bayescheck.analytic.posterior import Posterior
from bayescheck.validation.catalogue.case import Case
from bayescheck.validation.catalogue.lectures import COUNTS, READINGS, WAITS, outcomes

PAIRS = [[1.2, 3.1], [0.4, 2.2], [2.0, 3.9], [1.5, 2.4], [0.9, 3.3], [1.7, 4.1], [0.2, 1.6]]
CENTRE = np.array([0.5, 2.5])
MATRIX = np.array([[1.5, 0.4], [0.4, 0.8]])
NOISE = np.array([[0.6, -0.2], [-0.2, 0.9]])
TRIPLES = np.column_stack([PAIRS, [-0.3, 0.8, -1.4, 0.1, -0.9, -0.2, 0.6]])
CENTRE_3 = np.array([0.5, 2.5, -0.4])
MATRIX_3 = np.array([[1.5, 0.4, -0.3], [0.4, 0.8, 0.1], [-0.3, 0.1, 2]])
DESIGN = [[1, x] for x in (-1.2, -0.4, 0.1, 0.7, 1.3, 2.2)]
RESPONSES = [-1.9, 0.3, 0.4, 2.6, 3.1, 6.4]


def _wait_or_survival(member: Any, y: float, censored: bool) -> Any:
    law = member.predictive()
    return np.log1p(-law.cdf(y)) if censored else law.logpdf(y)


class _NaiveBayes(Case):
    """The claim is the classifier's own fit. It loads scikit-learn, so it is made on demand."""

    def claim(self) -> Posterior:
        from bayescheck.analytic.naive_bayes import BayesianGaussianNB

        return BayesianGaussianNB(self.prior).fit(self.data, self.given["labels"]).posterior_

    def log_evidence(self) -> float:
        x, labels = np.array(self.data), np.array(self.given["labels"])
        return sum(
            float(self.prior.log_evidence(x[labels == k].T).sum()) for k in np.unique(labels)
        )


FURTHER = [
    Case(
        "beta-geometric",
        "trials up to the first success",
        [3, 1, 6, 2],
        analytic.BetaGeometric(2.5, 3.5),
        lambda y: models.geometric(y, prior=pm.Beta.dist(2.5, 3.5)),
    ),
    Case(
        "beta-negative-binomial",
        "failures before the third success",
        COUNTS,
        analytic.BetaNegativeBinomial(2.5, 3.5, successes=3),
        lambda y: models.negative_binomial(y, successes=3, prior=pm.Beta.dist(2.5, 3.5)),
    ),
    Case(
        "hypergeometric",
        "marked members of a population of 50",
        [4, 3],
        analytic.BetaHypergeometric(2.5, 3.5, population=50),
        lambda y, trials: models.hypergeometric(
            y, trials, population=50, prior=pm.BetaBinomial.dist(n=50, alpha=2.5, beta=3.5)
        ),
        {"trials": [6, 4]},
    ),
    Case(
        "dirichlet-categorical",
        "draws from three categories",
        [0, 2, 2, 1, 0, 2, 2],
        analytic.DirichletCategorical([1.5, 2.5, 4]),
        lambda y: models.categorical(y, prior=pm.Dirichlet.dist([1.5, 2.5, 4])),
    ),
    Case(
        "dirichlet-multinomial",
        "counts in three categories",
        [[3, 4, 5], [0, 2, 6]],
        analytic.DirichletMultinomial([1.5, 2.5, 4]),
        lambda y: models.multinomial(y, prior=pm.Dirichlet.dist([1.5, 2.5, 4])),
        predict=lambda member, y: member.predictive(trials=y.sum()).logpdf(y),
    ),
    Case(
        "poisson-exposure",
        "counts over unequal exposures",
        COUNTS,
        analytic.GammaPoisson(2.5, 0.7),
        lambda y, **t: models.poisson(y, **t, prior=pm.Gamma.dist(2.5, 0.7)),
        {"exposure": [1.5, 0.4, 2, 0.8, 3.5, 1.2]},
    ),
    Case(
        "exponential-censored",
        "waiting times, two of them cut short",
        WAITS,
        analytic.GammaExponential(2.5, 0.7),
        lambda y, **cut: models.exponential(y, **cut, prior=pm.Gamma.dist(2.5, 0.7)),
        {"censored": [0, 1, 0, 1, 0]},
        predict=_wait_or_survival,
    ),
    Case(
        "gamma-rate",
        "the rate of Gamma data",
        WAITS,
        analytic.GammaGamma(2.5, 0.7, data_shape=1.8),
        lambda y: models.gamma(y, data_shape=1.8, prior=pm.Gamma.dist(2.5, 0.7)),
    ),
    Case(
        "inverse-gamma-scale",
        "the scale of inverse-gamma data",
        WAITS,
        analytic.GammaInverseGamma(2.5, 0.7, data_shape=3.2),
        lambda y: models.inverse_gamma(y, data_shape=3.2, prior=pm.Gamma.dist(2.5, 0.7)),
    ),
    Case(
        "pareto-shape",
        "the shape of Pareto data",
        WAITS,
        analytic.GammaPareto(2.5, 0.7, minimum=0.3),
        lambda y: models.pareto(y, minimum=0.3, prior=pm.Gamma.dist(2.5, 0.7)),
    ),
    Case(
        "normal-precision",
        "Gaussian precision, known mean",
        READINGS,
        analytic.GammaNormal(2.5, 0.7, mu=0.6),
        lambda y: models.normal(y, mu=0.6, precision=pm.Gamma.dist(2.5, 0.7)),
    ),
    Case(
        "normal-variance",
        "Gaussian variance, known mean",
        READINGS,
        analytic.InverseGammaNormal(2.5, 0.7, mu=0.6),
        lambda y: models.normal(y, mu=0.6, variance=pm.InverseGamma.dist(2.5, 0.7)),
    ),
    Case(
        "weibull-scale",
        "the scale of Weibull data, raised to their shape",
        WAITS,
        analytic.InverseGammaWeibull(2.5, 0.7, power=1.8),
        lambda y: models.weibull(y, power=1.8, prior=pm.InverseGamma.dist(2.5, 0.7)),
    ),
    Case(
        "normal-gamma",
        "Gaussian mean and precision",
        READINGS,
        analytic.NormalGamma(0.2, 1.5, 3, 0.4),
        lambda y: models.normal(y, mu=models.coupled(0.2, 1.5), precision=pm.Gamma.dist(3, 0.4)),
    ),
    Case(
        "normal-reference",
        "Gaussian mean and variance, improper prior 1/variance",
        READINGS,
        analytic.NormalInverseGamma.jeffreys(),
        lambda y: models.normal(y, mu=pm.Flat.dist(), variance=models.reciprocal()),
    ),
    Case(
        "log-normal",
        "log-normal data",
        WAITS,
        analytic.NormalInverseGammaLogNormal(0.2, 1.5, 3, 0.4),
        lambda y: models.lognormal(
            y, mu=models.coupled(0.2, 1.5), variance=pm.InverseGamma.dist(3, 0.4)
        ),
    ),
    Case(
        "von-mises",
        "the mean direction of angles",
        [-0.6, 0.3, -1.1, 0.2, -0.4],
        analytic.VonMisesVonMises(0.7, 1.5, noise_kappa=2.5),
        lambda y: models.von_mises(y, noise_kappa=2.5, prior=pm.VonMises.dist(0.7, 1.5)),
    ),
    Case(
        "mv-normal-mean",
        "the mean of Gaussian vectors",
        PAIRS,
        analytic.MvNormalMvNormal(CENTRE, MATRIX, NOISE),
        lambda y: models.mv_normal(y, mu=pm.MvNormal.dist(CENTRE, tau=MATRIX), covariance=NOISE),
    ),
    Case(
        "mv-normal-covariance",
        "the covariance of Gaussian vectors",
        TRIPLES,
        analytic.InverseWishartMvNormal(6.5, MATRIX_3, CENTRE_3),
        lambda y: models.mv_normal(
            y, mu=CENTRE_3, covariance=models.inverse_wishart(6.5, MATRIX_3)
        ),
    ),
    Case(
        "mv-normal",
        "the mean and covariance of Gaussian vectors",
        PAIRS,
        analytic.NormalInverseWishart(CENTRE, 1.5, 5.5, MATRIX),
        lambda y: models.mv_normal(
            y,
            mu=lambda covariance: pm.MvNormal.dist(CENTRE, covariance / 1.5),
            covariance=models.inverse_wishart(5.5, MATRIX),
        ),
    ),
    Case(
        "regression-known-noise",
        "a straight line, known noise",
        RESPONSES,
        analytic.NormalRegression(CENTRE, MATRIX, noise_sigma=0.6),
        lambda y, design: models.linear_regression(
            y, design, coefficients=pm.MvNormal.dist(CENTRE, tau=MATRIX), noise_sigma=0.6
        ),
        {"design": DESIGN},
    ),
    Case(
        "regression",
        "a straight line, unknown noise",
        RESPONSES,
        analytic.NormalInverseGammaRegression(CENTRE, MATRIX, 3, 0.4),
        lambda y, design: models.linear_regression(
            y,
            design,
            coefficients=lambda variance: pm.MvNormal.dist(
                CENTRE, variance * np.linalg.inv(MATRIX)
            ),
            variance=pm.InverseGamma.dist(3, 0.4),
        ),
        {"design": DESIGN},
    ),
    Case(
        "robust-drug-trial",
        "15 successes in 50, Beta(100, 16) mixed with a vague prior",
        outcomes(15, 50),
        analytic.robust(analytic.BetaBernoulli(100, 16), analytic.BetaBernoulli(1.5, 1.2), 0.1),
        lambda y: models.bernoulli(
            y, prior=pm.Mixture.dist([0.9, 0.1], [pm.Beta.dist(100, 16), pm.Beta.dist(1.5, 1.2)])
        ),
    ),
    _NaiveBayes(
        "naive-bayes",
        "two classes, two features",
        [[1.2, 30], [0.7, 34], [1.9, 29], [3.1, 22], [2.4, 27], [3.6, 25], [2.9, 21]],
        analytic.NormalInverseGamma(mu=[2, 26], kappa=0.6, shape=3.5, scale=[1.5, 20]),
        lambda x, labels: models.naive_bayes(
            x, labels, mu=[2, 26], kappa=0.6, shape=3.5, scale=[1.5, 20]
        ),
        {"labels": list("aaabbbb")},
    ),
]
