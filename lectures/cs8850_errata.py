"""Corrections to CS 8850, Topic 6. Each one's evidence is its counterexample."""

import numpy as np
import pymc as pm
from scipy import stats

from bayescheck.analytic import (
    BetaBernoulli,
    BetaBinomial,
    NormalNormal,
    Proportion,
    RatioTest,
)
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.lectures import figures
from bayescheck.lectures.crosschecks import has_mode, raises
from bayescheck.lectures.cs8850_estimates import LARGE, PRIOR, SIZES, STRONG, every_posterior, trial
from bayescheck.lectures.cs8850_tests import CHANNEL
from bayescheck.lectures.statements import Evidence, Outcome, close, differs, erratum, vanishes
from bayescheck.models import binomial
from bayescheck.validation.results.display import Table, cell
from bayescheck.validation.results.verdict import Verdict

_MAP = Proportion.beta_map(*PRIOR)


@erratum(
    "E1",
    title="The MAP is the mode, not the mean",
    where="Example 6.4",
    says="The first derivation equates the two because the variance shrinks. For Beta(a, b) they "
    "differ by (a − b)/((a + b)(a + b − 2)), which is 0 only for a symmetric posterior. The "
    "example's second derivation has the right formula, and its conclusion stands, since the gap "
    "vanishes.",
)
def e1(seed: int) -> Outcome:
    posterior = BetaBernoulli(*PRIOR).update([1, 0, 1])
    mode, mean = posterior.mode(), posterior.mean()
    marks = {f"mode {mode:g}": mode, f"mean {mean:g}": mean}
    figure = figures.densities({"Beta(9, 3)": posterior}, np.linspace(0, 1, 501), "ρ", marks)
    what = "For Beta(7, 2) and 2 of 3, PyMC rejects the mean as the MAP"
    return Outcome(
        [
            has_mode(what, trial(2, 3), seed, Verdict.DISAGREES, p=mean),
            close("Mode minus mean follows the formula", mode - mean, (9 - 3) / (12 * 10)),
        ],
        figures=[("The posterior after 2 successes in 3.", figure)],
    )


@erratum(
    "E2",
    title="An extreme truth does not make the MAP extreme",
    where="Example 6.4",
    says="The remark is right for the MLE, and for the MAP in the limit. At any finite N the MAP "
    "is 0 only if α ≤ 1, and 1 only if β ≤ 1. The example has α > β > 1.",
)
def e2(seed: int) -> Outcome:
    return Outcome(
        [
            has_mode("With no success in 50 the MAP is 6/57", trial(0, 50), seed, p=6 / 57),
            has_mode("With 50 in 50 it is 56/57", trial(50, 50), seed, p=56 / 57),
            vanishes("At ρ* = 0 it only tends to 0", LARGE, _MAP.bias(0, LARGE)),
        ]
    )


@erratum(
    "E3",
    title="Two cases of the mode are missing, and a maximum need not exist",
    where="Definition 6.2, Example 6.2",
    says="The list leaves out a = 1 < b (mode 0) and b = 1 < a (mode 1), which arise under a flat "
    "prior. Below 1 the density is unbounded, so the endpoint is a pole and not a maximum, and "
    "there may be two. None of this touches the example's own prior.",
)
def e3(seed: int) -> Outcome:
    flat, pole = BetaBernoulli.flat(), BetaBernoulli(0.5, 3.5)
    modes = flat.update([[0, 0, 0], [1, 1, 1]]).mode()
    return Outcome(
        [
            close("A flat prior with 0 of 3, and with 3 of 3, has the modes", modes, [0, 1]),
            Evidence(
                "Beta(½, 3½) has no finite maximum",
                pole.logpdf(0) == np.inf,
                f"density {cell(np.exp(pole.logpdf([1e-2, 1e-6, 0])), 3)} at 0.01, 1e-6 and 0",
            ),
            raises("Beta(½, ½) has no one mode", NoUniqueMode, BetaBernoulli(0.5, 0.5).mode),
        ]
    )


@erratum(
    "E4",
    title="Figure 6.4 shows a posterior, not the MAP's distribution",
    where="Figure 6.4, Appendix B",
    says="The MAP is (K + 6)/(N + 7) with K binomial, so it takes N + 1 values. The Beta in the "
    "figure describes belief after one data set. The true law is narrower and more biased. The "
    "curve that the code labels as the likelihood is the MLE's mass function, rescaled.",
)
def e4(seed: int) -> Outcome:
    values, masses = _MAP.distribution(0.7, 3)
    modes = every_posterior(3).mode()
    drawn = figures.at_expected_count(PRIOR, 0.7, 3)
    return Outcome(
        [
            close("At N = 3 the four possible posteriors have the modes", modes, values),
            differs("At ρ* = 0.7 the MAP's mean is not the Beta's", masses @ values, drawn.mean()),
            differs("Nor is its sd", np.sqrt(_MAP.variance(0.7, 3)), drawn.sd()),
        ],
        blocks=[Table(["MAP", *map(cell, values)], [["probability", *masses]])],
    )


@erratum(
    "E5",
    title="Figure 6.3 shows the posterior at the expected count",
    where="Figure 6.3",
    says="That is a fair picture of a typical posterior, but not the expected one. The average "
    "over data sets is a binomial mixture of Betas, which has the same mean and is wider.",
)
def e5(seed: int) -> Outcome:
    _, masses = _MAP.distribution(0.7, 3)
    each = every_posterior(3)
    variance = masses @ (each.sd() ** 2 + (each.mean() - masses @ each.mean()) ** 2)
    drawn = figures.at_expected_count(PRIOR, 0.7, 3)
    what = "At N = 3 and ρ* = 0.7, the average posterior's sd is not the drawn one"
    return Outcome([differs(what, np.sqrt(variance), drawn.sd())])


@erratum(
    "E6",
    title="Theorem 6.1 needs conditions on the prior",
    where="Theorem 6.1",
    says="It is enough that the prior density is bounded, and positive and continuous at the "
    "truth, and that the average log likelihood converges uniformly to a limit with one "
    "well-separated maximum there. The proof also writes posteriors where it means likelihoods, "
    "exchanges limit and argmax, and for two steps counts the prior N times.",
)
def e6(seed: int) -> Outcome:
    capped = binomial(700, trials=1000, prior=pm.Uniform.dist(0, 0.5))
    # exp(−θ²) is a normal prior, so only the factor |θ|^−½ is left to add.
    smooth, theta = NormalNormal(0, 0.5**0.5, 1).update(np.ones(100)), np.array([1e-100, 1])
    near_zero, at_mle = smooth.logpdf(theta) - np.log(theta) / 2
    repeated = BetaBinomial(1 + 6 * LARGE, 1 + LARGE)
    modes = repeated.update((7 * LARGE // 10)[:, None], trials=LARGE[:, None]).mode()
    return Outcome(
        [
            has_mode(
                "Under a Uniform(0, ½) prior, 700 of 1,000 leave the MAP at ½, with the MLE at 0.7",
                capped,
                seed,
                p=0.5,
            ),
            Evidence(
                "A positive prior is not enough: for a normal mean, |θ|^−½ exp(−θ²) keeps a pole "
                "at 0, here against 100 observations that average 1",
                near_zero > at_mle,
                f"log density {near_zero:.1f} at θ = 1e-100, {at_mle:.1f} at the MLE",
            ),
            close("Counting Beta(7, 2) N times would hold the MAP off 0.7", modes, (0.7 + 6) / 8),
        ]
    )


@erratum(
    "E7",
    title="Flat is not the same as uninformative",
    where="Proposition 6.4",
    says="The proof is right when the density is constant in the coordinate that is maximised, on "
    "a set that holds the MLE. But a prior that is flat in one coordinate is not flat in another, "
    "and an unbounded set has no uniform law.",
)
def e7(seed: int) -> Outcome:
    data = np.arange(10) < 7
    with pm.Model(model=None) as in_logits:
        # A standard logistic law for the log odds is a flat law for ρ.
        pm.Bernoulli("y", logit_p=pm.Logistic("logit", 0, 1), observed=data)
    haldane = BetaBernoulli.haldane()
    return Outcome(
        [
            differs(
                "For 7 of 10, a prior flat in the log odds gives a MAP of ρ that is not the MLE",
                haldane.update(data).mode(),
                haldane.mle(data),
            ),
            has_mode(
                "A prior flat in ρ, maximised in the log odds, gives ln 2, which is ρ = 2/3",
                in_logits,
                seed,
                logit=np.log(2),
            ),
        ]
    )


@erratum(
    "E8",
    title="A correct belief does not guarantee a better MAP",
    where="Experiments",
    says="The MAP has the lower MSE on an interval of ρ* that stops short of 1, so the belief that "
    "ρ* is near 1 can be right and still cost accuracy. What does hold in general is that the "
    "posterior mean has the least MSE when ρ* is drawn from the prior.",
)
def e8(seed: int) -> Outcome:
    ours, theirs = _MAP.mse(0.99, 15), Proportion().mse(0.99, 15)
    values, masses = _MAP.distribution(0.7, 3)
    miss = masses[np.abs(values - 0.7) > 0.099].sum()
    rivals = Proportion.beta_mean(*PRIOR), _MAP, Proportion()
    averaged = [stats.beta(*PRIOR).expect(lambda rho, e=e: e.mse(rho, 15)) for e in rivals]
    sizes = [*SIZES, np.inf]
    rows = [
        [f"Beta{prior}", *(cell(Proportion.beta_map(*prior).beats_mle(n), 4) for n in sizes)]
        for prior in (PRIOR, STRONG)
    ]
    return Outcome(
        [
            Evidence(
                "At ρ* = 0.99 and N = 15 the MAP's MSE is above the MLE's",
                ours > theirs,
                f"{ours:.3g} against {theirs:.3g}",
            ),
            Evidence(
                "At ρ* = 0.7 and N = 3 the MAP wins, yet it usually misses by 0.1 or more",
                miss > 0.5,
                f"with probability {miss:.3f}",
            ),
            Evidence(
                "Averaged over the prior at N = 15, the mean beats the MAP, which beats the MLE",
                averaged == sorted(averaged),
                f"MSE {cell(averaged, 3)}",
            ),
        ],
        blocks=[
            "The values of ρ* for which the prior helps:",
            Table(["prior", "N = 3", "N = 15", "N = 50", "N → ∞"], rows),
        ],
    )


@erratum(
    "E9",
    title="The submarine's test does not minimise false launches",
    where="Example 6.1",
    says="The text says that the crew wants few false launches, but never that this test minimises "
    "them, and it leaves τ free. For the record, τ = 1 minimises the total error, and the ratio of "
    "the two errors' costs is the τ that minimises the expected cost.",
    kind="withdrawn",
)
def e9(seed: int) -> Outcome:
    taus, costs = [0.5, 1, 2, 50, 100, 200], [[0, 1], [100, 0]]
    tests = [RatioTest.posterior(*CHANNEL, prior=0.2, threshold=tau) for tau in taus]
    errors, risks = [test.risk() for test in tests], [test.risk(costs=costs) for test in tests]
    rows = [[tau, *test.errors()[:2], test.risk()] for tau, test in zip(taus, tests, strict=True)]
    return Outcome(
        [
            close("Of the τ below, the least total error is at", taus[np.argmin(errors)], 1),
            close("If a false launch costs 100 misses, the best is", taus[np.argmin(risks)], 100),
        ],
        blocks=[Table(["τ", "false launch", "missed launch", "total error"], rows)],
    )


@erratum(
    "E10",
    title="The ratio of α to β sets the location, not their gap",
    where="Figure 6.2",
    says="The caption speaks loosely, and says so. The gap gives the side of ½, but the same gap "
    "can mean quite different beliefs.",
)
def e10(seed: int) -> Outcome:
    modes = BetaBernoulli([7, 105], [2, 100]).mode()
    return Outcome([differs("Beta(7, 2) and Beta(105, 100) share a gap but not a mode", *modes)])
