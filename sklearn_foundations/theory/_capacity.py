"""The VC dimension of all that a fitted model could have been.

The VC bound needs a hypothesis set that is fixed before the data are seen. A scaler, a PCA, a choice of
features, gamma="scale" and a search are all fitted to the data, so the set must hold their every outcome.
It does if it is the signs of all polynomials of some degree in fixed *base* features: the columns of X, or
what stateless transformers make of them. The signs of a linear space have at most its dimension as d_VC.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.samples import as_container, count, take
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations.kernels import RBF, Laplacian
from sklearn_foundations.linear._base import LinearClassifier
from sklearn_foundations.svm._one_vs_one_classifier import PairsClassifier
from sklearn_foundations.theory._counting import polynomial_dimension
from sklearn_foundations.theory._report import NoBound
from sklearn_foundations.theory._transforms import degree_of_kernel, degree_of_steps, is_fixed
from sklearn_foundations.theory._wrapped import all_results, flattened, is_search

#: Stateless transformers are run on this many rows, to learn the width of their output.
N_PROBE_ROWS = 8


def vc_dimension(estimator: Any, X: Samples) -> float:
    """Return an upper bound on d_VC for a fitted binary classifier, or raise NoBound."""
    samples = as_container(X, "generalization_report", lists_stay_lists=False)
    probe = take(samples, np.arange(min(count(samples), N_PROBE_ROWS)))
    largest: dict[str, float] = {}
    for *steps, learner in _candidates(estimator):
        n_base_steps = _n_base_steps(steps)
        try:
            base = repr([(type(step), step.get_params()) for step in steps[:n_base_steps]])
            dimension = _dimension(steps[:n_base_steps], steps[n_base_steps:], learner, probe)
        except (TypeError, ValueError) as error:
            # A search goes on past a candidate with invalid parameters.
            raise NoBound(f"The hypothesis set cannot be counted: {error}") from error
        largest[base] = max(largest.get(base, 0), dimension)
    # On one base the spaces are nested. Across bases, their sum holds them all.
    return math.inf if math.inf in largest.values() else sum(largest.values())


def _candidates(estimator: Any) -> Iterator[list[Any]]:
    """Yield the steps, and last the learner, of each model that the estimator chose among."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, part in estimator.steps[:-1] for step in flattened(part)]
        yield from (steps + rest for rest in _candidates(estimator[-1]))
    elif is_search(estimator):
        template = _template(estimator)
        for parameters in all_results(estimator)["params"]:
            yield from _candidates(clone(template).set_params(**clone(parameters, safe=False)))
    else:
        yield [estimator]


def _template(search: Any) -> Any:
    """Return the estimator on which a search sets each candidate's parameters."""
    if hasattr(search, "estimator"):
        return search.estimator
    # The search holds that estimator's parameters itself. Those of the winner are no other candidate's.
    best, own = clone(search.best_estimator_), search.get_params(deep=False)
    return best.set_params(**{name: own[name] for name in own.keys() & best.get_params(deep=False).keys()})


def _dimension(base_steps: list[Any], later_steps: list[Any], learner: Any, probe: Samples) -> float:
    """Return the dimension of a space of polynomials in the base features that holds the model's score."""
    if not isinstance(learner, PairsClassifier | LinearClassifier):
        raise NoBound(f"The hypothesis set of {type(learner).__name__} is not known.")
    if (degree := _degree_of_learner(learner)) is None:
        return math.inf
    if (degree_before := degree_of_steps(later_steps)) is None:
        culprit = next(step for step in later_steps if degree_of_steps([step]) is None)
        raise NoBound(
            f"Its hypothesis set must be fixed before the data are seen, but with {type(culprit).__name__} "
            "the features may depend on the data, and are not known to be polynomials of fixed ones."
        )
    n_features = _width(base_steps, probe)
    if not later_steps and learner.kernel is None and not getattr(learner, "fit_intercept", True):
        return n_features
    return polynomial_dimension(degree_before * degree, n_features)


def _n_base_steps(steps: list[Any]) -> int:
    """Count the leading stateless steps, but leave a last run of polynomial ones to be counted by degree."""
    n_steps = next((position for position, step in enumerate(steps) if not is_fixed(step)), len(steps))
    while n_steps and type(steps[n_steps - 1]) is PolynomialFeatures:
        n_steps -= 1
    return n_steps


def _degree_of_learner(learner: Any) -> int | None:
    """Return the degree of the learner's score in its input; None if it can shatter any distinct points."""
    if learner.kernel is None:
        return 1
    if learner.kernel == "poly":
        return int(learner.degree)
    if (degree := degree_of_kernel(learner.kernel)) is not None:
        return degree
    if learner.kernel in ("rbf", "laplacian") or type(learner.kernel) in (RBF, Laplacian):
        return None
    raise NoBound(f"The kernel {learner.kernel!r} has no known finite dimension.")


def _width(base_steps: list[Any], probe: Samples) -> int:
    """Return the number of base features."""
    for step in base_steps:
        fresh = clone(step)
        features = fresh.fit_transform(probe)
        if type(step) is FunctionTransformer and not _acts_on_each_row(fresh, probe, features):
            raise NoBound(
                "The function of its FunctionTransformer gives a row other features in other company, so "
                "the model is no fixed function of a sample."
            )
        probe = as_container(features, "generalization_report", lists_stay_lists=False)
    return int(probe.shape[1])


def _acts_on_each_row(step: Any, probe: Samples, features: Samples) -> bool:
    half = np.arange((count(probe) + 1) // 2)
    alone = np.asarray(stored_as(step.transform(take(probe, half)), as_sparse=False))
    together = np.asarray(stored_as(features, as_sparse=False))[half]
    if alone.shape != together.shape or alone.dtype.kind != "f":
        return np.array_equal(alone, together)
    return np.allclose(alone, together, atol=0.0, equal_nan=True)
