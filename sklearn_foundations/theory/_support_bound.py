"""The support-vector bound on an SVM's leave-one-out error.

Leave out a row that is no support vector, and the optimum stays where it was. So only the support vectors
can be new mistakes. That needs the same problem but for that row, and a model that is its optimum.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_sample_weight

from sklearn_foundations._core.types import Indices, Mask, Samples
from sklearn_foundations.linear import LinearSVMClassifier
from sklearn_foundations.linear._base import NEVER
from sklearn_foundations.theory._margins import margins_by_class, rows_within_margin
from sklearn_foundations.theory._report import Bound, NoBound
from sklearn_foundations.theory._transforms import ignores_labels, is_fixed
from sklearn_foundations.theory._wrapped import Unwrapped

#: Under a looser `tol`, a converged fit may still lack many of the optimum's support vectors.
GREATEST_VIOLATION = 1e-2


def support_vector_bound(model: Unwrapped, X: Samples, labels: NDArray[Any], is_wrong: Mask) -> Bound:
    svm = model.learner
    _require_optimum(svm)
    if culprits := [step for step in model.steps if not ignores_labels(step)]:
        raise NoBound(
            f"{type(culprits[0]).__name__} may have learned from the labels, so the features of a row that "
            "is left out may still give its label away."
        )
    # A row without weight is no support vector, and may be a mistake all the same.
    may_be_wrong = is_wrong.copy()
    may_be_wrong[_support(model, X, labels)] = True
    assumption = "Only support vectors can become errors when left out, if the kernel is a Mercer kernel"
    if fitted := _fitted_on_all_rows(model):
        assumption += (
            f" and only the SVM is refitted. These stay as they were chosen on all rows: {', '.join(fitted)}"
            ". The bound does not cover choosing them anew"
        )
    return Bound(float(may_be_wrong.mean()), f"{assumption}. E_loo estimates E_out, and does not bound it.")


def _support(model: Unwrapped, X: Samples, labels: NDArray[Any]) -> Indices:
    svm = model.learner
    if not isinstance(svm, LinearSVMClassifier):
        if not model.has_support_in(X, labels):
            raise NoBound("It is about the training rows, and X and y are not those, in their order in fit.")
        return svm.support_
    # The model keeps no rows, but only its training rows give its objective.
    features = model.features(X)
    if not math.isclose(_objective(svm, features, labels), svm.certificate_.primal, rel_tol=1e-6):
        raise NoBound("It is about the training rows, and X and y are not those, or they had sample weights.")
    return np.flatnonzero(rows_within_margin(svm, features, labels))


def _objective(svm: LinearSVMClassifier, X: Samples, labels: NDArray[Any]) -> float:
    losses = np.maximum(1.0 - margins_by_class(svm, X, labels), 0.0) ** (1 if svm.loss == "hinge" else 2)
    costs = svm.C * compute_sample_weight(svm.class_weight, labels)
    squares = (svm.coef_**2).sum() + np.sum(
        ((svm.intercept_ > NEVER) * svm.intercept_ / (svm.intercept_scaling or math.inf)) ** 2
    )
    return float(0.5 * squares + np.sum(costs @ losses))


def _require_optimum(svm: Any) -> None:
    certificate = svm.certificate_
    if getattr(svm, "penalty", None) == "l1":
        raise NoBound(
            "Under the L1 penalty there may be many optima, and leaving out a row may pick another."
        )
    if math.isnan(certificate.gap):
        raise NoBound("The kernel is not a Mercer kernel, so leaving out any row may change the model.")
    if not (certificate.converged and certificate.kkt_violation <= GREATEST_VIOLATION):
        raise NoBound(
            f"The fit stopped at a KKT violation of {certificate.kkt_violation:.3g}, so its support vectors "
            "may not be those of the optimum. Lower tol, or let the fit finish."
        )
    if abs(svm.coef_).sum() == 0.0 if svm.kernel is None else np.isinf(svm.margin_).all():
        raise NoBound("The model has w = 0, so a tie decides what is predicted for a row that is left out.")


def _fitted_on_all_rows(model: Unwrapped) -> list[str]:
    svm = model.learner
    fitted = [type(step).__name__ for step in model.steps if not is_fixed(step)]
    if model.was_searched:
        fitted.append("the parameters that the search picked")
    if _resolves_from_data(svm):
        fitted.append(f"the kernel {svm.kernel_!r}")
    if svm.class_weight == "balanced":
        fitted.append("the balanced class weights")
    return fitted


def _resolves_from_data(svm: Any) -> bool:
    if isinstance(svm.kernel, str):
        return isinstance(svm.gamma, str) and svm.gamma == "scale" and hasattr(svm.kernel_, "gamma")
    # A plain function has no parameters to fix.
    return hasattr(svm.kernel, "resolve") and repr(svm.kernel) != repr(svm.kernel_)
