"""CS145, Lecture 20, second half: Bayesian estimates."""

import numpy as np
import pymc as pm
from scipy import stats

from bayescheck import models
from bayescheck.analytic import (
    BetaBernoulli,
    Family,
    GaussianPosteriorMean,
    NormalNormal,
    Proportion,
    UniformMaximum,
    UniformPosteriorMean,
    UniformUniform,
    bayes_estimate,
    expected_loss,
)
from bayescheck.lectures import figures
from bayescheck.lectures.crosschecks import agrees, has_mode
from bayescheck.lectures.cs145_likelihood import LARGE, SAMPLE, TOSSES, answers
from bayescheck.lectures.statements import Evidence, Outcome, close, statement, vanishes
from bayescheck.validation.reference.posteriors import integrate
from bayescheck.validation.results.display import Table, cell

# The slides give the noise variance 0.1 but no prior variance. We take 0.1 for both.
SD = np.sqrt(0.1)


@statement(
    "posterior",
    title="Bayes' rule",
    where="Bayesian Parameter Estimation",
    says="The posterior is prior × likelihood, divided by the evidence.",
    uses=[Family.update, Family.log_evidence, integrate],
)
def posterior(seed: int) -> Outcome:
    prior, theta = BetaBernoulli(7, 2), np.array([0.3, 0.6, 0.9])
    evidence = np.exp(integrate(models.bernoulli(TOSSES, prior=pm.Beta.dist(7, 2))).log_evidence)
    product = stats.beta(7, 2).pdf(theta) * stats.bernoulli(theta[:, None]).pmf(TOSSES).prod(axis=1)
    what = "With the evidence from quadrature, the ratio is the closed form's density"
    return Outcome(
        [close(what, product / evidence, np.exp(prior.update(TOSSES).logpdf(theta)), 1e-8)]
    )


@statement(
    "improper",
    title="Improper priors",
    where="Types of priors",
    says="A prior is improper if its integral is not 1.",
    uses=[Family.proper],
    refuted_by=["E14"],
)
def improper(seed: int) -> Outcome:
    return Outcome()


@statement(
    "informativeness",
    title="Vague and informative priors",
    where="Types of priors",
    says="Priors range from vague (a sign, a range, indifference) through weakly informative (to "
    "regularise) to informative (tomorrow's temperature, centred on today's).",
    uses=[NormalNormal],
    kind="informal",
    see=["E7"],
)
def informativeness(seed: int) -> Outcome:
    priors = {
        "flat": NormalNormal.flat(2),
        "weak, N(20, 15²)": NormalNormal(20, 15, 2),
        "informative, N(20, 2²)": NormalNormal(20, 2, 2),
    }
    found = {name: prior.update([26]) for name, prior in priors.items()}
    pulls = [26 - law.mean() for law in found.values()]
    rows = [[name, law.mean(), law.sd()] for name, law in found.items()]
    return Outcome(
        [
            Evidence(
                "Today was 20°. The stronger the prior, the more it pulls a reading of 26 ± 2",
                bool(np.all(np.diff(pulls) > 0)),
                f"by {cell(pulls, 3)} degrees",
            )
        ],
        blocks=[Table(["prior", "posterior mean", "posterior sd"], rows)],
    )


@statement(
    "map-and-mean",
    title="Where the MAP and the mean lie",
    where="Bayesian Parameter Estimation",
    says="Both the MAP and the posterior mean lie where the posterior is high.",
    uses=[bayes_estimate, expected_loss],
    refuted_by=["E15"],
)
def map_and_mean(seed: int) -> Outcome:
    law, losses = BetaBernoulli(9, 3), ("zero-one", "absolute", "squared")
    estimates = [bayes_estimate(law, loss) for loss in losses]
    rows = [
        [name, estimate, *(expected_loss(law, estimate, loss, within=0.01) for loss in losses)]
        for name, estimate in zip(("mode", "median", "mean"), estimates, strict=True)
    ]
    return Outcome(
        blocks=[
            "The slide's next point is the sound one: each estimate is the best under its own "
            "loss. These are the expected losses under Beta(9, 3).",
            Table(["estimate", "value", "misses by over 0.01", "absolute", "squared"], rows),
        ]
    )


@statement(
    "add-one",
    title="Add-one smoothing",
    where="Bayesian Estimators for Bernoulli",
    says="A flat prior gives Beta(k + 1, n − k + 1). For n ≥ 1 its mode is k/n, and its mean "
    "(k + 1)/(n + 2) adds one to each count.",
    uses=[BetaBernoulli.flat, Proportion.beta_mean, figures.beta_sequence],
)
def add_one(seed: int) -> Outcome:
    model = models.bernoulli(TOSSES, prior=pm.Beta.dist(1, 1))
    what = "For 5 of 7, PyMC has Beta(6, 3), with mode 5/7 and mean 6/9"
    return Outcome(
        [agrees(what, model, stats.beta(6, 3), seed, mode={"p": 5 / 7}, mean={"p": 6 / 9})],
        figures=[("Posteriors as the tosses come in.", figures.beta_sequence(seed=seed))],
    )


@statement(
    "uniform-posterior",
    title="The posterior of a uniform's upper end",
    where="Uniform Distribution (Bayesian)",
    says="With a Uniform(0, 1) prior and one observation 0 < x < 1, the density is 1/(θ |ln x|) on "
    "[x, 1]. The MAP is x, and the mean is (1 − x)/|ln x|.",
    uses=[UniformUniform, figures.uniform_posterior],
    see=["E16"],
)
def uniform_posterior(seed: int) -> Outcome:
    law, theta = UniformUniform(0, 1).update([0.5]), np.array([0.5, 0.7, 1])
    model = models.uniform([0.5], prior=pm.Uniform.dist(0, 1))
    stated = {"mode": {"theta": 0.5}, "mean": {"theta": 0.5 / np.log(2)}}
    return Outcome(
        [
            close(
                "At x = ½ the density is as stated, for θ = 0.5, 0.7 and 1",
                np.exp(law.logpdf(theta)),
                1 / (theta * np.log(2)),
            ),
            agrees("PyMC has that density, mode and mean", model, law, seed, **stated),
        ],
        figures=[("The mean leaves room above the data.", figures.uniform_posterior())],
    )


@statement(
    "gaussian-posterior",
    title="The posterior of a Gaussian mean",
    where="Gaussian distribution (Bayesian)",
    says="With a N(0, σ₀²) prior and noise variance ν, the posterior is normal. Its mean is w·x̄ "
    "for w = σ₀²/(σ₀² + ν/n), and its precision is 1/σ₀² + n/ν.",
    uses=[NormalNormal, models.normal_mean],
)
def gaussian_posterior(seed: int) -> Outcome:
    n, prior_variance, nu = SAMPLE.size, 0.3, 0.1
    w = prior_variance / (prior_variance + nu / n)
    printed = stats.norm(w * SAMPLE.mean(), (1 / prior_variance + n / nu) ** -0.5)
    prior = pm.Normal.dist(0, np.sqrt(prior_variance))
    model = models.normal_mean(SAMPLE, noise_sigma=np.sqrt(nu), prior=prior)
    return Outcome([agrees("For σ₀² = 0.3 and ν = 0.1, PyMC has that law", model, printed, seed)])


@statement(
    "gaussian-figure",
    title="The posterior mean and the sample mean",
    where="Posterior Mean versus Empirical Mean",
    says="The posterior's mean, mode and median coincide. As n grows they approach x̄, and the "
    "variance shrinks to 0.",
    uses=[figures.gaussian_posteriors],
    see=["E17"],
)
def gaussian_figure(seed: int) -> Outcome:
    laws = [NormalNormal(0, SD, SD).update(np.full(n, 0.8)) for n in LARGE]
    model = models.normal_mean(np.full(10, 0.8), noise_sigma=SD, prior=pm.Normal.dist(0, SD))
    caption = "θ = 0.8 and ν = 0.1. The slide gives no prior variance; ours is 0.1."
    return Outcome(
        [
            has_mode("At n = 10 and x̄ = 0.8 the mode is the mean", model, seed, mu=laws[0].mean()),
            close("So is the median", laws[0].median(), laws[0].mean()),
            vanishes("The gap to x̄ vanishes", LARGE, [0.8 - law.mean() for law in laws]),
            vanishes("So does the variance", LARGE, [law.sd() ** 2 for law in laws]),
        ],
        figures=[(caption, figures.gaussian_posteriors(seed=seed))],
    )


@statement(
    "prior-variance",
    title="The effect of the prior's variance",
    where="Impact of Prior Variance",
    says="A plot with no text, of the posterior as the prior's variance changes.",
    uses=[figures.prior_variances],
    kind="no claim",
)
def prior_variance(seed: int) -> Outcome:
    weights = NormalNormal(0, np.sqrt([1e-4, 0.01, 1, 100]), SD).update([1.0, 1.0]).mean()
    return Outcome(
        [
            Evidence(
                "The weight on x̄ rises from 0 to 1 with σ₀²",
                bool(np.all(np.diff(weights) > 0) and weights[0] < 0.01 < 0.99 < weights[-1]),
                f"{cell(weights, 4)} at n = 2 and σ₀² = 0.0001, 0.01, 1, 100",
            )
        ],
        figures=[("The same two observations, four priors.", figures.prior_variances(seed=seed))],
    )


@statement(
    "food-for-thought",
    title="Bias and consistency of Bayesian estimates",
    where="Food for thought",
    says="Left to the reader: are the Bayesian estimates unbiased, asymptotically unbiased and "
    "consistent?",
    uses=[Proportion, UniformMaximum, UniformPosteriorMean, GaussianPosteriorMean],
    kind="answered",
)
def food_for_thought(seed: int) -> Outcome:
    estimates = {
        "the Bernoulli MAP": (Proportion.beta_map(1, 1), 0.3),
        "the Bernoulli mean": (Proportion.beta_mean(1, 1), 0.3),
        "the uniform MAP": (UniformMaximum(), 0.5),
        "the uniform mean": (UniformPosteriorMean(), 0.5),
        "the Gaussian mean": (GaussianPosteriorMean(0, SD, SD), 0.8),
    }
    return answers(estimates, seed)
