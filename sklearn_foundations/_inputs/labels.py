"""Class labels and targets, and the weights of rows and of classes."""

import math
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._inputs.missing import refuse_missing, refuse_unreadable

GREATEST_TOTAL_WEIGHT, GREATEST_TARGET = 1e100, 1e50
#: Labels with more values than this are measurements or identifiers, and would exhaust the memory.
MOST_CLASSES = 10_000

ClassWeight = Mapping[Any, float] | str | None


def encode_labels(
    y: ArrayLike | None, n_samples: int, user: str, most_classes: int = MOST_CLASSES
) -> tuple[NDArray[Any], Indices]:
    """Return the sorted classes, and each row's position among them."""
    labels = _as_labels(y, n_samples, user)
    # The check takes as long as a small fit, and finds fault only with other types or with many classes.
    is_whole = labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels == np.rint(labels)).all()
    if not (is_plain := labels.dtype.kind in "biuU" or is_whole):
        check_classification_targets(labels)
    classes = np.unique(labels)
    require_few_classes(classes, user, most_classes)
    if is_plain and len(classes) > n_samples / 2:
        check_classification_targets(labels)
    return classes, np.searchsorted(classes, labels)


def require_few_classes(classes: Sized, user: str, most: int = MOST_CLASSES) -> None:
    if len(classes) > most:
        raise ValueError(
            f"y has {len(classes):,} classes, and {user} takes at most {most:,}. If y holds measurements, "
            "such as prices, use a regressor. Otherwise check that it is no identifier, and join the rare "
            "classes."
        )


def encode_known_labels(y: ArrayLike | None, classes: NDArray[Any], n_samples: int, user: str) -> Indices:
    """Return each row's position among the sorted `classes`."""
    labels = _as_labels(y, n_samples, user)
    is_second = labels == classes[1]
    positions, is_known = is_second.astype(np.intp), is_second | (labels == classes[0])
    for position in range(2, len(classes)):
        matches = labels == classes[position]
        positions[matches], is_known[matches] = position, True
    if not is_known.all():
        stranger = labels[~is_known].tolist()[0]
        raise ValueError(f"y has the label {stranger!r}, which is not among the classes {classes.tolist()}.")
    return positions


def as_targets(y: ArrayLike | None, n_samples: int, user: str) -> Matrix:
    """Return finite real targets: a vector, or a column for each target."""
    y = _dense(_given(y, user))
    if type(y) is np.ndarray and y.shape == (n_samples,) and y.dtype == np.float64 and np.isfinite(y).all():
        return y
    refuse_missing(np.atleast_1d(np.asarray(y)), "y")
    targets = check_array(y, dtype=np.float64, ensure_2d=False, estimator=user, input_name="y")
    refuse_missing(targets, "y")
    _require_length(targets, n_samples)
    return targets


def as_single_target(y: ArrayLike | None, n_samples: int, user: str) -> Vector:
    _require_one_column(y, f"{user} fits one target: wrap it in MultiOutputRegressor, or pass one column.")
    targets = as_targets(y, n_samples, user)
    if np.abs(targets).max() > GREATEST_TARGET:
        raise ValueError(f"A target is above {GREATEST_TARGET:g}, so the loss would overflow. Scale y.")
    return targets if targets.ndim == 1 else column_or_1d(targets, warn=True)


def _as_labels(y: ArrayLike | None, n_samples: int, user: str) -> NDArray[Any]:
    y = _dense(_given(y, user))
    if type(y) is np.ndarray and y.shape == (n_samples,) and y.dtype.kind in "biuU":
        return y
    _require_one_column(
        y,
        f"{user} takes one label for each row. If the columns are indicators of one class, pass "
        "y.argmax(axis=1). For several labels, wrap it in OneVsRestClassifier or MultiOutputClassifier.",
    )
    # NumPy would turn a NaN in a list of strings into the label 'nan'.
    refuse_missing(list(y) if isinstance(y, list | tuple) else np.atleast_1d(np.asarray(y)), "y")
    # Through NumPy, pandas' nullable labels stay integers or booleans; scikit-learn would make them floats.
    labels = column_or_1d(np.asarray(y), warn=True)
    _require_length(labels, n_samples)
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        return np.array(labels.tolist())
    return labels


def _require_one_column(y: Any, advice: str) -> None:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    if math.prod(shape[1:]) > 1:
        raise ValueError(f"y should be a 1d array, but has the shape {shape}. {advice}")


def _given(y: ArrayLike | None, user: str) -> ArrayLike:
    if y is None:
        raise ValueError(f"{user} requires y to be passed, but the target y is None.")
    refuse_unreadable(y, "y")
    return y


def _dense(values: Any) -> ArrayLike:
    """A column of a sparse array is a one-dimensional sparse array."""
    return values.toarray() if issparse(values) and values.ndim == 1 else values


def _require_length(y: NDArray[Any], n_samples: int) -> None:
    if len(y) != n_samples:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_samples} and {len(y)}.")


def as_weights(sample_weight: ArrayLike | None, n_samples: int) -> Vector:
    """Return one finite, non-negative weight for each row."""
    if sample_weight is None:
        return np.ones(n_samples)
    refuse_unreadable(sample_weight, "sample_weight")
    given = np.asarray(_dense(sample_weight))
    if given.ndim == 0:
        given = np.full(n_samples, given)
    if given.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {given.shape}; it needs one value per row, ({n_samples},)."
        )
    refuse_missing(given, "sample_weight")
    if (weights := given).dtype != np.float64:
        weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if (weights < 0.0).any():
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}. Use 0 to leave a row out.")
    with np.errstate(over="ignore"):
        if not weights.sum() < GREATEST_TOTAL_WEIGHT:
            raise ValueError(
                "The sum of sample_weight is too large to compute with. Divide the weights by a constant."
            )
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def class_weights(class_weight: ClassWeight, classes: NDArray[Any], totals: Vector) -> Vector:
    """Return each class's factor, given the total sample weight of each class."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        even_share = totals.sum() / np.count_nonzero(totals)
        return np.divide(even_share, totals, out=np.zeros(len(classes)), where=totals > 0.0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors >= 0.0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight!r}.")
    return factors


def require_two_classes(classes: NDArray[Any], totals: Vector, user: str) -> None:
    present = classes[totals > 0.0].tolist()
    if len(present) < 2:
        raise ValueError(
            f"{user} needs at least two classes with positive weight, but got {len(present)} class: "
            f"{present}. Check y, sample_weight and class_weight."
        )
