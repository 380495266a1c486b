"""What the two kernel classifiers share: a fit of each pair of classes, votes and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.types import Matrix, Samples
from sklearn_foundations._inputs.columns import describe_columns, remember_columns
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.batch import Solutions
from sklearn_foundations.svm._base import KernelSVM, warn_of
from sklearn_foundations.svm._certificate import convergence_warnings
from sklearn_foundations.svm._folds import cross_validated_scores
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._layout import fitted_attributes
from sklearn_foundations.svm._one_vs_one import class_scores
from sklearn_foundations.svm._probability import class_probabilities, fit_sigmoids
from sklearn_foundations.svm._task import PairsTask, wants_probability
from sklearn_foundations.svm._warm_starts import from_model


def has_probability(model: Any) -> bool:
    if not wants_probability(model):
        raise AttributeError("predict_proba needs probability=True.")
    return True


class PairsClassifier(ClassifierMixin, KernelSVM):
    break_ties: bool
    decision_function_shape: str
    random_state: Any

    def decision_function(self, X: Samples) -> Matrix:
        """Return the scores of some samples.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``; for "precomputed", their kernel values against all training rows.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, w·φ(x) + b, which is positive for ``classes_[1]``. With more, each class's votes
            and confidence ("ovr"), or each pair's score, which is positive for its first class ("ovo").
        """
        check_is_fitted(self)
        n_classes = len(self.classes_)
        if n_classes == 2:
            return self._decide(X, np.ravel)
        if self.decision_function_shape == "ovo":
            return self._decide(X, np.asarray)
        return self._decide(X, lambda decisions: class_scores(decisions, n_classes, True))

    def predict(self, X: Samples) -> NDArray[Any]:
        """Return the label of each sample.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        check_is_fitted(self)
        return self.classes_[self._decide(X, self._winners)]

    @available_if(has_probability)
    def predict_proba(self, X: Samples) -> Matrix:
        """Return each class's probability. Near a boundary, the likeliest may not be that of ``predict``.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        check_is_fitted(self)
        if not hasattr(self, "_sigmoids"):
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        n_classes, sigmoids = len(self.classes_), self._sigmoids
        # With two classes, a decision is positive for the second.
        sign = -1.0 if n_classes == 2 else 1.0
        return self._decide(X, lambda decisions: class_probabilities(sign * decisions, sigmoids, n_classes))

    @available_if(has_probability)
    def predict_log_proba(self, X: Samples) -> Matrix:
        """Return the logarithms of ``predict_proba``.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        return np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))

    @property
    def probA_(self) -> Matrix:
        return self._sigmoids[0]

    @property
    def probB_(self) -> Matrix:
        return self._sigmoids[1]

    def _winners(self, decisions: Matrix) -> NDArray[np.intp]:
        n_classes = len(self.classes_)
        if n_classes == 2:
            return (decisions[:, 0] > 0.0).astype(np.intp)
        return class_scores(decisions, n_classes, bool(self.break_ties)).argmax(axis=1)


def fit_on_gram(model: PairsClassifier, task: PairsTask, X: Samples, rows: TrainingRows, gram: Gram) -> None:
    """Finish the fit of a model, given the training rows of X and their kernel matrix."""
    name, columns, start = type(model).__name__, describe_columns(X, rows.samples), None
    warn_of(task.mercer_warnings(gram))
    if model.warm_start and hasattr(model, "classes_") and model.classes_.tolist() == rows.classes.tolist():
        start = from_model(model.support_, model.n_support_, model.dual_coef_, rows)
    with progress_bar(model.verbose, name) as advance:
        solutions = task.solve(rows, gram, start, advance)
        fitted = fitted_attributes(rows, gram, solutions)
        if wants_probability(model):
            fitted["_sigmoids"] = sigmoids_for(model, task, rows, gram, solutions, advance)
        advance(note="; ".join(fitted["certificate_"]._methods))
    warn_of(convergence_warnings(solutions, task.settings.tol, name, task.remedy))
    model.__dict__.pop("_sigmoids", None)
    model.__dict__.update(fitted)
    remember_columns(model, columns)


def sigmoids_for(
    model: PairsClassifier,
    task: PairsTask,
    rows: TrainingRows,
    gram: Gram,
    fit: Solutions,
    advance: Callable[..., object],
) -> Matrix:
    random = check_random_state(model.random_state)
    return fit_sigmoids(rows, cross_validated_scores(task, rows, gram, fit, random, advance))
