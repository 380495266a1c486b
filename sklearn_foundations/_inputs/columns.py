"""The count and names of the columns seen in `fit`, which prediction checks."""

from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.missing import refuse_lazy
from sklearn_foundations._inputs.samples import is_two_dimensional

COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "_was_fitted_on_lists")


def describe_columns(X: Samples, samples: Samples) -> dict[str, object]:
    """Return the fitted attributes for the columns of X, whose checked form is `samples`."""
    if not is_two_dimensional(samples):
        return {}
    if type(X) is np.ndarray:
        # scikit-learn's search for column names takes a tenth of a small fit.
        return {"n_features_in_": X.shape[1]}
    # A stand-in takes the attributes, so that a fit that fails later leaves the estimator as it was.
    stand_in = BaseEstimator()
    if not is_two_dimensional(X):
        X, stand_in._was_fitted_on_lists = samples, True
    validate_data(stand_in, X, skip_check_array=True)
    return vars(stand_in)


def columns_of(estimator: BaseEstimator) -> dict[str, object]:
    return {name: value for name, value in vars(estimator).items() if name in COLUMN_ATTRIBUTES}


def remember_columns(estimator: BaseEstimator, description: dict[str, object]) -> None:
    for name in COLUMN_ATTRIBUTES:
        vars(estimator).pop(name, None)
    vars(estimator).update(description)


def checked_like_training(
    estimator: BaseEstimator, X: Samples, check: Callable[[Samples], Samples], any_length: bool = False
) -> Samples:
    """Return `check(X)`, or raise if X is a table whose columns differ from those seen in `fit`.

    With `any_length`, lists are no table after a fit on lists, even if their lengths happen to be equal.
    """
    refuse_lazy(X, "X")
    # A frame with the wrong columns often has missing values too, but the columns are the cause.
    if hasattr(X, "columns"):
        _check_columns(estimator, X)
        return check(X)
    samples = check(X)
    if is_two_dimensional(X) or not (any_length and hasattr(estimator, "_was_fitted_on_lists")):
        _check_columns(estimator, samples)
    return samples


def _check_columns(estimator: BaseEstimator, X: Samples) -> None:
    if not (hasattr(estimator, "n_features_in_") and is_two_dimensional(X)):
        return
    has_names = hasattr(X, "columns") or hasattr(estimator, "feature_names_in_")
    if has_names or X.shape[1] != estimator.n_features_in_:
        validate_data(estimator, X, skip_check_array=True, reset=False)
