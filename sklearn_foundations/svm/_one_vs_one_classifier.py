"""What the two kernel classifiers share: votes and probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from sklearn_foundations._core.types import Matrix, Samples
from sklearn_foundations.svm._base import KernelSVM
from sklearn_foundations.svm._one_vs_one import class_scores
from sklearn_foundations.svm._probability import class_probabilities
from sklearn_foundations.svm._task import MOST_PAIRED_CLASSES, wants_probability


def has_probability(model: Any) -> bool:
    if not wants_probability(model):
        raise AttributeError("predict_proba needs probability=True.")
    return True


class PairsClassifier(ClassifierMixin, KernelSVM):
    break_ties: bool
    decision_function_shape: str
    random_state: Any
    _most_classes = MOST_PAIRED_CLASSES
    #: Only a model that was fitted with probability=True has them.
    _sigmoids: Matrix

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
        self._require_fitted()
        n_classes = len(self.classes_)
        if n_classes == 2:
            return self._decide(X, np.ravel)
        if self.decision_function_shape == "ovo":
            return self._decide(X, np.ascontiguousarray)
        return self._decide(X, lambda decisions: class_scores(decisions, n_classes, True))

    def predict(self, X: Samples) -> NDArray[Any]:
        """Return the label of each sample.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        self._require_fitted()
        return self.classes_[self._decide(X, self._winners)]

    @available_if(has_probability)
    def predict_proba(self, X: Samples) -> Matrix:
        """Return each class's probability. Near a boundary, the likeliest may not be that of ``predict``.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        self._require_fitted()
        if not hasattr(self, "_sigmoids"):
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        n_classes = len(self.classes_)
        sigmoids = self._sigmoids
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
        return class_scores(decisions, n_classes, bool(self.break_ties), winner_only=True).argmax(axis=1)
