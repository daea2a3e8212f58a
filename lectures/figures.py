"""The lectures' figures, redrawn from the library. The defaults are the lectures' own numbers."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import stats

from bayescheck.analytic import (
    BetaBernoulli,
    BetaBinomial,
    Estimator,
    FirstObservation,
    NormalNormal,
    Proportion,
    RatioTest,
    SampleMean,
    UniformPosteriorMean,
    UniformUniform,
)
from bayescheck.analytic.frozen import one_number
from bayescheck.analytic.posterior import Posterior
from bayescheck.inputs.arrays import Floats, counts, positive, probabilities, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.seeds import stream
from bayescheck.validation.results.plots import BLUE, GREY, PALETTE, VERMILION, canvas
from bayescheck.validation.studies.study import study_estimator

type Shapes = tuple[float, float]

_UNIT = np.linspace(0, 1, 1001)


def submarine(sigma: float = 0.5, prior: float = 0.2, threshold: float = 1) -> Figure:
    """Figure 6.1: where each test cuts, and the two errors that follow."""
    laws = stats.norm(0, sigma), stats.norm(1, sigma)
    plain = RatioTest.likelihood(*laws, threshold=threshold)
    weighted = RatioTest.posterior(*laws, prior=prior, threshold=threshold)
    figure, axes = canvas(1, 2, sharex=True, sharey=True)
    ends = [-4 * sigma, 1 + 4 * sigma, plain.cut(), weighted.cut()]
    x = np.linspace(min(ends), max(ends), 1001)
    panels = (plain, (1, 1), "likelihood"), (weighted, (1 - prior, prior), "likelihood × prior")
    for ax, (test, weights, label) in zip(axes, panels, strict=True):
        for h, name in enumerate(["H0: stand by", "H1: launch"]):
            density = weights[h] * laws[h].pdf(x)
            ax.plot(x, density, color=PALETTE[h], label=name)
            mistaken = test.decide(x[:, None]) != h
            ax.fill_between(x, density, where=mistaken.tolist(), color=PALETTE[h], alpha=0.3)
        _mark(ax, test.cut(), None)
        ax.set(xlabel="received signal x", ylabel=label, title=f"launch if x > {test.cut():.3g}")
    axes[1].legend(frameon=False)
    return figure


def roc_curves(tests: Mapping[str, RatioTest], n: int = 1) -> Figure:
    """Each test's ROC curve, with a dot at its own threshold."""
    figure, (ax,) = canvas()
    for name, test in tests.items():
        curve, (p10, p01, _) = test.roc(n), test.errors(n)
        (line,) = ax.plot(curve.p10, curve.power, label=f"{name} (area {curve.area:.3f})")
        ax.plot(p10, 1 - p01, "o", color=line.get_color())
    ax.set(xlabel="P(choose H1 | H0)", ylabel="P(choose H1 | H1)")
    ax.legend(frameon=False)
    return figure


def beta_shapes(shapes: Sequence[Shapes] = ((1, 1), (2, 2), (2, 7), (7, 2), (100, 16))) -> Figure:
    """Figure 6.2: Beta priors of several locations and strengths."""
    return densities({_named(pair): BetaBernoulli(*pair) for pair in shapes}, _UNIT, "ρ")


def posteriors(
    prior: Shapes = (7, 2),
    truths: Sequence[float] = (0.7, 0.3),
    sizes: Sequence[int] = (3, 15, 50),
    seed: int = 0,
) -> Figure:
    """Figure 6.3: the posterior at the expected count (solid), and for one sample (dotted)."""
    figure, axes = canvas(1, _panels(truths, "truths"), sharey=True)
    for panel, (ax, truth) in enumerate(zip(axes, probabilities(truths, "truths"), strict=True)):
        for n, colour in zip(_sizes(sizes), cycle(PALETTE)):
            k = stream(seed, "figure 6.3", panel, n).binomial(n, truth)
            sampled = BetaBinomial(*prior).update(k, trials=n)
            ax.plot(_UNIT, _pdf(at_expected_count(prior, truth, n)), color=colour, label=f"N = {n}")
            ax.plot(_UNIT, _pdf(sampled), ":", color=colour)
        _mark(ax, truth, "true ρ*")
        ax.set(xlabel="ρ", ylabel="posterior density", title=f"{_named(prior)}, ρ* = {truth:g}")
    axes[0].legend(frameon=False)
    return figure


def at_expected_count(prior: Shapes, truth: float, n: int) -> BetaBinomial:
    """The Beta that Figures 6.3 and 6.4 draw."""
    alpha, beta = prior
    return BetaBinomial(alpha + n * truth, beta + n * (1 - truth))


def map_and_mle(
    prior: Shapes = (7, 2),
    truth: float = 0.7,
    sizes: Sequence[int] = (3, 15, 50),
    corrected: bool = True,
) -> Figure:
    """Figure 6.4: the sampling laws of the MAP and the MLE, as they are or as printed."""
    figure, axes = canvas(1, _panels(sizes, "sizes"))
    for ax, n in zip(axes, _sizes(sizes), strict=True):
        values, masses = Proportion().distribution(truth, n)
        if corrected:
            maps, _ = Proportion.beta_map(*prior).distribution(truth, n)
            for at, colour, marker, name in (
                (maps, BLUE, "o", "MAP"),
                (values, VERMILION, "s", "MLE"),
            ):
                ax.vlines(at, 0, masses, color=colour, linewidth=1)
                ax.plot(at, masses, marker, color=colour, markersize=4, label=name)
        else:
            curve = _pdf(at_expected_count(prior, truth, n))
            ax.plot(_UNIT, curve, label="posterior at k = Nρ*")
            rescaled = masses * curve[np.isfinite(curve)].max() / masses.max()
            ax.plot(values, rescaled, "s-", markersize=4, label="MLE's masses, rescaled")
        _mark(ax, truth, "true ρ*")
        ylabel = "probability" if corrected else "density"
        ax.set(xlabel="estimate of ρ", ylabel=ylabel, title=f"N = {n}")
    _legend_above(figure, axes[0])
    return figure


def risk_curves(prior: Shapes = (7, 2), sizes: Sequence[int] = (3, 15, 50)) -> Figure:
    """The exact MSE of the MAP and the MLE for every true value."""
    figure, axes = canvas(1, _panels(sizes, "sizes"))
    estimator = Proportion.beta_map(*prior)
    for ax, n in zip(axes, _sizes(sizes), strict=True):
        ax.plot(_UNIT, estimator.mse(_UNIT, n), label=f"MAP under {_named(prior)}")
        ax.plot(_UNIT, Proportion().mse(_UNIT, n), "--", label="MLE")
        if estimator.trials:
            low, high = map(float, estimator.beats_mle(n))
            ax.axvspan(low, high, color=BLUE, alpha=0.12, linewidth=0, label="the prior helps")
        ax.set(xlabel="true ρ*", ylabel="mean squared error", title=f"N = {n}", ylim=(0, 0.75 / n))
    _legend_above(figure, axes[0])
    return figure


def beta_sequence(
    prior: Shapes = (1, 1),
    truth: float = 0.7,
    sizes: Sequence[int] = (0, 2, 10, 50, 200),
    seed: int = 0,
) -> Figure:
    """Beta posteriors along one growing sample."""
    chosen, truth = _sizes(sizes), one_number(truth, "truth", probabilities)
    data = stream(seed, "beta sequence").random(max(chosen)) < truth
    laws = {f"{data[:n].sum()} of {n}": BetaBernoulli(*prior).update(data[:n]) for n in chosen}
    return densities(laws, _UNIT, "θ", {"true θ": truth})


def uniform_posterior(data: Sequence[float] = (0.5,), upper: float = 1) -> Figure:
    """The posterior of θ in Uniform(0, θ), and its two estimates for any sample maximum."""
    posterior, n = UniformUniform(0, upper).update(data), np.size(data)
    figure, (left, right) = canvas(1, 2)
    theta = upper * _UNIT[1:]
    left.plot(theta, _pdf(posterior, theta), color=GREY)
    left.axvline(posterior.mode(), color=BLUE, linestyle="--", label="MAP")
    left.axvline(posterior.mean(), color=VERMILION, label="mean")
    left.set(xlabel="θ", ylabel="posterior density", title=f"n = {n}, maximum {np.max(data):g}")
    left.legend(frameon=False)
    right.plot(theta, theta, "--")
    right.plot(theta, UniformPosteriorMean(upper)(np.outer(theta, np.ones(n))))
    right.set(xlabel="sample maximum", ylabel="estimate of θ")
    return figure


def gaussian_posteriors(
    truth: float = 0.8,
    noise_variance: float = 0.1,
    prior_variance: float = 0.1,
    sizes: Sequence[int] = (0, 1, 2, 10),
    seed: int = 0,
) -> Figure:
    """The posterior of a normal mean along one growing sample."""
    chosen = _sizes(sizes)
    cases = {f"n = {n}": (prior_variance, n) for n in chosen}
    return _gaussian(truth, noise_variance, cases, seed)


def prior_variances(
    truth: float = 0.8,
    noise_variance: float = 0.1,
    variances: Sequence[float] = (0.01, 0.05, 0.2, 10),
    n: int = 2,
    seed: int = 0,
) -> Figure:
    """The posterior of a normal mean from one sample, under priors of several widths."""
    _panels(variances, "variances")
    cases = {f"σ₀² = {variance:g}": (variance, whole_number(n, "n")) for variance in variances}
    return _gaussian(truth, noise_variance, cases, seed)


def bias_and_consistency(
    estimators: Mapping[str, Estimator] | None = None,
    truth: float = 0.0,
    epsilon: float = 0.5,
    sizes: Sequence[int] = (1, 2, 5, 10, 30, 100),
    seed: int = 0,
) -> Figure:
    """Exact bias and MSE (lines) beside simulation (dots), and the chance of a miss."""
    quiz = {"x̄": SampleMean(), "x̄ + 1/n": SampleMean(offset=1), "x₁": FirstObservation()}
    figure, (bias, mse, miss) = canvas(1, 3)
    every = np.unique(np.geomspace(max(min(_sizes(sizes)), 1), max(max(sizes), 1), 100).round())
    for (name, e), colour, marker in zip(
        (estimators or quiz).items(), cycle(PALETTE), cycle("os^")
    ):
        law = e.population(truth)
        rows = study_estimator(e, law, truth, sizes=sizes, epsilon=epsilon, seed=seed).rows
        n = [row.n for row in rows]
        bias.plot(every, e.bias(truth, every), color=colour)
        mse.plot(every, e.mse(truth, every), color=colour)
        bias.plot(n, [row.bias.value for row in rows], marker, color=colour, label=name)
        mse.plot(n, [row.mse.value for row in rows], marker, color=colour)
        miss.plot(n, [row.miss.value for row in rows], marker + ":", color=colour)
    for ax, label in (bias, "bias"), (mse, "MSE"), (miss, f"P(|error| > {epsilon:g})"):
        ax.set(xlabel="sample size n", ylabel=label, xscale="log")
    mse.set_yscale("log")
    _legend_above(figure, bias)
    return figure


def densities(
    laws: Mapping[str, Posterior], x: Floats, label: str, marks: Mapping[str, float] | None = None
) -> Figure:
    """Any one-parameter posteriors on one axis, with vertical lines at the `marks`."""
    figure, (ax,) = canvas()
    for name, law in laws.items():
        ax.plot(x, _pdf(law, x), label=name)
    for (name, at), style in zip((marks or {}).items(), cycle(["--", ":", "-."])):
        _mark(ax, at, name, style)
    ax.set(xlabel=label, ylabel="density")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _gaussian(
    truth: float, noise_variance: float, cases: Mapping[str, tuple[float, int]], seed: int
) -> Figure:
    noise = np.sqrt(one_number(noise_variance, "noise_variance", positive))
    most = max(n for _, n in cases.values())
    data = stream(seed, "gaussian sample").normal(one_number(truth, "truth"), noise, most)
    laws = {
        name: NormalNormal(0, np.sqrt(positive(variance, "prior variance")), noise).update(data[:n])
        for name, (variance, n) in cases.items()
    }
    ends = np.array([law.interval(0.9995) for law in laws.values()])
    marks = {"true θ": truth} | ({f"x̄ of {most}": data.mean()} if most else {})
    return densities(laws, np.linspace(ends.min(), ends.max(), 1001), "θ", marks)


def _pdf(law: Posterior, x: ArrayLike = _UNIT) -> Floats:
    return np.exp(law.logpdf(x))


def _named(prior: Shapes) -> str:
    return "Beta({:g}, {:g})".format(*prior)


def _sizes(sizes: Sequence[int]) -> list[int]:
    _panels(sizes, "sizes")
    return [int(n) for n in counts(sizes, "sizes")]


def _panels(values: Sequence[float], name: str) -> int:
    if np.ndim(values) != 1 or not len(values):
        raise InputError(f"{name} is {values!r}, but must be a list of one or more numbers")
    return len(values)


def _mark(ax: Axes, x: float, label: str | None, style: str = "--") -> None:
    ax.axvline(x, color="black", linestyle=style, linewidth=1, label=label)


def _legend_above(figure: Figure, ax: Axes) -> None:
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
