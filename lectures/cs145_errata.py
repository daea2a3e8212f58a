"""Corrections to CS145, Lecture 20. Each one's evidence is its counterexample."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import logsumexp

from bayescheck import models
from bayescheck.analytic import (
    BetaBernoulli,
    NormalNormal,
    Proportion,
    UniformMaximum,
    UniformPosteriorMean,
    UniformUniform,
    fisher_information,
)
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError
from bayescheck.lectures import figures
from bayescheck.lectures.crosschecks import agrees, raises, simulated, studied
from bayescheck.lectures.cs145_bayes import SD
from bayescheck.lectures.cs145_likelihood import LARGE, TOSSES
from bayescheck.lectures.statements import Evidence, Outcome, close, differs, erratum, vanishes
from bayescheck.validation.reference.posteriors import integrate
from bayescheck.validation.results.display import Table, cell


@erratum(
    "E11",
    title="A zero slope needs an interior maximum",
    where="Finding ML Estimates",
    says="Smoothness is not enough when the parameter has a boundary. The lecture's own case of no "
    "heads is smooth, and has its maximum at the edge.",
)
def e11(seed: int) -> Outcome:
    flat, tails = BetaBernoulli.flat(), [0, 0, 0]
    at, beside = flat.log_likelihood(tails, p=flat.mle(tails) + np.array([0, 1e-9]))
    return Outcome(
        [close("For three tails the slope at the MLE is", (beside - at) / 1e-9, -3, 1e-6)]
    )


def _spiked_log_likelihood(data: Floats, theta: float) -> float:
    """For ½N(0, 1) + ½N(θ, s²) with s = exp(−1/θ²), which is too small for a float."""
    log_s = -1 / theta**2
    with np.errstate(divide="ignore", over="ignore"):
        z = np.exp(np.log(np.abs(data - theta)) - log_s)
        spike = stats.norm.logpdf(z) - log_s
    return float(np.sum(np.logaddexp(stats.norm.logpdf(data), spike) - np.log(2)))


@erratum(
    "E12",
    title="The uniform's MLE is consistent, but neither normal nor efficient",
    where="Consistency of ML Estimators",
    says="The slides name the uniform as an example, but its likelihood jumps at M, so it fails "
    "their smoothness condition. Its error is one-sided and of order 1/n: n(θ − M)/θ tends to a "
    "standard exponential. Nor does smoothness alone give consistency; E6 lists conditions that "
    "do.",
    uses=[UniformMaximum.limit],
)
def e12(seed: int) -> Outcome:
    plain, corrected = UniformMaximum(), UniformMaximum(corrected=True)
    x, n = np.linspace(0, 9, 181), LARGE[:, None]
    # The maximum of n standard uniforms is Beta(n, 1).
    distance = np.abs(stats.beta(n, 1).sf(1 - x / n) - plain.limit(1).cdf(x)).max(axis=1)
    rate, share = studied(plain, 1, seed).rate, corrected.mse(1, 1000) / plain.mse(1, 1000)
    spiked = stats.Mixture([stats.Normal(), stats.Normal(mu=1, sigma=np.exp(-1))])
    data = spiked.icdf((np.arange(100) + 0.5) / 100)
    least = data[data > 0].min()
    at_least, at_truth = (_spiked_log_likelihood(data, theta) for theta in (least, 1))
    return Outcome(
        [
            vanishes("The CDF's distance from the exponential limit vanishes", LARGE, distance),
            differs(
                "At n = 1,000 the skewness is not a normal's", stats.beta(1000, 1).stats("s"), 0
            ),
            Evidence(
                "In simulation the error falls like 1/n, not 1/√n",
                rate.value > 0.9,
                f"exponent {rate.value:.3f} ± {rate.error:.3f}",
            ),
            Evidence(
                "(n + 1)M/n has about half its MSE", share < 0.51, f"{share:.4f} at n = 1,000"
            ),
            raises(
                "The Cramér–Rao bound has nothing to say here",
                InputError,
                lambda: fisher_information(lambda theta: stats.uniform(0, theta), 1),
            ),
            Evidence(
                "½N(0, 1) + ½N(θ, s²) with s = exp(−1/θ²) is smooth, yet 100 typical data from "
                "θ = 1 favour the smallest positive one, which tends to 0",
                at_least > at_truth,
                f"log likelihood {at_least:.0f} at θ = {least:.4f}, {at_truth:.0f} at θ = 1",
            ),
        ]
    )


@erratum(
    "E13",
    title="The reason is Chebyshev's inequality",
    where="Relation between properties",
    says="The conclusion is right, but the weak law of large numbers speaks only of averages. The "
    "inequality behind it, P(|error| > ε) ≤ MSE/ε², covers any estimator whose MSE vanishes. The "
    "converse fails: a consistent estimator need not even be asymptotically unbiased.",
)
def e13(seed: int) -> Outcome:
    estimator, sizes = UniformMaximum(corrected=True), np.array([2, 5, 10])
    rows = studied(estimator, 1, seed).rows
    typical, bound = rows[0].typical.value, np.sqrt(estimator.mse(1, rows[0].n) / 0.1)
    n, total = sizes[:, None], np.arange(200)
    log_means = logsumexp(stats.poisson(n).logpmf(total) - np.log(total / n + np.exp(-(n**2.0))), 1)
    return Outcome(
        [
            simulated("(n + 1)M/n, which is no average", estimator, 1, seed),
            Evidence(
                "Chebyshev's inequality bounds its errors all the same",
                typical <= bound,
                f"at n = {rows[0].n}, 90% are below {typical:.3g}; the bound is {bound:.3g}",
            ),
            Evidence(
                "For Poisson(1) data, 1/(x̄ + exp(−n²)) tends to 1 while its mean diverges",
                bool(np.all(np.diff(log_means) > 10)),
                f"mean {cell(np.exp(log_means), 3)} at n = {cell(sizes)}",
            ),
        ]
    )


@erratum(
    "E14",
    title="Improper means infinite mass",
    where="Types of priors",
    says="A finite integral other than 1 only lacks a constant, which cancels in Bayes' rule. "
    "Infinite mass is the case that matters, because then the posterior may not exist.",
)
def e14(seed: int) -> Outcome:
    with models.bernoulli(TOSSES, prior=pm.Beta.dist(1, 1)) as doubled:
        pm.Potential("twice", np.log(2) * pm.math.ones(()))
    flat = BetaBernoulli.flat().update(TOSSES)
    return Outcome(
        [
            agrees(
                "The constant 2 on [0, 1] gives the flat prior's posterior", doubled, flat, seed
            ),
            raises(
                "A flat prior on (0, ∞) and one Uniform(0, θ) draw give none",
                ImproperPosterior,
                lambda: integrate(models.uniform([0.5], prior=pm.HalfFlat.dist())),
            ),
        ]
    )


@erratum(
    "E15",
    title="The mean can sit in a trough",
    where="Bayesian Parameter Estimation",
    says="The remark fits the slides' own examples, which all have one peak. With two peaks the "
    "mean can fall between them, where the posterior is close to 0.",
)
def e15(seed: int) -> Outcome:
    prior = pm.Mixture.dist([0.5, 0.5], [pm.Beta.dist(30, 5), pm.Beta.dist(4, 30)])
    law = integrate(models.bernoulli([1, 0], prior=prior))
    mean, mode = float(law.mean()), float(law.mode())
    at_mean, at_mode = np.exp(law.logpdf([mean, mode]))
    marks = {f"mode {mode:.3f}": mode, f"mean {mean:.3f}": mean}
    figure = figures.densities({"posterior": law}, np.linspace(0.001, 0.999, 500), "θ", marks)
    return Outcome(
        [
            Evidence(
                "For the prior ½Beta(30, 5) + ½Beta(4, 30) and one head in two, the mean is "
                "improbable",
                at_mean < at_mode / 1000,
                f"density {at_mean:.2g} at the mean, {at_mode:.3g} at the mode",
            )
        ],
        figures=[("The posterior, by quadrature.", figure)],
    )


@erratum(
    "E16",
    title="The uniform posterior is for one observation only",
    where="Uniform Distribution (Bayesian)",
    says="The slide says so itself, and its warning about larger data is aimed, rightly, at the "
    "MAP alone. For the record, with n observations the density is proportional to θ⁻ⁿ on [M, 1].",
    kind="withdrawn",
)
def e16(seed: int) -> Outcome:
    samples = [np.linspace(0.5, 0.1, n) for n in (1, 2, 3, 10)]
    laws = [UniformUniform(0, 1).update(sample) for sample in samples]
    model = models.uniform(samples[-1], prior=pm.Uniform.dist(0, 1))
    means = [UniformPosteriorMean()(sample) for sample in samples]
    rows = [
        [sample.size, law.mode(), law.mean(), 1 - law.predictive().cdf(0.5)]
        for sample, law in zip(samples, laws, strict=True)
    ]
    return Outcome(
        [
            agrees("For ten observations PyMC has that density", model, laws[-1], seed),
            close(
                "At M = ½, two formulas give the same means", [law.mean() for law in laws], means
            ),
        ],
        blocks=[Table(["n", "MAP", "mean", "chance that the next draw exceeds M"], rows)],
    )


@erratum(
    "E17",
    title="Three slips of the pen",
    where="Both lectures",
    says="CS145 calls the exponential law geometric, and credits the shrinking Gaussian posterior "
    "variance to the law of large numbers, although it does not depend on the data. CS 8850's "
    "experiments write the MLE as the count k, and add the division by N only in words.",
)
def e17(seed: int) -> Outcome:
    variances = NormalNormal(0, SD, SD).update([np.zeros(10), np.arange(10) * 100]).sd() ** 2
    values, _ = Proportion().distribution(0.7, 3)
    between = [np.diff(law.cdf([0.2, 0.8]))[0] for law in (stats.expon(), stats.geom(0.5))]
    return Outcome(
        [
            differs(
                "The printed density has mass between 0.2 and 0.8; a geometric has none", *between
            ),
            close("Two very different samples of 10 leave the same variance", variances, 1 / 110),
            differs("For 3 of 3 the MLE is not the count", values[-1], 3),
        ]
    )
