"""Measuring classifiers side by side, on examples that they were not fitted to.

Folds are stratified, and never split a group. Features are selected by their F statistic in each
fold's training rows. The SVM is `LinearSVC` with C = 1/features; it and the nearest neighbours see
features standardised in each fold, and neither is tuned. An error's standard error comes from the
spread between folds, and runs low because they share training rows.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from bayescheck.analytic.naive_bayes import BayesianGaussianNB
from bayescheck.analytic.naive_bayes_prior import class_statistics, pooled, varies
from bayescheck.inputs.arrays import Floats, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.labels import Codes, Labels, encoded, examples
from bayescheck.inputs.seeds import stream
from bayescheck.inputs.threads import turn
from bayescheck.validation import points
from bayescheck.validation.results.display import Block, Displayable, Heading, Table, plain

type Split = tuple[Codes, Codes]

OURS, PLUG_IN, PLAIN, SVM = "Bayesian GNB", "MAP plug-in", "GNB", "SVM"
NEIGHBOURS = {f"{k}-NN": k for k in (1, 3, 5, 9)}
NAMES = (OURS, PLAIN, SVM, *NEIGHBOURS)
FOLDS = 10
MOST_GROUPS_LEFT_OUT_SINGLY = 20
# Nearest neighbours compare every row with every other.
MOST_ROWS = 100_000
MOST_CLASSES = 1000
CLASSES_NAMED = 12


@dataclass(frozen=True, repr=False)
class ClassifierComparison(Displayable):
    """Cross-validated errors. `mistakes["all" or "selected"][classifier]` has a count per fold."""

    mistakes: dict[str, dict[str, Floats]]
    test_rows: Sequence[Codes]
    classes: dict[Any, int]
    features: dict[str, int]
    notes: Sequence[str]

    @property
    def examples(self) -> int:
        return sum(self.classes.values())

    @property
    def errors(self) -> dict[str, dict[str, float]]:
        """The share of examples misclassified; NaN where a classifier could not be fitted."""
        return self._each(lambda mistakes: mistakes.sum() / self.examples)

    @property
    def standard_errors(self) -> dict[str, dict[str, float]]:
        """From the spread between folds. Folds share training rows, so these run low."""
        sizes = np.array([len(rows) for rows in self.test_rows])

        def of_the_ratio(mistakes: Floats) -> float:
            surplus = mistakes - sizes * mistakes.sum() / self.examples
            return surplus.std(ddof=1) * np.sqrt(len(sizes)) / self.examples

        return self._each(of_the_ratio)

    @property
    def baseline(self) -> float:
        """The error of always answering with the commonest class."""
        return 1 - max(self.classes.values()) / self.examples

    def _each(self, measure: Callable[[Floats], float]) -> dict[str, dict[str, float]]:
        return {
            features: {name: float(measure(mistakes)) for name, mistakes in row.items()}
            for features, row in self.mistakes.items()
        }

    def blocks(self) -> list[Block]:
        rows = [
            [
                f"{features} {self.features[features]}",
                *(None if np.isnan(error) else f"{error:.3f}" for error in row.values()),
            ]
            for features, row in self.errors.items()
        ]
        widest = np.nanmax([list(row.values()) for row in self.standard_errors.values()])
        # A misspelt label makes a small class, so the smallest are named.
        by_size = sorted(self.classes.items(), key=lambda item: item[1])
        sizes = points.abridged([f"{label!r} ({size})" for label, size in by_size], CLASSES_NAMED)
        return [
            Heading(
                f"Cross-validated error: {self.examples} examples, {len(self.classes)} classes, "
                f"{len(self.test_rows)} folds"
            ),
            Table(["features", *NAMES], rows),
            f"Always answering with the commonest class gives {self.baseline:.3f}. "
            f"Standard errors between folds reach {widest:.3f}.",
            f"Classes, smallest first: {', '.join(sizes)}.",
            *self.notes,
        ]

    def to_dict(self) -> dict[str, Any]:
        names = "errors", "standard_errors", "baseline", "examples", "classes", "features"
        return plain(
            {name: getattr(self, name) for name in (*names, "mistakes", "notes")}
            | {"fold_sizes": [len(rows) for rows in self.test_rows]}
        )


@turn()
def compare_classifiers(
    X: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    folds: int | None = None,
    select: int | None = None,
    standardise: bool = False,
    seed: int = 0,
    advance: Callable[[], object] = lambda: None,
) -> ClassifierComparison:
    """Cross-validate naive Bayes with and without priors, a linear SVM and nearest neighbours.

    Rows that share a value of `groups` always fall in one fold. By default there are 10 folds,
    or one for each group when there are at most 20. `select` features (by default half, and at
    most 100) are chosen from each fold's training rows. `standardise` gives every feature mean 0
    and variance 1 within each group, without looking at labels. `advance` is called after a fold.

    `X` has a row for each example, and `y` its label. `seed` shuffles the rows into `folds`.

    >>> X, y = stats.norm.rvs(size=(40, 4), random_state=0), [0, 1] * 20
    >>> sorted(bc.compare_classifiers(X, y, folds=2).errors)
    ['all', 'selected']
    """
    X = examples(X)
    if len(X) > MOST_ROWS:
        raise InputError(f"there are {len(X):,} examples, but the limit is {MOST_ROWS:,}")
    classes, y = encoded(y, "y", len(X))
    _require_classes(classes, len(X))
    if select is None:
        select = min(100, (X.shape[1] + 1) // 2)
    elif whole_number(select, "select", 1) > X.shape[1]:
        raise InputError(f"select is {select}, but there are only {X.shape[1]} features")
    counts = dict(zip(classes.tolist(), np.bincount(y).tolist(), strict=True))
    notes = ["Features are selected inside each fold, by their F statistic."]

    if groups is not None:
        names, groups = encoded(groups, "groups", len(X))
        notes.append(f"None of the {len(names)} groups is split between folds.")
        if standardise:
            X = standardised_within(X, names[groups])
            notes.append("Features are standardised within each group.")
    elif standardise:
        raise InputError("standardising is done within each group, but no groups were given")

    state = int(stream(seed, "folds").integers(2**32))
    splits = _splits(y, groups, folds, state)
    if unseen := sum(np.isin(y[test], y[train], invert=True).sum() for train, test in splits):
        notes.append(f"Examples whose class was absent from training count as errors: {unseen}.")

    features = {"selected": select, "all": X.shape[1]}
    mistakes = {row: {name: np.full(len(splits), np.nan) for name in NAMES} for row in features}
    with warnings.catch_warnings(record=True, action="always") as caught:
        for fold, (train, test) in enumerate(splits):
            ranking = _best_features_first(X[train], y[train], len(classes))
            for row, size in features.items():
                kept = X[:, np.sort(ranking[:size])]
                for name, classifier in _classifiers(len(train), size, state).items():
                    mistakes[row][name][fold] = _wrong(classifier, kept, y, train, test).sum()
            advance()
    if any(warning.category is ConvergenceWarning for warning in caught):
        notes.append("The SVM stopped before converging in some folds, so its error may be high.")
    return ClassifierComparison(mistakes, [test for _, test in splits], counts, features, notes)


@turn()
def error_curve(
    X: ArrayLike,
    y: ArrayLike,
    sizes: Sequence[int],
    *,
    classifiers: Mapping[str, Any] | None = None,
    splits: int = 20,
    seed: int = 0,
) -> dict[str, Floats]:
    """Each classifier's error when fitted to so many examples of every class.

    The arrays are sizes × splits. All classifiers get the same splits, and every row left over
    is tested. By default they are naive Bayes with priors, its MAP plug-in, and GaussianNB.
    """
    X = examples(X)
    classes, y = encoded(y, "y", len(X))
    members = [np.flatnonzero(y == k) for k in range(len(classes))]
    classifiers = classifiers or {
        OURS: BayesianGaussianNB(),
        PLUG_IN: BayesianGaussianNB(prediction="map"),
        PLAIN: GaussianNB(),
    }
    shape = len(sizes), whole_number(splits, "splits", 1)
    errors = {name: np.empty(shape) for name in classifiers}
    for i, split in np.ndindex(shape):
        size = whole_number(sizes[i], f"sizes[{i}]", 1)
        if size >= (fewest := min(map(len, members))):
            raise InputError(f"sizes[{i}] is {size}, but the smallest class has {fewest} examples")
        rng = stream(seed, "curve", size, split)
        train = np.concatenate([rng.choice(rows, size, replace=False) for rows in members])
        test = np.setdiff1d(np.arange(len(X)), train)
        for name, classifier in classifiers.items():
            errors[name][i, split] = _wrong(classifier, X, y, train, test).mean()
    return errors


def standardised_within(X: ArrayLike, groups: ArrayLike) -> Floats:
    """Every feature with mean 0 and variance 1 in each group."""
    X = examples(X)
    names, groups = encoded(groups, "groups", len(X))
    standardised = np.empty_like(X)
    for group, name in enumerate(names.tolist()):
        rows = groups == group
        if rows.sum() < 2:
            raise InputError(f"group {name!r} has one example, so it cannot be standardised")
        standardised[rows] = StandardScaler().fit_transform(X[rows])
    return standardised


def _classifiers(rows: int, features: int, state: int) -> dict[str, Any]:
    """Those that can be fitted to so many rows."""
    # Margins and distances depend on units, so those classifiers see standardised features.
    scaled = partial(make_pipeline, StandardScaler())
    return {
        OURS: BayesianGaussianNB(),
        PLAIN: GaussianNB(),
        # A row's squared length is then about `features`, which C undoes.
        SVM: scaled(LinearSVC(C=1 / features, random_state=state)),
        **{name: scaled(KNeighborsClassifier(k)) for name, k in NEIGHBOURS.items() if k <= rows},
    }


def _wrong(classifier: Any, X: Floats, y: Codes, train: Codes, test: Codes) -> Floats:
    # GaussianNB divides by zero when every feature is constant.
    with np.errstate(divide="ignore", invalid="ignore"):
        return classifier.fit(X[train], y[train]).predict(X[test]) != y[test]


def _best_features_first(X: Floats, y: Codes, classes: int) -> Codes:
    """In order of the F statistic, which rises with the share of variance between classes."""
    by_class = class_statistics(X, y, classes, np.ones(len(X)))
    overall = pooled(by_class)
    unexplained = np.full(X.shape[1], np.inf)
    np.divide(by_class.squares.sum(0), overall.squares, out=unexplained, where=varies(overall))
    return np.argsort(unexplained, kind="stable")


def _require_classes(classes: Labels, rows: int) -> None:
    if len(classes) < 2:
        raise InputError(f"every label is {classes.item(0)!r}, but two classes are needed")
    if len(classes) > (most := min(rows // 2, MOST_CLASSES)):
        raise InputError(
            f"the {rows} examples have {len(classes)} different labels, but the limit is {most} "
            f"(two examples a class, and {MOST_CLASSES} classes): are these the class labels?"
        )


def _splits(y: Codes, groups: Codes | None, folds: int | None, state: int) -> list[Split]:
    largest_class = int(np.bincount(y).max())
    most = largest_class if groups is None else int(groups.max()) + 1
    if most < 2:
        raise InputError("all examples are in one group, but cross-validation needs two")
    if folds is None:
        singly = groups is not None and most <= MOST_GROUPS_LEFT_OUT_SINGLY
        folds = most if singly else min(FOLDS, largest_class)
    folds = whole_number(folds, "folds", 2)
    if groups is not None and folds == most:
        splitter = LeaveOneGroupOut()
    elif folds > min(most, largest_class):
        limit = "groups" if most < largest_class else "examples in the largest class"
        raise InputError(f"folds is {folds}, but there are only {min(most, largest_class)} {limit}")
    else:
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        splitter = kind(folds, shuffle=True, random_state=state)

    # The warning is that a small class misses some folds, which pooled errors allow for.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        splits = [(train, test) for train, test in splitter.split(y, y, groups) if len(test)]
    for fold, (train, _) in enumerate(splits, 1):
        if len(np.unique(y[train])) < 2:
            raise InputError(
                f"fold {fold} leaves only one class to train on: "
                "two classes must each have examples in several folds or groups"
            )
    return splits
