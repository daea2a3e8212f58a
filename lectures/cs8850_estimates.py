"""CS 8850, Topic 6 (Daniel L. Pimentel-Alarcón, 2017): the MAP and the MLE."""

import numpy as np
import pymc as pm
from scipy import optimize, stats

from bayescheck.analytic import BetaBernoulli, BetaBinomial, Proportion
from bayescheck.analytic.posterior import Posterior
from bayescheck.lectures import figures
from bayescheck.lectures.crosschecks import agrees, has_mode, reported, simulated
from bayescheck.lectures.statements import Evidence, Outcome, close, statement, vanishes
from bayescheck.models import bernoulli, binomial
from bayescheck.validation.checks.posterior import check
from bayescheck.validation.results.display import Table, cell
from bayescheck.validation.results.verdict import Verdict

PRIOR, STRONG = (7, 2), (100, 16)
SIZES = np.array([3, 15, 50])
LARGE = np.array([10, 10**3, 10**5])


def trial(k: int, n: int, prior: tuple[float, float] = PRIOR) -> pm.Model:
    """The clinical trial in PyMC: k of n patients respond."""
    return bernoulli(np.arange(n) < k, prior=pm.Beta.dist(*prior))


def every_posterior(n: int) -> BetaBinomial:
    """One for each number of responses, 0 to n."""
    return BetaBinomial(*PRIOR).for_groups(n + 1).update(np.arange(n + 1)[:, None], trials=n)


@statement(
    "map",
    title="The MAP estimate",
    where="Definition 6.2",
    says="The MAP estimate is the value at which the posterior density is highest.",
    uses=[Posterior.mode],
    refuted_by=["E3"],
)
def map_(seed: int) -> Outcome:
    posterior, grid = BetaBernoulli(*PRIOR).update([1, 0, 1]), np.linspace(0, 1, 10001)
    highest = grid[posterior.logpdf(grid).argmax()]
    return Outcome([close("The mode of Beta(9, 3) tops a fine grid", posterior.mode(), highest)])


@statement(
    "map-product",
    title="The MAP needs no evidence",
    where="Proposition 6.3",
    says="The MAP maximises likelihood × prior, since the evidence is a positive, finite constant.",
    uses=[bernoulli],
)
def map_product(seed: int) -> Outcome:
    mode = BetaBernoulli(*PRIOR).update([1, 0, 1]).mode()
    what = "PyMC maximises the bare product, and finds the posterior's mode"
    return Outcome([has_mode(what, trial(2, 3), seed, p=mode)])


@statement(
    "beta-bernoulli",
    title="The Beta posterior",
    where="Example 6.2",
    says="After k successes in N trials, a Beta(α, β) prior becomes Beta(k + α, N − k + β).",
    uses=[BetaBernoulli, bernoulli],
)
def beta_bernoulli(seed: int) -> Outcome:
    report = check(trial(11, 15), stats.beta(11 + 7, 4 + 2), seed=seed)
    slip = check(trial(11, 15), stats.beta(11 + 7, 4 + 3), witnesses=["density"], seed=seed)
    return Outcome(
        [
            reported("For Beta(7, 2) and 11 of 15, the PyMC model has Beta(18, 6)", report),
            reported("The same check rejects Beta(18, 7)", slip, Verdict.DISAGREES),
        ],
        figures=[("The derived density over PyMC's draws.", report.plot())],
    )


@statement(
    "beta-mode",
    title="The mode of a Beta",
    where="Example 6.2",
    says="The mode of Beta(a, b) is (a − 1)/(a + b − 2) if a, b > 1, and an endpoint if either is "
    "below 1. At a = b = 1 the density is flat.",
    uses=[BetaBernoulli.mode],
    refuted_by=["E3"],
)
def beta_mode(seed: int) -> Outcome:
    return Outcome([has_mode("The formula holds for Beta(42, 17)", trial(35, 50), seed, p=41 / 57)])


@statement(
    "conjugacy",
    title="Conjugate priors",
    where="Definition 6.3, Example 6.3",
    says="A prior is conjugate if the posterior stays in its family, as the Beta does for "
    "Bernoulli data. (The family has to be fixed beforehand.)",
    uses=[BetaBernoulli],
)
def conjugacy(seed: int) -> Outcome:
    twice = BetaBernoulli(*PRIOR).update([1, 1]).update([0])
    return Outcome([agrees("Two updates in turn give PyMC's posterior", trial(2, 3), twice, seed)])


@statement(
    "beta-shapes",
    title="The shapes of Beta priors",
    where="Figure 6.2",
    says="Loosely, the gap between α and β says where we think ρ is, and their size how sure we "
    "are.",
    uses=[figures.beta_shapes],
    refuted_by=["E10"],
)
def beta_shapes(seed: int) -> Outcome:
    scales = np.array([1, 10, 100])
    laws = BetaBernoulli(7 * scales, 2 * scales)
    leaning = BetaBernoulli([7, 2], [2, 7]).mode()
    return Outcome(
        [
            Evidence("The gap's sign gives the side", leaning[0] > 0.5 > leaning[1], cell(leaning)),
            Evidence(
                "Beta(7, 2) narrows when scaled by 10 and by 100",
                bool(np.all(np.diff(laws.sd()) < 0)),
                f"sd {cell(laws.sd(), 3)}",
            ),
        ],
        figures=[("Beta priors.", figures.beta_shapes())],
    )


@statement(
    "flat-map",
    title="The MAP under a flat prior",
    where="Proposition 6.4",
    says="With no prior information, the MAP is the MLE.",
    uses=[BetaBernoulli.flat],
    refuted_by=["E7"],
)
def flat_map(seed: int) -> Outcome:
    flat, data = BetaBernoulli.flat(), np.arange(10) < 7
    return Outcome(
        [
            close("A flat prior's mode is the MLE", flat.update(data).mode(), flat.mle(data)),
            has_mode("PyMC finds the same", trial(7, 10, (1, 1)), seed, p=flat.mle(data)),
        ]
    )


@statement(
    "map-to-mle",
    title="The MAP tends to the MLE",
    where="Theorem 6.1",
    says="For independent, identically distributed data, the MAP tends to the MLE as N grows.",
    refuted_by=["E6"],
)
def map_to_mle(seed: int) -> Outcome:
    return Outcome(blocks=["It does hold for the lecture's own example: see beta-map-limit."])


@statement(
    "posterior-variance",
    title="The posterior variance",
    where="Example 6.4",
    says="The posterior variance ab/((a + b)²(a + b + 1)) is at most 1/N.",
    uses=[BetaBinomial.sd],
)
def posterior_variance(seed: int) -> Outcome:
    widest = np.array([every_posterior(n).sd().max() for n in SIZES])
    sharper = 1 / (4 * (SIZES + sum(PRIOR) + 1))
    return Outcome(
        [
            Evidence(
                "For N = 3, 15, 50 and every k it is below 1/(4(N + α + β + 1)), which is sharper",
                bool(np.all((widest**2 <= sharper * (1 + 1e-12)) & (sharper <= 1 / SIZES))),
                f"at most {cell(widest**2, 3)}, against {cell(sharper, 3)}",
            )
        ]
    )


@statement(
    "map-is-mean",
    title="The MAP and the posterior mean",
    where="Example 6.4",
    says="The MAP equals the posterior mean, (k + α)/(N + α + β).",
    refuted_by=["E1"],
)
def map_is_mean(seed: int) -> Outcome:
    return Outcome()


@statement(
    "beta-map-limit",
    title="The Beta MAP in large samples",
    where="Example 6.4",
    says="The MAP (k + α − 1)/(N + α + β − 2) approaches the MLE k/N as N grows.",
    uses=[Proportion.beta_map],
)
def beta_map_limit(seed: int) -> Outcome:
    def widest(n: int) -> float:
        return np.abs(every_posterior(n).mode() - np.arange(n + 1) / n).max()

    return Outcome([vanishes("The widest gap over all k vanishes", LARGE, [*map(widest, LARGE)])])


@statement(
    "mle-exercise",
    title="The MLE of a success rate",
    where="Example 6.4",
    says="Left to the reader: the MLE is k/N.",
    uses=[BetaBernoulli],
    see=["E11"],
)
def mle_exercise(seed: int) -> Outcome:
    root = optimize.brentq(lambda rho: 11 / rho - 4 / (1 - rho), 0.01, 0.99)
    mle = BetaBernoulli.flat().mle(np.arange(15) < 11)
    return Outcome([close("For 11 of 15, it solves k/ρ = (N − k)/(1 − ρ)", mle, root)])


@statement(
    "extreme-truth",
    title="A success rate of 0 or 1",
    where="Example 6.4",
    says="If the true ρ* is 0 or 1, then the MAP and the MLE are too.",
    refuted_by=["E2"],
)
def extreme_truth(seed: int) -> Outcome:
    return Outcome()


@statement(
    "right-wrong-prior",
    title="Right and wrong priors",
    where="Experiments (i) and (ii)",
    says="A Beta(7, 2) prior helps when ρ* = 0.7 and hurts when ρ* = 0.3. (We measure by MSE.)",
    uses=[Proportion.mse, figures.risk_curves],
    see=["E8"],
)
def right_wrong_prior(seed: int) -> Outcome:
    estimator = Proportion.beta_map(*PRIOR)
    right, wrong = (estimator.mse(rho, SIZES) / Proportion().mse(rho, SIZES) for rho in (0.7, 0.3))
    ratio = "the MAP's MSE over the MLE's, for N = 3, 15, 50, is"
    return Outcome(
        [
            Evidence(f"At 0.7 {ratio} below 1", bool(np.all(right < 1)), cell(right, 3)),
            Evidence(f"At 0.3 {ratio} above 1", bool(np.all(wrong > 1)), cell(wrong, 3)),
            simulated("the MAP", estimator, 0.7, seed),
        ],
        figures=[("The exact risk for every ρ*.", figures.risk_curves())],
    )


@statement(
    "strong-prior",
    title="A strong prior",
    where="Experiment (ii)",
    says="Left to the reader: what does a strong prior such as Beta(100, 16) do?",
    uses=[Proportion.bias],
    kind="answered",
)
def strong_prior(seed: int) -> Outcome:
    posterior = BetaBinomial(*STRONG).update(15, trials=50)
    model = binomial(15, trials=50, prior=pm.Beta.dist(*STRONG))
    n, rows = np.arange(1, 5000), []
    for prior in PRIOR, STRONG:
        estimator = Proportion.beta_map(*prior)
        enough = n[np.argmax(estimator.bias(0.3, n) < 0.05 - 1e-12)]
        averages = 0.3 + estimator.bias(0.3, SIZES)
        rows.append([f"Beta{prior}", estimator.trials, cell(averages, 3), enough])
    columns = ["prior", "worth, in trials", "mean MAP at N = 3, 15, 50", "bias below 0.05 from N ="]
    return Outcome(
        [
            agrees("For 15 of 50 the posterior is Beta(115, 51)", model, posterior, seed),
            Evidence(
                "Its 95% interval is narrow, and far from ρ* = 0.3",
                posterior.cdf(0.5) < 1e-6,
                cell(posterior.interval(0.95), 3),
            ),
        ],
        blocks=["When ρ* = 0.3:", Table(columns, rows)],
        figures=[
            ("Figure 6.3 under the strong prior.", figures.posteriors(STRONG, seed=seed)),
            ("It helps only in a narrow band.", figures.risk_curves(STRONG)),
        ],
    )


@statement(
    "posterior-figure",
    title="The expected posterior",
    where="Figure 6.3, Appendix A",
    says="The expected posterior is Beta(Nρ* + α, N(1 − ρ*) + β).",
    uses=[figures.posteriors],
    refuted_by=["E5"],
)
def posterior_figure(seed: int) -> Outcome:
    average = 0.7 + Proportion.beta_mean(*PRIOR).bias(0.7, SIZES)
    drawn = [figures.at_expected_count(PRIOR, 0.7, n).mean() for n in SIZES]
    caption = "Solid: the posterior at the expected count. Dotted: for one simulated trial."
    return Outcome(
        [close("That Beta has the average posterior's mean", drawn, average)],
        figures=[(caption, figures.posteriors(seed=seed))],
    )


@statement(
    "map-mle-figure",
    title="How the MAP and the MLE vary",
    where="Figure 6.4, Appendix B",
    says="Over repeated trials the MAP follows that same Beta, and the MLE a scaled binomial.",
    uses=[figures.map_and_mle, Proportion.distribution],
    refuted_by=["E4"],
)
def map_mle_figure(seed: int) -> Outcome:
    return Outcome(
        figures=[
            ("As printed.", figures.map_and_mle(corrected=False)),
            ("Corrected: both estimators are discrete.", figures.map_and_mle()),
        ]
    )
