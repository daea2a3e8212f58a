"""CS145's last slides: Gaussian naive Bayes, its priors, and the table of fMRI errors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB

from bayescheck.analytic.naive_bayes import BayesianGaussianNB
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.seeds import stream
from bayescheck.lectures.statements import Evidence, Outcome, close, statement
from bayescheck.validation.results.display import Table
from bayescheck.validation.studies.classifiers import OURS, PLAIN, compare_classifiers, error_curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES = (1, 2, 3, 5, 10, 20, 50, 100)
SPLITS = 20

# Table 1 of Mitchell et al. (2004), as the lecture shows it.
QUOTED = Table(
    ["study", "examples a class", "selection", "GNB", "SVM", "1-NN", "3-NN", "5-NN", "9-NN"],
    [
        ["picture or sentence", 40, "yes", 0.18, 0.11, 0.22, 0.18, 0.18, 0.19],
        ["picture or sentence", 40, "no", 0.34, 0.34, 0.44, 0.44, 0.41, 0.38],
        ["semantic categories", 32, "yes", 0.08, None, 0.31, 0.21, 0.17, 0.14],
        ["semantic categories", 32, "no", 0.10, None, 0.40, 0.40, 0.40, 0.25],
        ["syntactic ambiguity", 10, "yes", 0.25, 0.28, 0.39, 0.39, 0.38, 0.34],
        ["syntactic ambiguity", 10, "no", 0.41, 0.38, 0.50, 0.46, 0.47, 0.43],
    ],
)


@statement(
    "naive-bayes",
    title="Naive Bayes",
    where="Naïve Bayes",
    says="Give each class a mean and a variance for every feature. With many features and few "
    "examples, priors on these, above all on the variances, classify better than the MLE.",
    uses=[BayesianGaussianNB],
    kind="empirical",
)
def naive_bayes(seed: int) -> Outcome:
    X, y = load_digits(return_X_y=True)
    errors = error_curve(X, y, SIZES, splits=SPLITS, seed=seed)
    rows = [
        [size, *(round(by_size[i].mean(), 3) for by_size in errors.values())]
        for i, size in enumerate(SIZES)
    ]
    one = {name: by_size[SIZES.index(1)].mean() for name, by_size in errors.items()}
    return Outcome(
        supporting=[
            close(
                "Without priors, the fitted means are those of scikit-learn's GaussianNB",
                BayesianGaussianNB(prediction="mle").fit(X, y).theta_,
                GaussianNB().fit(X, y).theta_,
            ),
            *(_priors_help(errors, size) for size in (3, 10)),
            _variances_matter_most(X, y, seed),
        ],
        blocks=[
            f"Error on scikit-learn's 8×8 digits, the mean of {SPLITS} random splits.",
            Table(["examples a class", *errors], rows),
            f"With one example a class the errors are {one[OURS]:.2f} with priors and "
            f"{one[PLAIN]:.2f} without. There GaussianNB picks the nearest example in raw pixel "
            "values, which suits pixels; the default prior does not know that they share a unit.",
        ],
        figures=[("Error on digits against examples a class, ± 2 standard errors.", _plot(errors))],
    )


@statement(
    "fmri",
    title="Classifying brain states",
    where="Brain State; Table 1",
    says="A scan can be classified by the category of word being read. A table gives the errors "
    "of naive Bayes, a linear SVM and nearest neighbours, with and without feature selection.",
    uses=[compare_classifiers],
    kind="quoted data",
)
def fmri(seed: int) -> Outcome:
    X, y = load_digits(return_X_y=True)
    rng = stream(seed, "fmri")
    rows = np.concatenate([rng.choice(np.flatnonzero(y == k), 32, replace=False) for k in set(y)])
    real = compare_classifiers(X[rows], y[rows], folds=4, seed=seed)
    shuffled = compare_classifiers(X[rows], rng.permutation(y[rows]), folds=4, seed=seed)
    worst = max(max(row.values()) for row in real.errors.values())
    best = min(min(row.values()) for row in shuffled.errors.values())
    margin = 6 * np.sqrt(real.baseline * (1 - real.baseline) / real.examples)
    return Outcome(
        supporting=[
            Evidence(
                "By the table's method, every classifier beats chance on digits",
                bool(worst < real.baseline - margin),
                f"the highest error is {worst:.3f}; chance is {real.baseline:.3f}",
            ),
            Evidence(
                "With the labels shuffled none does, so the folds do not leak",
                bool(best > real.baseline - margin),
                f"the lowest error is {best:.3f}; chance allows {real.baseline - margin:.3f}",
            ),
        ],
        blocks=[
            "Errors quoted from Mitchell et al., Machine Learning (2004). We do not have those "
            "scans, so cannot confirm the figures. No column compares priors with no priors.",
            QUOTED,
            "The lecture's method on other data, scikit-learn's digits with 32 examples a class. "
            "`bayescheck classify FILE` runs it on your own.",
            *real.blocks(),
        ],
    )


def _clearly_lower(what: str, errors: Floats, others: Floats) -> Evidence:
    gain = others - errors
    standard_error = gain.std(ddof=1) / np.sqrt(len(gain))
    return Evidence(
        what,
        bool(gain.mean() > 3 * standard_error),
        f"{errors.mean():.3f} against {others.mean():.3f}; "
        f"the difference has standard error {standard_error:.3f}",
    )


def _priors_help(errors: Mapping[str, Floats], size: int) -> Evidence:
    i = SIZES.index(size)
    what = f"With {size} examples a class, priors lower the error on digits"
    return _clearly_lower(what, errors[OURS][i], errors[PLAIN][i])


class _OnePrior(GaussianNB):
    """GaussianNB with one of its estimates, `theta_` or `var_`, replaced by the MAP."""

    def __init__(self, estimate: str) -> None:
        super().__init__()
        self.estimate = estimate

    def fit(self, X: Floats, y: Floats) -> "_OnePrior":
        super().fit(X, y)
        setattr(self, self.estimate, getattr(BayesianGaussianNB().fit(X, y), self.estimate))
        return self


def _variances_matter_most(X: Floats, y: Floats, seed: int) -> Evidence:
    classifiers = {estimate: _OnePrior(estimate) for estimate in ("var_", "theta_")}
    errors = error_curve(X, y, [3], classifiers=classifiers, splits=SPLITS, seed=seed)
    what = "With 3 examples a class, the MAP of the variances alone beats that of the means alone"
    return _clearly_lower(what, errors["var_"][0], errors["theta_"][0])


def _plot(errors: Mapping[str, Floats]) -> "Figure":
    from bayescheck.validation.results.plots import canvas

    figure, (ax,) = canvas()
    for (name, by_size), marker in zip(errors.items(), "os^", strict=True):
        mean, reach = by_size.mean(1), 2 * by_size.std(1, ddof=1) / np.sqrt(SPLITS)
        (line,) = ax.plot(SIZES, mean, marker=marker, markersize=4, label=name)
        ax.fill_between(SIZES, mean - reach, mean + reach, color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xscale="log", xlabel="training examples a class", ylabel="error", ylim=(0, None))
    ax.set_xticks(SIZES, map(str, SIZES))
    ax.minorticks_off()
    ax.legend(frameon=False)
    return figure


STATEMENTS = (naive_bayes, fmri)
