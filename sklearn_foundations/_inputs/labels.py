"""Class labels, and the weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from sklearn_foundations._inputs.samples import refuse_missing
from sklearn_foundations._types import Indices, Vector

ClassWeight = Mapping[Any, float] | str | None


def encode_labels(y: ArrayLike | None, n_samples: int, user: str) -> tuple[NDArray[Any], Indices]:
    """Return the sorted classes, and each row's position among them."""
    if y is None:
        raise ValueError(f"{user} requires y to be passed, but the target y is None.")
    # NumPy would turn a NaN in a list of strings into the label 'nan'.
    refuse_missing(y if isinstance(y, list) else np.asarray(y), "y")
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_samples} and {len(labels)}.")
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def as_weights(sample_weight: ArrayLike | None, n_samples: int) -> Vector:
    """Return one finite, non-negative weight for each row."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight)
    if given.ndim == 0:
        given = np.full(n_samples, given)
    if given.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {given.shape}; it needs one value per row, ({n_samples},)."
        )
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if (weights < 0.0).any():
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}. Use 0 to leave a row out.")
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
