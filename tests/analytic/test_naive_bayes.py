import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sweeps import swept

from bayescheck import InputError
from bayescheck.analytic import NormalInverseGamma
from bayescheck.analytic.naive_bayes import PREDICTIONS, BayesianGaussianNB
from bayescheck.analytic.naive_bayes_kernels import sums_of_scales
from bayescheck.analytic.naive_bayes_prior import LOG_STRENGTH_SD
from bayescheck.validation.studies.classifiers import OURS, PLAIN, error_curve

every_prediction = pytest.mark.parametrize("prediction", PREDICTIONS)
seeds = st.integers(0, 2**32)
predictions = st.sampled_from(PREDICTIONS)
UNIT_PRIOR = NormalInverseGamma(0, 1, 1, 1)


def problem(seed, rows=24, features=5):
    """Three overlapping classes, and new rows to classify."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % 3)
    centres, sds = rng.normal(size=(3, features)), rng.lognormal(0, 0.4, (3, features))
    return rng.normal(centres[y], sds[y]), y, rng.normal(size=(10, features))


def awkward_problem(seed):
    """With a constant feature, one constant within a class, and a class of one example."""
    X, y, new = problem(seed)
    X[:, 0], X[y == 1, 1], y[0] = 0.1, 0.7, 3
    return X, y, new


def fitted(X, y, prediction="predictive", **weights):
    return BayesianGaussianNB(prediction=prediction).fit(X, y, **weights)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "options",
    [{}, swept({"prediction": "map"}), swept({"prediction": "mle"}), {"prior": UNIT_PRIOR}],
    ids=str,
)
def test_passes_check_estimator(options):
    results = check_estimator(BayesianGaussianNB(**options))
    assert sum(result["status"] == "passed" for result in results) > 50


def test_pipeline_with_a_data_frame_and_text_labels():
    wine = load_wine(as_frame=True)
    names = pd.Series(wine.target_names[wine.target])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), BayesianGaussianNB())
    search = GridSearchCV(pipeline, {"bayesiangaussiannb__prediction": PREDICTIONS}, cv=3)
    search.fit(wine.data, names)
    assert np.mean(search.predict(wine.data) == names) > 0.95
    with pytest.raises(InputError, match="feature names"):
        search.best_estimator_[-1].predict(wine.data.iloc[:, ::-1])


def test_a_feature_constant_within_a_class():
    """GaussianNB gives 0 and NaN for these."""
    y = list("AAABBB")
    classifier = BayesianGaussianNB(UNIT_PRIOR).fit(np.c_[[1, 1, 1, 2, 3, 4]], y)
    assert classifier.predict_proba([[1.01]])[0, 0] == pytest.approx(0.720763, abs=5e-7)
    assert_allclose(classifier.fit(np.ones((6, 1)), y).predict_proba([[1.01]]), 0.5)


def test_variances_do_not_depend_on_batches():
    """GaussianNB gives (3.5, 6.25)."""
    classifier = BayesianGaussianNB(prediction="mle")
    classifier.partial_fit(np.c_[[0, 2, 100000, 100002]], list("AABB"), classes=["A", "B"])
    classifier.partial_fit(np.c_[[100004, 100006]], list("BB"))
    assert_allclose(classifier.var_, [[1], [5]], rtol=1e-14)


@given(seeds, predictions, st.sets(st.integers(1, 23), max_size=5))
def test_partial_fit_equals_fit(seed, prediction, cuts):
    X, y, new = awkward_problem(seed)
    batches = BayesianGaussianNB(prediction=prediction)
    for rows in np.split(np.random.default_rng(seed).permutation(len(X)), sorted(cuts)):
        batches.partial_fit(X[rows], y[rows], classes=[3, 2, 1, 0])
    whole = fitted(X, y, prediction)
    assert_allclose(batches.predict_proba(new), whole.predict_proba(new), atol=1e-9)


@given(seeds, predictions)
def test_a_weight_counts_as_so_many_rows(seed, prediction):
    X, y, new = awkward_problem(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(X))
    weights[np.unique(y, return_index=True)[1]] = 1
    X[weights == 0] = 1e200
    weighted = fitted(X, y, prediction, sample_weight=weights)
    repeated = fitted(X.repeat(weights, 0), y.repeat(weights), prediction)
    assert_allclose(weighted.predict_proba(new), repeated.predict_proba(new), atol=1e-9)


@given(seeds, predictions, st.lists(st.integers(-100, 100), min_size=5, max_size=5))
def test_units_change_no_prediction(seed, prediction, powers):
    X, y, new = awkward_problem(seed)
    unit = -(10.0 ** np.array(powers))
    converted = fitted((X + 32) * unit, y, prediction).predict_proba((new + 32) * unit)
    assert_allclose(converted, fitted(X, y, prediction).predict_proba(new), atol=1e-9)


@every_prediction
def test_an_offset_of_1e9_changes_no_prediction(prediction):
    X, y = load_digits(return_X_y=True)
    near, far = (fitted(X[:100] + offset, y[:100], prediction) for offset in (0, 1e9))
    assert_array_equal(far.predict(X + 1e9), near.predict(X))
    assert_allclose(far.predict_proba(X + 1e9), near.predict_proba(X), atol=1e-4)


@every_prediction
def test_no_spike(prediction):
    def second_class(values, y, query):
        classifier = BayesianGaussianNB(prediction=prediction, class_prior=[0.5, 0.5])
        return classifier.fit(np.c_[values], list(y)).predict_proba(np.c_[query])[:, 1]

    for values, y in [
        ([1, 1, 1, 2, 3, 4], "AAABBB"),
        ([1, 1 + 2e-16, 1, 2, 3, 4], "AAABBB"),
        ([1, 2, 3, 4], "ABBB"),
        ([1, 1, 3, 3], "AABB"),
        ([1, 3], "AB"),
    ]:
        on, beside, far = second_class(values, y, [1, 1.01, 3])
        assert 0 < on < 0.5 < far
        assert beside == pytest.approx(on, rel=0.2)
    assert_allclose(second_class([0.1] * 3, "ABB", [0.1, 50]), 0.5)


def test_many_ties_do_not_drive_the_prior_to_a_spike():
    X, y = load_digits(return_X_y=True)
    classifier = fitted(X, y)
    assert classifier.var_.min() > 1e-6
    assert classifier.score(X, y) > GaussianNB().fit(X, y).score(X, y)


def test_a_distant_class_leaves_the_others_sharp():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 3
    classifier = fitted(rng.normal(np.array([0, 3, 1e8])[y])[:, None], y)
    assert classifier.posterior_.mode()["variance"][:2] == pytest.approx(1, rel=0.5)


def test_mle_is_unsmoothed_naive_bayes():
    X, y, new = problem(0, features=300)
    ours = BayesianGaussianNB(prediction="mle", class_prior=[0.2, 0.3, 0.5]).fit(X, y)
    theirs = GaussianNB(var_smoothing=0, priors=[0.2, 0.3, 0.5]).fit(X, y)
    assert_allclose(ours.predict_joint_log_proba(new), theirs.predict_joint_log_proba(new), 1e-12)


@pytest.mark.parametrize(
    "shape", [2.5, np.linspace(0.5, 9, 300), 1e12], ids=["one", "each", "huge"]
)
@pytest.mark.parametrize("distance", [1, 1e3, 1e100])
def test_the_predictive_is_a_product_of_student_ts(shape, distance):
    X, y, new = problem(1, features=300)
    prior = NormalInverseGamma(0.3, 0.7, shape, 1.9 * shape)
    classifier = BayesianGaussianNB(prior).fit(X, y)
    laws = [prior.update(X[y == k].T).predictive() for k in range(3)]
    expected = [stats.t.logpdf(new * distance, t.df, t.mu, t.scale).sum(1) for t in laws]
    joint = classifier.predict_joint_log_proba(new * distance)
    assert_allclose(joint, np.transpose(expected) - np.log(3), rtol=1e-12)


def test_the_default_strengths_maximise_the_evidence():
    X, y, _ = problem(2, rows=60, features=40)
    chosen = fitted(X, y).prior_

    def score(kappa, excess):
        shape = 1 + excess
        prior = NormalInverseGamma(X.mean(0), kappa, shape, chosen.scale / chosen.shape * shape)
        evidence = sum(prior.log_evidence(X[y == k].T).sum() for k in range(3))
        return evidence + stats.norm.logpdf(np.log([kappa, excess]), 0, LOG_STRENGTH_SD).sum()

    best = np.array([chosen.kappa[0], chosen.shape[0] - 1])
    assert_allclose(chosen.mu, X.mean(0))
    for step in [(1.002, 1), (0.998, 1), (1, 1.002), (1, 0.998)]:
        assert score(*best * step) < score(*best)


@pytest.mark.parametrize("size", [1, 1e6], ids=["by products", "where they overflow"])
def test_the_sums_behind_the_evidence(size):
    squares, gaps = np.random.default_rng(0).exponential(size, (2, 2, 300))
    pull = np.array([0.3, 2.5])
    b = 1 + (squares + pull[:, None] * gaps) / 1.7
    expected = np.sum([np.log(b), 1 / b, gaps / b], axis=2)
    assert_allclose(sums_of_scales(squares, gaps, pull, 1.7), expected, rtol=1e-12)


def test_a_listed_class_with_no_examples():
    X, y, new = problem(3)
    early = BayesianGaussianNB().partial_fit(X, y, classes=[0, 1, 2, 3])
    assert_allclose(early.predict_proba(new), np.c_[fitted(X, y).predict_proba(new), np.zeros(10)])


def test_a_refused_batch_changes_nothing():
    X, y, new = problem(4)
    classifier = fitted(X, y)
    with pytest.raises(InputError, match=r"y\[1\] is 7"):
        classifier.partial_fit(X[:2], [0, 7])
    with pytest.raises(InputError, match="column 0 of X"):
        classifier.partial_fit(X * 1e200, y)
    twice = fitted(X, y, sample_weight=2)
    assert_allclose(classifier.partial_fit(X, y).predict_proba(new), twice.predict_proba(new))


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"prediction": "mean"}, {}, "prediction is 'mean'"),
        ({"prior": NormalInverseGamma.jeffreys()}, {}, "proper NormalInverseGamma"),
        ({"prior": [0.5, 0.5]}, {}, "class_prior"),
        ({"prior": NormalInverseGamma([0, 0], 1, 1, 1)}, {}, "2 classes and 1 features"),
        ({"class_prior": [0.5, 0.6]}, {}, "2 probabilities that sum to 1"),
        ({}, {"X": [[1], [np.nan], [2]]}, r"X\[1, 0\] is nan"),
        ({}, {"X": [[1e-200], [3e-200], [2e-200]]}, "column 0 of X"),
        ({}, {"X": [[1e200], [3e200], [-1e200]]}, "column 0 of X"),
        ({}, {"y": [0.5, 1.5, 2.25]}, "continuous"),
        ({}, {"sample_weight": [1, -1, 1]}, r"sample_weight\[1\] is -1"),
    ],
)
def test_bad_input_is_named(options, data, message):
    with pytest.raises(InputError, match=message):
        BayesianGaussianNB(**options).fit(**{"X": [[1], [2], [4]], "y": [0, 0, 1]} | data)


def test_a_row_beyond_floating_point():
    X, y, _ = problem(5)
    far = np.full((1, 5), 1e200)
    assert fitted(X, y).predict_proba(far).sum() == pytest.approx(1)
    with pytest.raises(InputError, match=r"X\[0\] is too far"):
        fitted(X, y, "map").predict_proba(far)


@pytest.mark.parametrize(
    "options",
    [{}, {"prediction": "map"}, {"prior": NormalInverseGamma(0, 1, np.linspace(1, 2, 100), 1)}],
)
def test_memory_is_not_rows_by_classes_by_features(options):
    X, y = np.random.default_rng(0).normal(size=(2000, 100)), np.arange(2000) % 40
    classifier = BayesianGaussianNB(**options).fit(X, y)
    classifier.predict(X[:2])
    tracemalloc.start()
    classifier.fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes


def test_priors_help_with_few_digits():
    errors = error_curve(*load_digits(return_X_y=True), [3, 10], splits=20)
    assert np.all(errors[OURS].mean(1) <= 0.6 * errors[PLAIN].mean(1))


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_priors_do_little_harm_with_many_examples(load):
    ours, theirs = (
        cross_val_score(classifier, *load(return_X_y=True), cv=10).mean()
        for classifier in (BayesianGaussianNB(), GaussianNB())
    )
    assert ours > theirs - 0.02
