"""CS 8850, Topic 6 (Daniel L. Pimentel-Alarcón, 2017): hypothesis tests."""

import numpy as np
import pymc as pm
from scipy import optimize, stats

from bayescheck.analytic import Hypotheses, RatioTest
from bayescheck.lectures import figures
from bayescheck.lectures.crosschecks import agrees
from bayescheck.lectures.statements import Evidence, Outcome, close, statement
from bayescheck.models import hypotheses
from bayescheck.validation.results.display import cell

CHANNEL = stats.norm(0, 1), stats.norm(1, 1)
SIGNALS = np.linspace(-4, 6, 1000)[:, None]


def _same_decisions(what: str, test: RatioTest, other: np.ndarray) -> Evidence:
    same = test.decide(SIGNALS) == other
    both_occur = 0 < other.sum() < other.size
    return Evidence(what, bool(same.all() and both_occur), f"{same.sum()} of {same.size} signals")


@statement(
    "lrt",
    title="The likelihood ratio test",
    where="§6.1",
    says="The likelihood-ratio test picks H1 when p(x | H1)/p(x | H0) exceeds a threshold τ.",
    uses=[RatioTest.likelihood],
)
def lrt(seed: int) -> Outcome:
    ratios = (CHANNEL[1].pdf(SIGNALS) / CHANNEL[0].pdf(SIGNALS))[:, 0]
    test = RatioTest.likelihood(*CHANNEL, threshold=3)
    return Outcome(
        [_same_decisions("At τ = 3 it decides as the plain ratio does", test, ratios > 3)]
    )


@statement(
    "prt",
    title="The posterior ratio test",
    where="Definition 6.1",
    says="The posterior-ratio test picks H1 when the posterior odds of H1 exceed τ.",
    uses=[RatioTest.posterior, Hypotheses],
)
def prt(seed: int) -> Outcome:
    p0, p1 = Hypotheses(CHANNEL, 0.2).for_groups(len(SIGNALS)).update(SIGNALS).probabilities.T
    test = RatioTest.posterior(*CHANNEL, prior=0.2, threshold=3)
    return Outcome(
        [_same_decisions("At τ = 3 it decides as the posterior does", test, p1 > 3 * p0)]
    )


@statement(
    "prt-bayes",
    title="The posterior ratio test by Bayes' rule",
    where="Proposition 6.1",
    says="The posterior odds are the likelihood ratio times the prior odds.",
    uses=[Hypotheses.log_odds, hypotheses],
)
def prt_bayes(seed: int) -> Outcome:
    odds = CHANNEL[1].pdf(1) / CHANNEL[0].pdf(1) * 0.2 / 0.8
    laws = [pm.Normal.dist(0, 1), pm.Normal.dist(1, 1)]
    model = hypotheses([1.0], laws=laws, prior=pm.Bernoulli.dist(0.2))
    posterior = Hypotheses(CHANNEL, 0.2).update([1.0])
    return Outcome(
        [
            close(
                "For x = 1, σ = 1 and P(H1) = 0.2 the odds are that product",
                np.exp(posterior.log_odds()),
                odds,
            ),
            agrees("The PyMC model has the same posterior", model, posterior, seed),
        ]
    )


@statement(
    "prt-as-lrt",
    title="A posterior ratio as a likelihood ratio",
    where="Proposition 6.2",
    says="A posterior-ratio test at τ is a likelihood-ratio test at τ·P(H0)/P(H1), "
    "provided that both hypotheses are possible.",
    uses=[RatioTest],
)
def prt_as_lrt(seed: int) -> Outcome:
    evidence = []
    for name, laws in (
        ("two normals", CHANNEL),
        ("normal and Cauchy", (stats.norm(), stats.cauchy())),
    ):
        chosen = Hypotheses(laws, 0.2).for_groups(len(SIGNALS)).update(SIGNALS).log_odds() > np.log(
            2
        )
        test = RatioTest.likelihood(*laws, threshold=2 * 0.8 / 0.2)
        evidence.append(_same_decisions(f"The two tests decide alike for {name}", test, chosen))
    return Outcome(evidence)


@statement(
    "submarine",
    title="Detecting a submarine",
    where="Example 6.1",
    says="A submarine hears 0 or 1 through N(0, σ²) noise, and 1 has prior probability 1/5. "
    "The test launches when x > σ² ln(4τ) + ½.",
    uses=[RatioTest.cut, RatioTest.errors, RatioTest.roc],
    see=["E9"],
)
def submarine(seed: int) -> Outcome:
    prior, test = Hypotheses(CHANNEL, 0.2), RatioTest.posterior(*CHANNEL, prior=0.2)
    even = optimize.brentq(lambda x: prior.update([x]).log_odds(), -9, 9)
    rates, errors = prior.confusion(seed=seed)
    wrong, exact = ([1, 0], [0, 1]), test.errors()[:2]
    tests = {
        f"σ = {sigma:g}": RatioTest.posterior(stats.norm(0, sigma), stats.norm(1, sigma), prior=0.2)
        for sigma in (0.25, 0.5, 1)
    }
    return Outcome(
        [
            close("At σ = τ = 1 the odds are even at the printed cut", even, np.log(4) + 0.5),
            close("The library cuts there too", test.cut(), even),
            Evidence(
                "Simulated signals give the exact rates of false and of missed launches",
                bool(np.all(np.abs(rates[wrong] - exact) < 5 * errors[wrong])),
                f"{cell(exact, 4)} exact, {cell(rates[wrong], 4)} simulated",
            ),
        ],
        figures=[("Every threshold's errors. The dots are τ = 1.", figures.roc_curves(tests))],
    )


@statement(
    "submarine-figure",
    title="The submarine's threshold",
    where="Figure 6.1",
    says="At τ = 1 the prior moves the cut from ½ to ½ + σ² ln 4, so launches become rarer.",
    uses=[figures.submarine],
)
def submarine_figure(seed: int) -> Outcome:
    laws = stats.norm(0, 0.5), stats.norm(1, 0.5)
    cuts = [RatioTest.likelihood(*laws).cut(), RatioTest.posterior(*laws, prior=0.2).cut()]
    return Outcome(
        [close("At σ = ½ the two cuts are there", cuts, [0.5, 0.5 + 0.25 * np.log(4)])],
        figures=[("The two tests at σ = ½. The errors are shaded.", figures.submarine())],
    )
