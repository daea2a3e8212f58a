"""CS145, Lecture 20, first half: maximum likelihood and the properties of estimators."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from scipy import stats

from bayescheck import models
from bayescheck.analytic import (
    BetaBernoulli,
    Estimator,
    ExponentialRate,
    Family,
    FirstObservation,
    GammaExponential,
    GaussianVariance,
    Hypotheses,
    NormalInverseGamma,
    Proportion,
    SampleMean,
    UniformMaximum,
    UniformUniform,
    cramer_rao_bound,
    fisher_information,
    mle_limit,
)
from bayescheck.lectures import figures
from bayescheck.lectures.crosschecks import has_mode, simulated, studied
from bayescheck.lectures.statements import Evidence, Outcome, close, statement, vanishes
from bayescheck.validation.results.display import Table
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.studies.study import study_estimator

TOSSES = np.array([1, 0, 1, 1, 0, 1, 1])
SAMPLE = np.array([0.5, 0.12, 0.61, 0.33, 0.07, 0.45, 0.68, 0.29, 0.55, 0.21])
LARGE = np.array([10, 10**3, 10**5])


def answers(estimators: Mapping[str, tuple[Estimator, float]], seed: int) -> Outcome:
    """Each estimator's properties, checked against its formulas, and those against simulation."""
    rows, evidence = [], []
    for name, (estimator, truth) in estimators.items():
        bias, mse = estimator.bias(truth, [10, 1e12]), estimator.mse(truth, [10, 1e12])
        found = bias[0] == 0, abs(bias[1]) < 1e-9, mse[1] < 1e-9
        evidence.append(simulated(name, estimator, truth, seed))
        words = ["yes" if holds else "no" for holds in found]
        rows.append(([name, truth, bias[0], mse[0], *words], found == estimator.properties))
    right = sum(matches for _, matches in rows)
    what = "The library's stated properties match the formulas at n = 10 and n = 10¹²"
    evidence.append(Evidence(what, right == len(rows), f"{right} of {len(rows)} estimators"))
    columns = ["estimator", "θ", "bias, n = 10", "MSE, n = 10"]
    columns += ["unbiased", "asymptotically unbiased", "consistent"]
    return Outcome(evidence, blocks=[Table(columns, [row for row, _ in rows])])


@statement(
    "problems",
    title="The problems of inference",
    where="Statistical Inference Problems",
    says="Testing chooses among known distributions. Estimation fits a parameter within a family.",
    uses=[Hypotheses.mle, Family.mle],
)
def problems(seed: int) -> Outcome:
    candidates = np.arange(1, 7) / 7
    chosen = Hypotheses([stats.bernoulli(theta) for theta in candidates]).mle(TOSSES)
    what = "For 5 heads in 7, a test among six coins picks the one that estimation gives"
    return Outcome([close(what, candidates[int(chosen)], BetaBernoulli.flat().mle(TOSSES))])


@statement(
    "models",
    title="The first models",
    where="First examples",
    says="The examples are Bernoulli(θ), Uniform(0, θ) and N(μ, σ²). The likelihood of independent "
    "data is the product of their densities.",
    uses=[Family.log_likelihood, models.bernoulli, models.uniform, models.normal],
)
def models_(seed: int) -> Outcome:
    ours = [
        BetaBernoulli.flat().log_likelihood(TOSSES, p=np.array(0.6)),
        UniformUniform(0, 1).log_likelihood(SAMPLE, theta=np.array(0.8)),
        NormalInverseGamma.jeffreys().log_likelihood(
            SAMPLE, mu=np.array(0.4), variance=np.array(0.09)
        ),
    ]
    each = [
        stats.bernoulli(0.6).pmf(TOSSES),
        stats.uniform(0, 0.8).pdf(SAMPLE),
        stats.norm(0.4, 0.3).pdf(SAMPLE),
    ]
    products = np.log([densities.prod() for densities in each])
    return Outcome([close("The three log likelihoods match SciPy's products", ours, products)])


@statement(
    "mle",
    title="Maximum likelihood",
    where="Maximum Likelihood Estimation",
    says="The MLE maximises the likelihood or, equally, the sum of the log densities.",
    uses=[Family.mle],
)
def mle(seed: int) -> Outcome:
    grid = np.arange(1, 700) / 700
    each = stats.bernoulli(grid[:, None]).pmf(TOSSES)
    best = grid[[each.prod(axis=1).argmax(), np.log(each).sum(axis=1).argmax()]]
    what = "On a grid, the product and the sum both peak at the MLE"
    return Outcome([close(what, best, BetaBernoulli.flat().mle(TOSSES))])


@statement(
    "stationary-mle",
    title="The MLE as a stationary point",
    where="Finding ML Estimates",
    says="A smooth log likelihood has zero slope at its maximum.",
    refuted_by=["E11"],
)
def stationary_mle(seed: int) -> Outcome:
    flat = BetaBernoulli.flat()
    low, high = flat.log_likelihood(TOSSES, p=flat.mle(TOSSES) + np.array([-1e-6, 1e-6]))
    return Outcome([close("For 5 heads in 7 the slope there is 0", (high - low) / 2e-6, 0, 1e-7)])


@statement(
    "mle-bernoulli",
    title="The Bernoulli MLE",
    where="Bernoulli Distribution",
    says="The Bernoulli MLE is the share of successes, k/n.",
    uses=[BetaBernoulli, Proportion],
)
def mle_bernoulli(seed: int) -> Outcome:
    model = models.bernoulli(TOSSES, prior=pm.Beta.dist(1, 1))
    return Outcome([has_mode("PyMC's likelihood peaks there", model, seed, p=TOSSES.mean())])


@statement(
    "mle-exponential",
    title="The exponential MLE",
    where="Exponential Distribution",
    says="The MLE of an exponential rate is 1/x̄.",
    uses=[GammaExponential.mle, ExponentialRate],
    see=["E17"],
)
def mle_exponential(seed: int) -> Outcome:
    model = models.exponential(SAMPLE, prior=pm.HalfFlat.dist())
    peak = has_mode("PyMC's likelihood peaks there", model, seed, lam=1 / SAMPLE.mean())
    table = answers({"1/x̄": (ExponentialRate(), 2)}, seed)
    note = "Its mean is infinite at n = 1, and its variance up to n = 2."
    return Outcome([peak, *table.supporting], blocks=[*table.blocks, note])


@statement(
    "mle-gaussian",
    title="The Gaussian MLE",
    where="Gaussian Distribution",
    says="The Gaussian MLE is x̄ and Σ(xᵢ − x̄)²/n, provided that the data are not all equal.",
    uses=[NormalInverseGamma.mle, GaussianVariance],
)
def mle_gaussian(seed: int) -> Outcome:
    model = models.normal(SAMPLE, mu=pm.Flat.dist(), variance=pm.HalfFlat.dist())
    what = "PyMC's likelihood peaks there"
    peak = has_mode(what, model, seed, mu=SAMPLE.mean(), variance=SAMPLE.var())
    table = answers({"the variance's MLE": (GaussianVariance(), 2)}, seed)
    return Outcome([peak, *table.supporting], blocks=table.blocks)


@statement(
    "mle-uniform",
    title="The uniform MLE",
    where="Uniform Distribution",
    says="The MLE of θ in Uniform(0, θ) is the sample maximum M.",
    uses=[UniformUniform.mle, UniformMaximum],
)
def mle_uniform(seed: int) -> Outcome:
    model = models.uniform(SAMPLE, prior=pm.Uniform.dist(0, 1))
    return Outcome([has_mode("PyMC's likelihood peaks there", model, seed, theta=SAMPLE.max())])


@statement(
    "wlln",
    title="The weak law of large numbers",
    where="Convergence in Probability",
    says="Yₙ tends to a in probability if P(|Yₙ − a| ≥ ε) → 0 for every ε > 0. With a finite "
    "variance, the sample mean tends to the true mean in this sense.",
    uses=[study_estimator],
)
def wlln(seed: int) -> Outcome:
    def miss(n: int) -> float:
        values, masses = Proportion().distribution(0.3, n)
        return masses[np.abs(values - 0.3) >= 0.0105].sum()

    what = "For a coin with θ = 0.3, the exact chance of missing by over 0.01 vanishes"
    return Outcome([vanishes(what, LARGE, [*map(miss, LARGE)])])


@statement(
    "consistent",
    title="Consistent estimators",
    where="Characterization of estimations; Consistency",
    says="An estimator is a random variable. It is consistent if it tends in probability to the "
    "true value, whatever that is.",
    uses=[study_estimator, Estimator.properties],
)
def consistent(seed: int) -> Outcome:
    cases = ("x̄ is consistent", SampleMean(), True), ("x₁ is not", FirstObservation(), False)
    evidence = []
    for claim, estimator, holds in cases:
        found = studied(estimator, 1, seed).properties["consistent"]
        expected = Verdict.AGREES if holds else Verdict.DISAGREES
        evidence.append(
            Evidence(f"In simulation {claim}", found.verdict == expected, found.message)
        )
    return Outcome(evidence)


@statement(
    "mle-asymptotics",
    title="The MLE in large samples",
    where="Consistency of ML Estimators",
    says="Under mild conditions the MLE is consistent, as for the Gaussian and the uniform. It "
    "also obeys a central limit theorem, and is efficient.",
    uses=[fisher_information, cramer_rao_bound, mle_limit],
    refuted_by=["E12"],
)
def mle_asymptotics(seed: int) -> Outcome:
    def family(rate: float) -> object:
        return stats.expon(scale=1 / rate)

    excess = ExponentialRate().variance(2, LARGE) * LARGE / cramer_rao_bound(family, 2) - 1
    # The sum of n waits is Gamma, so 1/x̄ is exactly inverse-gamma.
    sizes, z = np.array([[10], [10**3], [10**6]]), np.linspace(-6, 6, 241)
    exact = stats.invgamma(sizes, scale=2 * sizes).cdf(2 + z / np.sqrt(sizes))
    distance = np.abs(exact - mle_limit(family, 2).cdf(z)).max(axis=1)
    return Outcome(
        [
            vanishes(
                "For 1/x̄, the relative excess over the Cramér–Rao bound vanishes", LARGE, excess
            ),
            vanishes("So does its CDF's distance from the normal limit", sizes[:, 0], distance),
        ]
    )


@statement(
    "unbiased",
    title="Unbiased estimators",
    where="Unbiased estimator",
    says="An unbiased estimator is asymptotically unbiased, but the converse fails.",
    uses=[Estimator.bias],
)
def unbiased(seed: int) -> Outcome:
    bias = UniformMaximum().bias(1, LARGE)
    return Outcome(
        [
            close("x̄ has no bias at n = 10, 1,000 or 100,000", SampleMean().bias(1, LARGE), 0),
            vanishes("The uniform's maximum has a bias at every n, which vanishes", LARGE, bias),
        ]
    )


@statement(
    "estimator-quiz",
    title="Four estimators compared",
    where="Four examples",
    says="Left to the reader: are x̄, x̄ + 1/n, x₁ and k/n unbiased, asymptotically unbiased and "
    "consistent?",
    uses=[SampleMean, FirstObservation, Proportion, figures.bias_and_consistency],
    kind="answered",
)
def estimator_quiz(seed: int) -> Outcome:
    quiz = {
        "x̄": (SampleMean(), 1),
        "x̄ + 1/n": (SampleMean(offset=1), 1),
        "x₁": (FirstObservation(), 1),
        "k/n": (Proportion(), 0.3),
    }
    table = answers(quiz, seed)
    caption = "For N(θ, 1) data. Solid lines are exact, and markers are simulated."
    figure = figures.bias_and_consistency(seed=seed)
    return Outcome(table.supporting, blocks=table.blocks, figures=[(caption, figure)])


@statement(
    "uniform-max",
    title="The sample maximum",
    where="ML estimator, uniform distribution",
    says="For Uniform(0, A), P(M ≤ t) = (t/A)ⁿ. So M has mean nA/(n + 1) and misses by over ε with "
    "probability (1 − ε/A)ⁿ: it is biased, but consistent.",
    uses=[UniformMaximum],
)
def uniform_max(seed: int) -> Outcome:
    estimator, n = UniformMaximum(), 10
    study = study_estimator(np.max, stats.uniform(0, 2), 2, sizes=n, epsilon=0.3, seed=seed)
    miss, exact = study.rows[0].miss, (1 - 0.3 / 2) ** n
    return Outcome(
        [
            close(
                "At A = 2 and n = 10 the mean is as stated",
                2 + estimator.bias(2, n),
                n * 2 / (n + 1),
            ),
            Evidence(
                "Simulation gives that chance of missing by over 0.3",
                abs(miss.z(exact)) < 5,
                f"{exact:.4f} exact, {miss.value:.4f} ± {miss.error:.4f} simulated",
            ),
            simulated("M", estimator, 2, seed),
        ]
    )


@statement(
    "unbiased-consistent",
    title="Unbiasedness and consistency",
    where="Relation between properties",
    says="An unbiased estimator whose variance tends to 0 is consistent.",
    uses=[Estimator.variance],
    see=["E13"],
)
def unbiased_consistent(seed: int) -> Outcome:
    estimator = UniformMaximum(corrected=True)
    found = studied(estimator, 2, seed).properties["consistent"]
    return Outcome(
        [
            vanishes("(n + 1)M/n has a vanishing variance", LARGE, estimator.variance(2, LARGE)),
            Evidence("In simulation it is consistent", found.verdict == "agrees", found.message),
        ]
    )


@statement(
    "mle-degenerate",
    title="When the MLE degenerates",
    where="Degeneracies in ML Estimation",
    says="With no heads the MLE is 0, which makes heads impossible from then on.",
    uses=[BetaBernoulli, Proportion.distribution],
)
def mle_degenerate(seed: int) -> Outcome:
    _, masses = Proportion().distribution(0.3, 3)
    return Outcome(
        [
            close("For three tails the MLE is", BetaBernoulli.flat().mle([0, 0, 0]), 0),
            close("At θ = 0.3 that happens with probability (1 − θ)³", masses[0], 0.7**3),
        ]
    )
