"""What theory can promise about a fitted model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from sklearn_foundations._core.types import Samples, Vector
from sklearn_foundations._inputs.labels import as_targets, encode_labels
from sklearn_foundations.linear import LinearSVMClassifier
from sklearn_foundations.svm import KernelSVC
from sklearn_foundations.theory._arguments import as_risk
from sklearn_foundations.theory._bounds import hoeffding_penalty, vc_penalty
from sklearn_foundations.theory._capacity import vc_dimension
from sklearn_foundations.theory._overlap import was_trained_on
from sklearn_foundations.theory._report import Bound, GeneralizationReport, NoBound, one_line
from sklearn_foundations.theory._support_bound import support_vector_bound
from sklearn_foundations.theory._wrapped import Unwrapped, unwrap

USER = "generalization_report"


def generalization_report(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike,
    X_test: Samples = None,
    y_test: ArrayLike | None = None,
    delta: float = 0.05,
) -> GeneralizationReport:
    """Measure a fitted model's errors, and give each bound on them that holds for it.

    Print the report, or show it in a notebook, to see also the rows per VC dimension, and why any bound is
    missing. Each bound holds by itself; the chance that one of two fails may be 2δ.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Alone, or at the end of a Pipeline or a search. A classifier from another library gets only the
        test-set bound, and a regressor gets none.
    X : samples
        The training rows.
    y : array-like of shape (n_samples,)
        Their labels.
    X_test : samples, default=None
        Rows that had no part in fitting or choosing the model.
    y_test : array-like of shape (n_test_samples,), default=None
        Their labels.
    delta : float, default=0.05
        δ, the chance that a bound on E_out fails.

    Returns
    -------
    report
        ``training_error`` and ``test_error`` are the share of rows that are wrong, without weights; for a
        regressor, the mean squared error. ``d_vc`` is an upper bound on the VC dimension, ``inf``, or None
        if unknown. ``bounds`` is a dict over those of ``"vc"``, ``"leave_one_out"`` and ``"test_set"`` that
        hold. Each has a ``value``, an ``assumption`` in words, and ``vacuous``, which is true from 1 up.

    Examples
    --------
    >>> from sklearn_foundations import PLAClassifier
    >>> from sklearn_foundations.datasets import make_separable
    >>> from sklearn_foundations.theory import generalization_report
    >>> X, y = make_separable(10_000, random_state=0)
    >>> report = generalization_report(PLAClassifier().fit(X, y), X, y)
    >>> report.training_error, report.d_vc, round(report.bounds["vc"].value, 3)
    (0.0, 3, 0.161)
    """
    delta, model = as_risk(delta), unwrap(estimator)
    if (X_test is None) != (y_test is None):
        raise ValueError("X_test and y_test go together. Pass both, or neither.")
    if not (is_classifier(model.learner) or is_regressor(model.learner)):
        raise ValueError(
            f"estimator must be a classifier or a regressor; got {type(model.learner).__name__}."
        )
    training = _evaluate(estimator, model, X, y, "y")
    test = None if X_test is None else _evaluate(estimator, model, X_test, y_test, "y_test")

    d_vc, bounds, withheld = None, {}, {}
    if is_regressor(model.learner):
        reason = "It needs an error between 0 and 1, and a squared error has no upper limit."
        withheld = dict.fromkeys(["vc", "test_set"], reason)
    else:
        with _recording_no_bound("vc", withheld):
            if (n_classes := len(model.learner.classes_)) != 2:
                raise NoBound(f"The VC dimension is defined for two classes, and this model has {n_classes}.")
            d_vc = vc_dimension(estimator, X)
            bounds["vc"] = _vc_bound(d_vc, model, training, delta)
        if isinstance(model.learner, KernelSVC | LinearSVMClassifier):
            with _recording_no_bound("leave_one_out", withheld):
                bounds["leave_one_out"] = support_vector_bound(model, X, training.y, training.errors > 0.0)
        with _recording_no_bound("test_set", withheld):
            bounds["test_set"] = _test_set_bound(training, test, delta)
    return GeneralizationReport(
        training_error=training.error,
        test_error=None if test is None else test.error,
        d_vc=d_vc,
        bounds=bounds,
        _model=one_line(repr(estimator)),
        _error_name="MSE" if is_regressor(model.learner) else "error",
        _n_rows=len(training.errors),
        _n_test_rows=0 if test is None else len(test.errors),
        _withheld=withheld,
    )


@dataclass(frozen=True)
class _Evaluation:
    X: Samples
    y: NDArray[Any]
    #: The loss of each row.
    errors: Vector

    @property
    def error(self) -> float:
        return float(self.errors.mean())


def _evaluate(estimator: Any, model: Unwrapped, X: Samples, y: ArrayLike | None, name: str) -> _Evaluation:
    predictions = np.asarray(estimator.predict(X))
    n_rows = len(predictions)
    if y is not None and np.shape(y)[:1] != (n_rows,):
        raise ValueError(f"{name} has shape {np.shape(y)}, but there are {n_rows} rows to predict it for.")
    if is_regressor(model.learner):
        targets = as_targets(y, n_rows, USER).reshape(n_rows, -1)
        predictions = predictions.reshape(n_rows, -1)
        if targets.shape != predictions.shape:
            raise ValueError(f"{name} has {targets.shape[1]} targets, and estimator {predictions.shape[1]}.")
        return _Evaluation(X, targets, ((predictions - targets) ** 2).mean(axis=1))
    classes, positions = encode_labels(y, n_rows, USER)
    known = model.learner.classes_.tolist()
    strangers = [label for label in classes.tolist() if label not in known]
    # A test set may add a rare class, whose rows are mistakes. One that replaces a class is encoded wrongly.
    if strangers and (name == "y" or not set(known) <= set(classes.tolist())):
        raise ValueError(f"{name} has the label {strangers[0]!r}, which is not among the classes {known}.")
    return _Evaluation(X, classes[positions], (predictions != classes[positions]).astype(np.float64))


@contextmanager
def _recording_no_bound(kind: str, reasons: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except NoBound as reason:
        reasons[kind] = str(reason)


def _vc_bound(d_vc: float, model: Unwrapped, training: _Evaluation, delta: float) -> Bound:
    if d_vc == math.inf:
        owner = "A kernel that the search tried" if model.was_searched else "The kernel"
        raise NoBound(f"{owner} can shatter any number of distinct points.")
    chosen = "the search's candidates were listed" if model.was_searched else "the kind of model was chosen"
    return Bound(
        training.error + vc_penalty(len(training.errors), d_vc, delta),
        f"{_confidence(delta)}, if the rows are independent draws from the distribution of future data, "
        f"and {chosen} before they were seen.",
    )


def _test_set_bound(training: _Evaluation, test: _Evaluation | None, delta: float) -> Bound:
    if test is None:
        raise NoBound("Pass X_test and y_test for it. It is usually by far the tightest.")
    if was_trained_on(test.X, training.X):
        raise NoBound("X_test repeats more rows of X than chance explains, so it is no test of the model.")
    return Bound(
        test.error + hoeffding_penalty(len(test.errors), delta),
        f"{_confidence(delta)}, by Hoeffding, if the test rows are independent draws from the distribution "
        "of future data, and had no part in fitting or choosing the model.",
    )


def _confidence(delta: float) -> str:
    return f"With probability 1 - {delta:g}" if delta < 1e-6 else f"With probability {1.0 - delta:.10g}"
