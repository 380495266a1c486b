"""The input of `partial_fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_foundations._core.types import Indices, Matrix, Samples, Table
from sklearn_foundations._inputs.columns import checked_like_training, columns_of, describe_columns
from sklearn_foundations._inputs.labels import encode_known_labels, require_few_classes, require_two_classes
from sklearn_foundations.linear._base import NEVER, LinearClassifier, n_scores_for
from sklearn_foundations.linear._feature_space import FeatureSpace


@dataclass(frozen=True)
class StreamedRows:
    """Some rows, in the user's order, and the weights to go on from."""

    space: FeatureSpace
    classes: NDArray[Any]
    labels: Indices
    start: Matrix


def can_stream(model: LinearClassifier) -> bool:
    if model.kernel is not None or hasattr(model, "dual_coef_"):
        raise AttributeError(
            "partial_fit is not available with a kernel, whose model keeps the rows themselves."
        )
    if getattr(model, "l1_ratio", 0.0) != 0.0:
        raise AttributeError(
            "partial_fit takes steps of SGD, which has no L1 penalty. Use fit, or l1_ratio=0."
        )
    return True


def streamed_rows(
    model: LinearClassifier,
    X: Samples,
    y: ArrayLike,
    classes: ArrayLike | None,
    check: Callable[[Samples], Table],
) -> StreamedRows:
    name = type(model).__name__
    if not hasattr(model, "classes_"):
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit: list every label.")
        known = np.unique(classes)
        require_few_classes(known, name)
        require_two_classes(known, np.ones(len(known)), name)
        table = check(X)
        columns = describe_columns(X, table)
        start = np.zeros((n_scores_for(len(known)), table.shape[1] + 1))
    else:
        known = model.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes={classes!r} is not the same as before: {known.tolist()}.")
        table = checked_like_training(model, X, check)
        columns = columns_of(model)
        # A class that had no weight in `fit` starts from nothing.
        start = np.column_stack([model.coef_, np.where(model.intercept_ == NEVER, 0.0, model.intercept_)])
    labels = encode_known_labels(y, known, table.shape[0], name)
    return StreamedRows(FeatureSpace(table, columns), known, labels, start)
