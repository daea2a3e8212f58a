"""Gaussian naive Bayes with a conjugate prior on every class's mean and variance."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from bayescheck.analytic.naive_bayes_densities import Gaussians, StudentTs, TermByTerm
from bayescheck.analytic.naive_bayes_prior import class_statistics, default_prior, pooled, varies
from bayescheck.analytic.normal import NormalInverseGamma, NormalStatistics
from bayescheck.inputs.arrays import Floats, nonnegative, probabilities, require
from bayescheck.inputs.errors import BadValue, InputError
from bayescheck.inputs.labels import Labels, require_fits

PREDICTIONS = ("predictive", "map", "mle")
_FLOAT_ROWS = {"dtype": np.float64, "order": "C", "ensure_all_finite": False}


class BayesianGaussianNB(ClassifierMixin, BaseEstimator):
    """Gaussian naive Bayes with a Normal–inverse-gamma prior for each class and feature.

    Parameters
    ----------
    prior : NormalInverseGamma, optional
        A proper prior whose fields broadcast to classes × features. By default it is centred on
        each feature's mean and spread, with the strengths that maximise the evidence, and
        features that are constant in training are ignored.
    prediction : {"predictive", "map", "mle"}
        The Student-t posterior predictive, or a Gaussian at the joint MAP or at the MLE. Where a
        class's values are all equal the variance has no MLE, and "mle" takes the MAP's.
    class_prior : array of shape (classes,), optional
        The classes' probabilities, in the order of `classes_`; by default their frequencies.

    Attributes
    ----------
    prior_, posterior_ : NormalInverseGamma
        The posterior's `mu` and `variance` are classes × features, as in `models.naive_bayes`.
    theta_, var_ : arrays of shape (classes, features)
        The MAP of the means and variances, or under "mle" their MLE.
    classes_, class_count_, class_prior_ : arrays of shape (classes,)

    >>> classifier = analytic.BayesianGaussianNB().fit([[1], [2], [8], [9]], list("aabb"))
    >>> print(classifier.predict([[3], [7]]))
    ['a' 'b']
    """

    def __init__(
        self,
        prior: NormalInverseGamma | None = None,
        *,
        prediction: Literal["predictive", "map", "mle"] = "predictive",
        class_prior: ArrayLike | None = None,
    ) -> None:
        self.prior = prior
        self.prediction = prediction
        self.class_prior = class_prior

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight w counts as w examples."""
        self.__dict__.pop("_statistics", None)
        return self._learn(X, y, None, sample_weight)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows, to give what `fit` would on all rows so far. The first call lists `classes`."""
        if self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise BadValue("classes", (), classes, f"{self.classes_.tolist()}, as before")
            classes = self.classes_
        elif classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        return self._learn(X, y, classes, sample_weight)

    def predict_joint_log_proba(self, X: ArrayLike) -> Floats:
        """log p(x, class), with a row for each example and a column for each class."""
        check_is_fitted(self)
        with _as_input_error():
            rows = validate_data(self, X, reset=False, **_FLOAT_ROWS)
        _require_finite(rows)
        with np.errstate(divide="ignore", over="ignore"):
            joint = self._densities.logpdf(rows) + np.log(self.class_prior_)
        if (lost := ~np.isfinite(joint.max(1))).any():
            raise InputError(f"X[{lost.argmax()}] is too far from every class for floating point")
        return joint

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        return log_softmax(self.predict_joint_log_proba(X), axis=1)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return softmax(self.predict_joint_log_proba(X), axis=1)

    def predict(self, X: ArrayLike) -> Labels:
        best = self.predict_joint_log_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_statistics")

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: ArrayLike | None) -> Self:
        first = not self.__sklearn_is_fitted__()
        with _as_input_error():
            X, y = validate_data(self, X, y, reset=first, **_FLOAT_ROWS)
            check_classification_targets(y)
            classes = unique_labels(y if classes is None else classes)
        if len(unlisted := np.flatnonzero(~np.isin(y, classes))):
            row = int(unlisted[0])
            raise BadValue("y", (row,), y.item(row), "one of the classes that were listed")
        weights = _weights(sample_weight, len(X))

        with np.errstate(over="ignore", invalid="ignore"):  # `pooled` names such a column
            statistics = class_statistics(X, np.searchsorted(classes, y), len(classes), weights)
            # A bad value spoils its class's sum, so a healthy fit needs no pass to look for one.
            if not (weights.all() and np.isfinite(statistics.squares).all()):
                _require_finite(X)
            if not first:
                statistics = self._statistics.merge(statistics)
            if not statistics.weight.any():
                raise InputError("every sample weight is zero, so there is nothing to learn from")
            overall = pooled(statistics)
        self._infer(statistics, overall)
        self.classes_: Labels = classes
        self._statistics: NormalStatistics = statistics
        return self

    def _infer(self, statistics: NormalStatistics, overall: NormalStatistics) -> None:
        n, mean, squares = statistics
        if self.prediction not in PREDICTIONS:
            raise BadValue("prediction", (), self.prediction, f"one of {PREDICTIONS}")
        if self.prior is None:
            prior, used = default_prior(statistics, overall), varies(overall)
        else:
            prior, used = _checked_prior(self.prior, mean.shape), np.full(mean.shape[1], True)
        self.class_prior_ = _class_prior(self.class_prior, n[:, 0])
        self.class_count_ = n[:, 0]
        self.prior_, self.posterior_ = prior, prior.update_from(statistics)

        mode = self.posterior_.mode()
        self.theta_, self.var_ = mode["mu"], mode["variance"]
        if self.prediction == "mle":
            self.theta_ = np.where(n > 0, mean, self.theta_)
            self.var_ = np.divide(squares, n, out=self.var_.copy(), where=varies(statistics))

        self._densities: Gaussians | StudentTs | TermByTerm
        if self.prediction == "predictive":
            law = self.posterior_.predictive()
            self._densities = (StudentTs if StudentTs.suit(law) else TermByTerm)(law, used)
        else:
            self._densities = Gaussians(self.theta_, self.var_, used)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def _require_finite(X: Floats) -> None:
    require(np.isfinite(X), X, "X", "finite, not NaN or inf")


def _weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    weights = nonnegative(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    return np.broadcast_to(weights, rows)


def _checked_prior(prior: object, shape: tuple[int, ...]) -> NormalInverseGamma:
    if not isinstance(prior, NormalInverseGamma) or not prior.proper:
        raise BadValue("prior", (), prior, "a proper NormalInverseGamma (see also class_prior)")
    require_fits(np.shape(prior.mu), shape, "the prior")
    return prior


def _class_prior(given: ArrayLike | None, counts: Floats) -> Floats:
    if given is None:
        return counts / counts.sum()
    prior = probabilities(given, "class_prior")
    if prior.shape != counts.shape or not np.isclose(prior.sum(), 1):
        raise BadValue("class_prior", (), given, f"{len(counts)} probabilities that sum to 1")
    return prior / prior.sum()
