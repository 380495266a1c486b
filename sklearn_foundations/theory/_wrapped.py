"""The learner at the end of a fitted Pipeline or search, and the steps that lead to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import linear_kernel
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.samples import as_container, count, take

N_COMPARED = 20


@dataclass(frozen=True)
class Unwrapped:
    steps: list[BaseEstimator]
    learner: Any
    was_searched: bool

    def features(self, X: Samples) -> Samples:
        """Return what the learner sees of X."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def has_support_in(self, X: Samples, labels: NDArray[Any]) -> bool:
        """Say whether X and its labels have the learner's support vectors where its training set had."""
        svm = self.learner
        if len(labels) != svm.shape_fit_[0]:
            return False
        if hasattr(svm, "classes_") and (labels[svm.support_] != svm.classes_.repeat(svm.n_support_)).any():
            return False
        if get_tags(svm).input_tags.pairwise or count(svm.support_vectors_) == 0:
            return True
        some = np.linspace(0, len(svm.support_) - 1, N_COMPARED).astype(np.intp)
        kept = take(svm.support_vectors_, some)
        given = take(as_container(self.features(X), "X", isinstance(kept, list)), svm.support_[some])
        # Samples can be any objects, so they are compared through the kernel. SVC has no kernel_.
        kernel = getattr(svm, "kernel_", linear_kernel)
        expected = np.asarray(kernel(kept, kept))
        return np.allclose(kernel(given, kept), expected, atol=1e-5 * np.abs(expected).max())


def unwrap(estimator: Any) -> Unwrapped:
    check_is_fitted(estimator)
    if isinstance(estimator, Pipeline):
        inner = unwrap(estimator[-1])
        steps = [step for _, part in estimator.steps[:-1] for step in flattened(part)]
        return Unwrapped(steps + inner.steps, inner.learner, inner.was_searched)
    if hasattr(estimator, "pipeline_"):
        return replace(unwrap(estimator.pipeline_), was_searched=True)
    if not is_search(estimator):
        return Unwrapped([], estimator, was_searched=False)
    if not hasattr(estimator, "best_estimator_"):
        raise ValueError("This search kept no model, so estimator cannot predict. Fit it with refit=True.")
    inner = unwrap(estimator.best_estimator_)
    return Unwrapped(inner.steps, inner.learner, was_searched=True)


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: object) -> bool:
    # RFECV has cv_results_ too, but no candidates. Those of AutoSVC are no estimator's parameters.
    return "params" in getattr(estimator, "cv_results_", ()) and not hasattr(estimator, "pipeline_")


def all_results(search: Any) -> dict[str, Any]:
    """From scikit-learn 1.10 on, the ``cv_results_`` of a search by halving hold only its last round."""
    return getattr(search, "all_cv_results_", search.cv_results_)


def flattened(step: Any) -> list[BaseEstimator]:
    """Return the transformers that one step of a Pipeline stands for: none, itself, or its own steps."""
    if isinstance(step, Pipeline):
        return [inner for _, part in step.steps for inner in flattened(part)]
    return [] if step is None or isinstance(step, str) else [step]
