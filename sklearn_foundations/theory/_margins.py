"""How far each row lies on the right side of a fitted boundary."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from sklearn_foundations._core.types import Mask, Matrix, Samples, Vector
from sklearn_foundations._inputs.labels import encode_known_labels
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations.kernels import KernelExpansion
from sklearn_foundations.linear import LinearSVMClassifier
from sklearn_foundations.linear._base import NEVER, LinearClassifier, scored_classes
from sklearn_foundations.svm._one_vs_one_classifier import PairsClassifier
from sklearn_foundations.theory._wrapped import unwrap


def functional_margin(estimator: BaseEstimator, X: Samples, y: ArrayLike) -> Vector:
    """Return y (w·x + b) for each row, with y = +1 for ``classes_[1]``. It is negative on a mistake.

    Parameters
    ----------
    estimator : fitted classifier
        Of two classes, with a ``decision_function``. It may end a Pipeline or a search.
    X : samples
        Of the kind given to ``fit``.
    y : array-like of shape (n_samples,)
        Their labels.

    Examples
    --------
    >>> from sklearn_foundations import PLAClassifier
    >>> from sklearn_foundations.theory import functional_margin
    >>> model = PLAClassifier().fit([[0], [2]], ["no", "yes"])
    >>> functional_margin(model, [[3], [3]], ["yes", "no"])
    array([ 6., -6.])
    """
    classes = binary_classes(estimator, "A margin")
    scores = np.ravel(estimator.decision_function(X))
    return scores * (2.0 * encode_known_labels(y, classes, len(scores), "A margin") - 1.0)


def geometric_margin(estimator: BaseEstimator, X: Samples, y: ArrayLike) -> Vector:
    """Return y (w·x + b) / ‖w‖ for each row: its signed distance from the boundary.

    The distance is measured where the boundary is a hyperplane: after a Pipeline's transforms, and in a
    kernel's feature space.

    Parameters
    ----------
    estimator : fitted classifier
        Of two classes: one of this package, or any with a ``coef_``. It may end a Pipeline or a search.
    X : samples
        Of the kind given to ``fit``.
    y : array-like of shape (n_samples,)
        Their labels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_foundations import KernelSVC
    >>> from sklearn_foundations.theory import geometric_margin
    >>> X, y = [[0], [4], [7]], [-1, 1, 1]
    >>> model = KernelSVC(kernel="linear", C=np.inf).fit(X, y)
    >>> geometric_margin(model, X, y).round(3), model.margin_.round(3)
    (array([2., 2., 5.]), array([2.]))
    """
    margins = functional_margin(estimator, X, y)
    length = _length_of_w(unwrap(estimator).learner)
    if length == 0.0:
        raise ValueError("This estimator has w = 0, so it has no boundary. Use functional_margin.")
    return margins / length


def rows_within_margin(svm: LinearSVMClassifier, X: Samples, labels: NDArray[Any]) -> Mask:
    """Mark the rows that may have a multiplier in some class's problem. A linear SVM stores none of them."""
    slack = 1e-9 if svm.penalty == "l1" else max(svm.certificate_.kkt_violation, 1e-9)
    return (margins_by_class(svm, X, labels) <= 1.0 + slack).any(axis=1)


def margins_by_class(svm: LinearSVMClassifier, X: Samples, labels: NDArray[Any]) -> Matrix:
    scores = svm.decision_function(X).reshape(len(labels), -1)
    margins = np.where(labels[:, None] == svm.classes_[-scores.shape[1] :], scores, -scores)
    if scores.shape[1] > 1:
        # A class without weight has no problem of its own, nor has the first of two that remain.
        scored = scored_classes(np.asarray(svm.intercept_) > NEVER)
        margins[:, np.delete(np.arange(len(svm.classes_)), scored)] = np.inf
    return margins


def binary_classes(estimator: BaseEstimator, subject: str) -> Any:
    """Return the two classes of a fitted classifier that scores its samples. `subject` is who needs them."""
    learner = unwrap(estimator).learner
    if not (hasattr(learner, "classes_") and hasattr(estimator, "decision_function")):
        raise ValueError(
            f"{subject} needs a classifier with a decision_function; estimator is a {type(learner).__name__}."
        )
    if len(learner.classes_) != 2:
        raise ValueError(
            f"{subject} needs two classes, but estimator has {len(learner.classes_)}. Fit it on one pair of "
            "classes, or on y == label."
        )
    return learner.classes_


def _length_of_w(learner: Any) -> float:
    if isinstance(learner, PairsClassifier):
        if math.isnan(learner.certificate_.gap):
            raise ValueError(
                "The kernel of estimator is not a Mercer kernel, so it has no feature space to measure "
                "distances in. Use functional_margin."
            )
        return 1.0 / float(learner.margin_[0])
    if hasattr(learner, "coef_"):
        return math.hypot(*np.ravel(stored_as(learner.coef_, as_sparse=False)))
    if not isinstance(learner, LinearClassifier):
        raise ValueError(
            f"estimator is a {type(learner).__name__} without coef_, so its ‖w‖ is unknown. Use "
            "functional_margin, or KernelSVC."
        )
    if getattr(learner.kernel, "negative", None) == "flip":
        raise ValueError(
            "Under a kernel repaired by negative='flip', estimator does not keep ‖w‖. Put the KernelFeatures "
            "before it in a Pipeline instead."
        )
    function = learner._expansion
    assert function
    return KernelExpansion(function.kernel, function.centres, np.ravel(function.coefficients)).norm()
