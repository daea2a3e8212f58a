"""BayesianGaussianNB beside scikit-learn's GaussianNB: errors, speed and memory.

Usage: python benchmarks/bench_classifier.py [haxby.npz]
"""

import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from timing import seconds, show_figure, show_ratio

from bayescheck.analytic.naive_bayes import BayesianGaussianNB
from bayescheck.validation.studies.classifiers import OURS, PLAIN, error_curve, standardised_within

HAXBY = Path(__file__).parents[2] / "shared" / "data" / "haxby.npz"


def show_excess(name, ours, theirs):
    show_figure(f"{name}: error {ours:.3f} - {theirs:.3f}", ours - theirs, 0.02)


def cross_validated(X, y, **folds):
    pair = BayesianGaussianNB(), GaussianNB()
    return [1 - cross_val_score(classifier, X, y, **folds).mean() for classifier in pair]


def curve(X, y, sizes):
    errors = error_curve(X, y, sizes, splits=20)
    return zip(sizes, errors[OURS].mean(1), errors[PLAIN].mean(1), strict=True)


def errors(haxby):
    for size, ours, theirs in curve(*load_digits(return_X_y=True), [1, 3, 10, 100]):
        job = f"digits, {size} a class: error {ours:.3f} / {theirs:.3f}"
        show_figure(job, ours / theirs, 0.6 if size in (3, 10) else None, "×")
    smoothed = {"smoothed": GaussianNB(var_smoothing=0.1)}
    tuned = error_curve(*load_digits(return_X_y=True), [3, 10], classifiers=smoothed)["smoothed"]
    for size, error in zip([3, 10], tuned.mean(1), strict=True):
        show_figure(f"digits, {size} a class: GaussianNB(var_smoothing=0.1)", error)

    for name, load in {"wine": load_wine, "breast cancer": load_breast_cancer}.items():
        X, y = load(return_X_y=True)
        for size, ours, theirs in curve(X, y, [1, 2, 3, 10, 30]):
            show_excess(f"{name}, {size} a class", ours, theirs)
        folds = StratifiedKFold(10, shuffle=True, random_state=0)
        show_excess(f"{name}, 10 folds", *cross_validated(X, y, cv=folds))

    if not haxby.exists():
        print(f"Haxby: skipped, since {haxby} is absent")
        return
    with np.load(haxby) as data:
        X, y, runs = data["X"], data["y"], data["run"]
    for name, scans in {"raw": X, "standardised": standardised_within(X, runs)}.items():
        by_run = cross_validated(scans, y, groups=runs, cv=LeaveOneGroupOut())
        show_excess(f"Haxby, {name}, by run", *by_run)


def speed(rows, features, classes):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, features)) + rng.normal(0, 0.3, (classes, features))[y]
    size = f"{rows:,}×{features:,}×{classes}"
    plain, ours = GaussianNB(), BayesianGaussianNB()

    fits = [seconds(partial(classifier.fit, X, y), 3) for classifier in (ours, plain)]
    show_ratio(f"fit, choosing the prior, {size}", *fits, target=1)
    theirs = seconds(partial(plain.predict_proba, X), 3)
    for prediction, target in {"map": 5, "mle": 5, "predictive": 2}.items():
        job = partial(ours.set_params(prediction=prediction).fit(X, y).predict_proba, X)
        show_ratio(f"predict_proba, {prediction}, {size}", seconds(job, 3), theirs, target)

    tracemalloc.start()
    ours.fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    show_figure(f"peak memory of fit and predict_proba, {size}", peak / X.nbytes, unit="× X")


if __name__ == "__main__":
    errors(Path(sys.argv[1]) if sys.argv[1:] else HAXBY)
    speed(384, 20_000, 12)
    speed(60_000, 784, 10)
